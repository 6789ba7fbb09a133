package cli

import (
	"context"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"
)

// markerAbort ends a hanging transaction in one partition.
type markerAbort struct {
	place       topicPartition
	startOffset int64
	force       bool
}

func (a *markerAbort) run(ctx context.Context, c *cluster, cmd *cobra.Command, flags *adminFlags) error {
	if _, _, err := c.partitions(ctx, []string{a.place.topic}, []int32{a.place.partition}); err != nil {
		return err
	}
	open, err := a.find(ctx, c)
	if err != nil {
		return err
	}
	if !a.force {
		owners, err := c.owners(ctx, []openTxn{open})
		if err != nil {
			return fmt.Errorf("cannot tell whether the transaction hangs: %w; --force aborts it without asking", err)
		}
		if owner, owned := owners[open]; owned {
			return fmt.Errorf("the transaction does not hang: it belongs to %q, whose state is %s, and a marker in one partition could tear it; "+
				"'klamm txn abort %s' aborts all of it, and --force writes the marker anyway", owner.ID, owner.State, shellWord(owner.ID))
		}
		// If it has ended meanwhile, the marker would end the producer's next.
		if open, err = a.find(ctx, c); err != nil {
			return err
		}
	}
	if err := c.writeAbortMarker(ctx, open); err != nil {
		return fmt.Errorf("cannot abort the transaction in %s: %w; 'klamm txn describe --topic %s' shows whether it is still open", a.place, err, a.place.topic)
	}
	return flags.report(cmd, open, "Aborted the transaction of producer %d that began at offset %d of %s.", open.ProducerID, open.StartOffset, a.place)
}

func (a *markerAbort) find(ctx context.Context, c *cluster) (openTxn, error) {
	open, err := c.openTxns(ctx, []topicPartition{a.place})
	if err != nil {
		return openTxn{}, err
	}
	i := slices.IndexFunc(open, func(o openTxn) bool { return o.StartOffset == a.startOffset })
	if i < 0 {
		return openTxn{}, fmt.Errorf("no open transaction begins at offset %d of %s; 'klamm txn describe --topic %s' shows those that are open",
			a.startOffset, a.place, a.place.topic)
	}
	return open[i], nil
}

// writeAbortMarker claims the last coordinator epoch that the partition saw for
// the producer: a lower one is refused, and a higher would fence the coordinator.
func (c *cluster) writeAbortMarker(ctx context.Context, open openTxn) error {
	marker := kadm.TxnMarkers{ProducerID: open.ProducerID, ProducerEpoch: open.Epoch, CoordinatorEpoch: max(open.coordinatorEpoch, 0)}
	marker.Topics.Add(open.Topic, open.Partition)
	responses, err := c.admin.WriteTxnMarkers(ctx, marker)
	response, answered := responses[open.ProducerID].Topics[open.Topic].Partitions[open.Partition]
	if !answered {
		response.Err = unanswered(err)
	}
	return c.explain(response.Err)
}
