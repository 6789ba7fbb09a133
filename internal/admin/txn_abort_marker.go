package admin

import (
	"context"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kadm"
)

// UnsafeAbortError refuses a marker for a transaction that is not known to hang.
type UnsafeAbortError struct {
	// Owned is set if it is known not to: a coordinator is going to end it.
	Owned bool
	cause error
}

func (e UnsafeAbortError) Error() string { return e.cause.Error() }

func (e UnsafeAbortError) Unwrap() error { return e.cause }

// NotOpenError says that no open transaction begins at an offset.
type NotOpenError struct {
	place       TopicPartition
	startOffset int64
}

func (e NotOpenError) Error() string {
	return fmt.Sprintf("no open transaction begins at offset %d of %s; 'klamm txn describe --topic %s' shows those that are open",
		e.startOffset, e.place, e.place.Topic)
}

// AbortHanging writes an abort marker for the transaction that begins at an offset of
// one partition. Unless forced, it first makes sure that no coordinator will end it.
func (c *Cluster) AbortHanging(ctx context.Context, place TopicPartition, startOffset int64, force bool) (OpenTxn, error) {
	if _, _, err := c.Partitions(ctx, []string{place.Topic}, []int32{place.Partition}); err != nil {
		return OpenTxn{}, err
	}
	open, err := c.findOpenTxn(ctx, place, startOffset)
	if err != nil {
		return open, err
	}
	if !force {
		owners, err := c.owners(ctx, []OpenTxn{open})
		if err != nil {
			return open, UnsafeAbortError{false, fmt.Errorf("cannot tell whether the transaction hangs: %w", err)}
		}
		if owner, owned := owners[open]; owned {
			return open, UnsafeAbortError{true, fmt.Errorf("the transaction does not hang: it belongs to %q, whose state is %s, and a marker in one partition could tear it; "+
				"'klamm txn abort %s' aborts all of it", owner.ID, owner.State, ShellWord(owner.ID))}
		}
		// If it has ended meanwhile, the marker would end the producer's next.
		if open, err = c.findOpenTxn(ctx, place, startOffset); err != nil {
			return open, err
		}
	}
	if err := c.writeAbortMarker(ctx, open); err != nil {
		return open, fmt.Errorf("cannot abort the transaction in %s: %w; 'klamm txn describe --topic %s' shows whether it is still open", place, err, place.Topic)
	}
	return open, nil
}

func (c *Cluster) findOpenTxn(ctx context.Context, place TopicPartition, startOffset int64) (OpenTxn, error) {
	open, err := c.OpenTxns(ctx, []TopicPartition{place})
	if err != nil {
		return OpenTxn{}, err
	}
	i := slices.IndexFunc(open, func(o OpenTxn) bool { return o.StartOffset == startOffset })
	if i < 0 {
		return OpenTxn{}, NotOpenError{place, startOffset}
	}
	return open[i], nil
}

// writeAbortMarker claims the last coordinator epoch that the partition saw for
// the producer: a lower one is refused, and a higher would fence the coordinator.
func (c *Cluster) writeAbortMarker(ctx context.Context, open OpenTxn) error {
	marker := kadm.TxnMarkers{ProducerID: open.ProducerID, ProducerEpoch: open.Epoch, CoordinatorEpoch: max(open.coordinatorEpoch, 0)}
	marker.Topics.Add(open.Topic, open.Partition)
	responses, err := c.admin.WriteTxnMarkers(ctx, marker)
	response, answered := responses[open.ProducerID].Topics[open.Topic].Partitions[open.Partition]
	if !answered {
		response.Err = Unanswered(err)
	}
	return c.Explain(response.Err)
}
