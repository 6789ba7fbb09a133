package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/klamm-io/klamm/internal/admin"
)

// markerAbort ends a hanging transaction in one partition.
type markerAbort struct {
	place       admin.TopicPartition
	startOffset int64
	force       bool
}

func (a *markerAbort) run(ctx context.Context, c *cluster, cmd *cobra.Command, flags *adminFlags) error {
	open, err := c.AbortHanging(ctx, a.place, a.startOffset, a.force)
	switch unsafe, refused := errors.AsType[admin.UnsafeAbortError](err); {
	case refused && unsafe.Owned:
		return fmt.Errorf("%w, and --force writes the marker anyway", err)
	case refused:
		return fmt.Errorf("%w; --force aborts it without asking", err)
	case err != nil:
		return err
	}
	return flags.report(cmd, open, "Aborted the transaction of producer %d that began at offset %d of %s.", open.ProducerID, open.StartOffset, a.place)
}
