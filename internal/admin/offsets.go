package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
)

// OffsetLister is one of kadm's ways to list an offset for every partition.
type OffsetLister func(ctx context.Context, topics ...string) (kadm.ListedOffsets, error)

// Offsets lists an offset for each of the wanted partitions. Trouble with
// other partitions of the same topics does not matter.
func (c *Cluster) Offsets(ctx context.Context, list OffsetLister, wanted []TopicPartition) (map[TopicPartition]int64, error) {
	topics := make(kadm.TopicsSet)
	for _, tp := range wanted {
		topics.Add(tp.Topic, tp.Partition)
	}
	offsets := make(map[TopicPartition]int64, len(wanted))
	err := Retry(ctx, func() error {
		listed, listErr := list(ctx, topics.Topics()...)
		for _, tp := range wanted {
			offset, ok := listed.Lookup(tp.Topic, tp.Partition)
			switch {
			case !ok && listErr != nil:
				return c.Explain(FirstShardError(listErr))
			case !ok:
				offset.Err = kerr.UnknownTopicOrPartition
			}
			if offset.Err != nil {
				return fmt.Errorf("cannot list the offsets of %s: %w", tp, WithMessage(offset.Err, ""))
			}
			offsets[tp] = offset.Offset
		}
		return nil
	})
	return offsets, err
}

// OffsetsAt finds the first record stamped at or after a time, or else the end.
func (c *Cluster) OffsetsAt(ctx context.Context, unixMilli int64, wanted []TopicPartition) (map[TopicPartition]int64, error) {
	return c.Offsets(ctx, func(ctx context.Context, topics ...string) (kadm.ListedOffsets, error) {
		return c.admin.ListOffsetsAfterMilli(ctx, unixMilli, topics...)
	}, wanted)
}

// KnownOffset returns nil for a partition that was not listed, or only with an error.
func KnownOffset(listed kadm.ListedOffsets, tp TopicPartition) *int64 {
	if offset, ok := listed.Lookup(tp.Topic, tp.Partition); ok && offset.Err == nil {
		return &offset.Offset
	}
	return nil
}

// LogEnds is where partitions end, for each isolation level.
type LogEnds struct{ stable, end kadm.ListedOffsets }

// Of returns nil for what is unknown, and no stable offset without an end.
func (l LogEnds) Of(tp TopicPartition) (stable, end *int64) {
	stable, end = KnownOffset(l.stable, tp), KnownOffset(l.end, tp)
	if stable == nil || end == nil {
		return nil, end
	}
	return new(min(*stable, *end)), end
}

// lacksTopic reports whether the cluster said that it has no such topic.
func (l LogEnds) lacksTopic(topic string) bool {
	const wholeTopic = -1
	listed, _ := l.end.Lookup(topic, wholeTopic)
	return errors.Is(listed.Err, kerr.UnknownTopicOrPartition)
}

// LogEnds returns what it could find out, beside the error if that is not all.
func (c *Cluster) LogEnds(ctx context.Context, topics ...string) (LogEnds, error) {
	// In this order, only an open transaction can put the stable offset below the end.
	end, endErr := c.admin.ListEndOffsets(ctx, topics...)
	stable, stableErr := c.admin.ListCommittedOffsets(ctx, topics...)
	return LogEnds{stable, end}, cmp.Or(endErr, end.Error(), stableErr, stable.Error())
}

// UnknownEndError says why LogEnds has nothing for a partition.
func UnknownEndError(tp TopicPartition, cause error) error {
	return fmt.Errorf("cannot list the offsets of %s: %s", tp, BriefCause(Unanswered(cause)))
}
