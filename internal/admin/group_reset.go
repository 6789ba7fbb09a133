package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
)

// Reset says where a group is to go on.
type Reset struct {
	Group string
	Queue bool // The group is a share group, or is to be one.
	// Topics, if empty, are all that the group has offsets in.
	Topics []string
	// Partitions, if empty, are all of each topic.
	Partitions []int32
	// Target is nil for a move of each offset by Shift.
	Target *Origin
	Shift  int64
}

// OffsetMove is what a reset does to one partition.
type OffsetMove struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	Old       *int64 `json:"old"`
	New       int64  `json:"new"`
	Lag       int64  `json:"lag"`
	// Clamped is "start" or "end" if what was asked for lies beyond that.
	Clamped string `json:"clamped,omitempty"`
}

// NoOffsetsError is a reset that has no partition to move.
type NoOffsetsError struct {
	group string
	// ToShift is set if there are partitions, but no offset in them to shift from.
	ToShift bool
}

func (e NoOffsetsError) Error() string {
	if e.ToShift {
		return fmt.Sprintf("group %q has no offsets there to shift", e.group)
	}
	return fmt.Sprintf("group %q has no offsets", e.group)
}

// PlanReset works out the new offsets, and changes nothing. It also counts the partitions
// that a shift leaves out, since the group has no offset there.
func (c *Cluster) PlanReset(ctx context.Context, r Reset) (moves []OffsetMove, leftOut int, _ error) {
	committed, err := c.currentOffsets(ctx, &r)
	if err != nil {
		return nil, 0, err
	}
	partitions, leftOut, err := c.choosePartitions(ctx, r, committed)
	if err != nil {
		return nil, 0, err
	}
	starts, startsErr := c.Offsets(ctx, c.admin.ListStartOffsets, partitions)
	var timed map[TopicPartition]int64
	if startsErr == nil && r.Target != nil && r.Target.Kind == FromTime {
		timed, err = c.OffsetsAt(ctx, r.Target.Value, partitions)
	}
	if err := cmp.Or(startsErr, err); err != nil {
		return nil, 0, err
	}
	ends, err := c.Offsets(ctx, c.admin.ListEndOffsets, partitions)
	if err != nil {
		return nil, 0, err
	}

	moves = make([]OffsetMove, len(partitions))
	for i, tp := range partitions {
		move := OffsetMove{Topic: tp.Topic, Partition: tp.Partition}
		old, has := committed[tp]
		if has {
			move.Old = &old
		}
		switch {
		case r.Target == nil:
			move.New = old + min(r.Shift, math.MaxInt64-old)
		case r.Target.Kind == FromStart:
			move.New = starts[tp]
		case r.Target.Kind == FromOffset:
			move.New = r.Target.Value
		case r.Target.Kind == FromTail:
			move.New = ends[tp] - r.Target.Value
		default:
			move.New = timed[tp]
		}
		if move.New < starts[tp] {
			move.New, move.Clamped = starts[tp], "start"
		} else if move.New > ends[tp] {
			move.New, move.Clamped = ends[tp], "end"
		}
		move.Lag = ends[tp] - move.New
		moves[i] = move
	}
	return moves, leftOut, nil
}

// currentOffsets returns the offsets to move from. A queue also reads topics in which it has none yet.
func (c *Cluster) currentOffsets(ctx context.Context, r *Reset) (map[TopicPartition]int64, error) {
	if !r.Queue {
		return c.Committed(ctx, r.Group)
	}
	places, err := c.QueuePlaces(ctx, r.Group)
	if len(r.Topics) == 0 {
		r.Topics = topicsOfPlaces(places)
	}
	return StartsOf(places), err
}

// CurrentOffsets returns the offsets that a reset of a group or queue would move from.
func (c *Cluster) CurrentOffsets(ctx context.Context, group string, queue bool) (map[TopicPartition]int64, error) {
	return c.currentOffsets(ctx, &Reset{Group: group, Queue: queue})
}

// choosePartitions returns the partitions to move, of which there is at least one.
func (c *Cluster) choosePartitions(ctx context.Context, r Reset, committed map[TopicPartition]int64) (_ []TopicPartition, leftOut int, _ error) {
	topics := r.Topics
	if len(topics) == 0 {
		for _, tp := range SortedPartitions(committed) {
			topics = append(topics, tp.Topic)
		}
		if topics = slices.Compact(topics); len(topics) == 0 {
			return nil, 0, NoOffsetsError{r.Group, false}
		}
	}
	_, partitions, err := c.Partitions(ctx, topics, r.Partitions)
	if err != nil || r.Target != nil {
		return partitions, 0, err
	}
	all := len(partitions)
	partitions = slices.DeleteFunc(partitions, func(tp TopicPartition) bool { _, has := committed[tp]; return !has })
	if len(partitions) == 0 {
		return nil, 0, NoOffsetsError{r.Group, true}
	}
	return partitions, all - len(partitions), nil
}

// ApplyReset stores the new offsets of a plan. It can be repeated, since it sends offsets and not the shift.
func (c *Cluster) ApplyReset(ctx context.Context, group string, queue bool, moves []OffsetMove) error {
	var offsets kadm.Offsets
	for _, move := range moves {
		offsets.AddOffset(move.Topic, move.Partition, move.New, -1)
	}
	if queue {
		return c.SetStarts(ctx, group, offsets)
	}
	return c.RetryCoordinator(ctx, func() error {
		responses, err := c.admin.CommitOffsets(ctx, group, offsets)
		if err = cmp.Or(err, responses.Error()); errors.Is(err, kerr.UnknownMemberID) || errors.Is(err, kerr.RebalanceInProgress) {
			return LiveGroupError("reset", group)
		}
		if err = c.GroupError("reset", group, err, ""); err != nil {
			return fmt.Errorf("%w; some offsets may have moved, as 'klamm group describe %s' shows", err, group)
		}
		return nil
	})
}
