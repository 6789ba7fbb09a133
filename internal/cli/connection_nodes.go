package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"net"
	"slices"
	"strconv"
	"time"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/admin"
)

// settleTime is how long a broker may take to learn what the controller has decided.
const settleTime = 3 * time.Second

// adminFlags are the flags of the commands that manage a cluster.
type adminFlags struct {
	clusterFlags
	json bool
}

func (f *adminFlags) register(cmd *cobra.Command) {
	f.clusterFlags.register(cmd)
	cmd.PersistentFlags().BoolVar(&f.json, "json", false, "print JSON")
}

// report prints one result, as JSON or as a sentence.
func (f *adminFlags) report(cmd *cobra.Command, result any, format string, args ...any) error {
	if f.json {
		return writeJSON(cmd.OutOrStdout(), result)
	}
	_, err := fmt.Fprintln(cmd.OutOrStdout(), escape(fmt.Sprintf(format, args...)))
	return err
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
		if !admin.Pause(ctx, admin.RetryPause/4) {
			return false
		}
	}
	return true
}

// registration is a broker as the cluster knows it.
type registration struct {
	ID      int32  `json:"id"`
	Address string `json:"address"`
	Rack    string `json:"rack"`
	fenced  bool
}

// roster lists the registered brokers in order of id, fenced ones too.
type roster struct {
	clusterID string
	brokers   []registration
}

func describeRoster(ctx context.Context, broker kmsg.Requestor) (roster, error) {
	req := kmsg.NewPtrDescribeClusterRequest()
	req.IncludeFencedBrokers = true
	resp, err := req.RequestWith(ctx, broker)
	if err != nil {
		return roster{}, err
	}
	r := roster{clusterID: resp.ClusterID}
	for _, b := range resp.Brokers {
		r.brokers = append(r.brokers, registration{b.NodeID, net.JoinHostPort(b.Host, strconv.Itoa(int(b.Port))), admin.TextOf(b.Rack), b.IsFenced})
	}
	slices.SortFunc(r.brokers, func(a, b registration) int { return cmp.Compare(a.ID, b.ID) })
	return r, admin.Refused(resp.ErrorCode, resp.ErrorMessage)
}

func (r roster) find(id int32) (registration, bool) {
	if i := slices.IndexFunc(r.brokers, func(b registration) bool { return b.ID == id }); i >= 0 {
		return r.brokers[i], true
	}
	return registration{}, false
}

// live returns the ids of the brokers that are not fenced.
func (r roster) live() (ids []int32) {
	for _, b := range r.brokers {
		if !b.fenced {
			ids = append(ids, b.ID)
		}
	}
	return ids
}
