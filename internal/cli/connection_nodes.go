package cli

import (
	"context"
	"errors"
	"math"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/klamm-io/klamm/internal/admin"
	"github.com/klamm-io/klamm/internal/sleep"
)

// settleTime is how long a broker may take to learn what the controller has decided.
const settleTime = 3 * time.Second

// adminFlags are the flags of the commands that manage a cluster.
type adminFlags struct {
	clusterFlags
	outputFlags
}

func (f *adminFlags) register(cmd *cobra.Command) {
	f.clusterFlags.register(cmd)
	f.outputFlags.register(cmd)
}

func nodeIDArg(_ *cobra.Command, args []string) error {
	if len(args) != 1 {
		return errors.New("name one node by its id; 'klamm cluster status' lists them")
	}
	_, err := parseNodeID(args[0])
	return err
}

func parseNodeID(text string) (int32, error) {
	id, err := strconv.ParseInt(text, 10, 32)
	if err != nil || id < 0 {
		return 0, usagef("a node's id is a number from 0 to %d, not %q", math.MaxInt32, text)
	}
	return int32(id), nil
}

// timeoutMillis is the time that a request may spend on the broker: a little
// less than ctx has left, so that the broker's own explanation arrives.
func timeoutMillis(ctx context.Context) int32 {
	left := defaultTimeout
	if deadline, ok := ctx.Deadline(); ok {
		left = time.Until(deadline) * 9 / 10
	}
	return int32(min(max(left.Milliseconds(), 1), math.MaxInt32))
}

// settle repeats a look at the cluster until it shows a change that the
// controller has made, and reports whether it did.
func settle(ctx context.Context, shows func() bool) bool {
	ctx, cancel := context.WithTimeout(ctx, settleTime)
	defer cancel()
	for !shows() {
		if !sleep.For(ctx, admin.RetryPause/4) {
			return false
		}
	}
	return true
}
