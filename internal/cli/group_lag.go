package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kadm"
)

// groupDescription is a group with its place in each partition.
type groupDescription struct {
	groupView
	// Lag is the sum over the partitions with a committed offset. It is nil if
	// there are none, or if the end of one is unknown.
	Lag        *int64         `json:"lag"`
	Partitions []partitionLag `json:"partitions"`
}

// partitionLag has nil for what does not exist, or the cluster cannot say.
type partitionLag struct {
	Topic     string  `json:"topic"`
	Partition int32   `json:"partition"`
	Committed *int64  `json:"committed"`
	End       *int64  `json:"end"`
	Lag       *int64  `json:"lag"`
	Owner     *string `json:"owner"`
}

// committed returns the offsets of a group, which has none if it does not exist.
func (c *cluster) committed(ctx context.Context, group string) (offsets map[topicPartition]int64, err error) {
	err = c.retryCoordinator(ctx, func() error {
		fetched, err := c.admin.FetchOffsets(ctx, group)
		offsets = committedOffsets(fetched)
		return c.groupError("fetch the offsets of", group, cmp.Or(err, fetched.Error()), "")
	})
	return offsets, err
}

func committedOffsets(fetched kadm.OffsetResponses) map[topicPartition]int64 {
	offsets := map[topicPartition]int64{}
	fetched.Each(func(o kadm.OffsetResponse) {
		if o.Err == nil && o.At >= 0 {
			offsets[topicPartition{o.Topic, o.Partition}] = o.At
		}
	})
	return offsets
}

// describeGroups adds offsets and lag to the views that have no error. A
// partition without a leader costs only its own lag, with a notice.
func describeGroups(ctx context.Context, c *cluster, views []groupView, notices io.Writer) []groupDescription {
	var names []string
	for _, view := range views {
		if view.err == nil && view.Type != shareGroup {
			names = append(names, view.Group)
		}
	}
	fetched := c.admin.FetchManyOffsets(ctx, names...)
	descriptions := make([]groupDescription, len(views))
	topics := map[string]bool{}
	for i, view := range views {
		d := &descriptions[i]
		if d.groupView = view; d.err != nil {
			continue
		}
		if view.Type == shareGroup {
			d.Partitions, d.err = c.queuePlaces(ctx, view.Group)
		} else {
			answer, answered := fetched[view.Group]
			offsets := committedOffsets(answer.Fetched)
			if !answered || answer.Err != nil || answer.Fetched.Error() != nil {
				offsets, d.err = c.committed(ctx, view.Group)
			}
			d.Partitions = placesOf(offsets, view.owners())
		}
		for _, p := range d.Partitions {
			topics[p.Topic] = true
		}
	}
	if len(topics) == 0 {
		return descriptions
	}

	// The ends come after the commits, so that a busy group is never ahead of them.
	soon, cancel := context.WithTimeout(ctx, reachTimeout)
	defer cancel()
	ends, err := c.admin.ListEndOffsets(soon, slices.Sorted(maps.Keys(topics))...)
	complete := true
	for i := range descriptions {
		complete = descriptions[i].measure(ends) && complete
	}
	if !complete && !isCanceled(ctx) {
		notef(notices, "klamm: the ends of some partitions are unknown, and so is their lag: %s",
			escape(briefCause(unanswered(cmp.Or(err, ends.Error())))))
	}
	return descriptions
}

// placesOf lists the partitions that have an offset or an owner, in order.
func placesOf(offsets map[topicPartition]int64, owners map[topicPartition]string) []partitionLag {
	partitions := slices.AppendSeq(slices.Collect(maps.Keys(offsets)), maps.Keys(owners))
	slices.SortFunc(partitions, comparePartitions)
	places := []partitionLag{}
	for _, tp := range slices.Compact(partitions) {
		place := partitionLag{Topic: tp.topic, Partition: tp.partition}
		if offset, ok := offsets[tp]; ok {
			place.Committed = &offset
		}
		if owner, ok := owners[tp]; ok {
			place.Owner = &owner
		}
		places = append(places, place)
	}
	return places
}

// measure fills in the ends and lags, and reports whether every end was known.
func (d *groupDescription) measure(ends kadm.ListedOffsets) (complete bool) {
	var total int64
	var some, unknown bool
	complete = true
	for i := range d.Partitions {
		p := &d.Partitions[i]
		p.End = knownOffset(ends, topicPartition{p.Topic, p.Partition})
		switch {
		case d.Type == shareGroup: // Only the broker knows which records above the start are settled.
			complete, unknown = complete && p.End != nil, unknown || p.Committed != nil && p.Lag == nil
		case p.End == nil:
			complete, unknown = false, unknown || p.Committed != nil
		case p.Committed != nil:
			p.Lag = new(max(*p.End-*p.Committed, 0))
		}
		if p.Lag != nil {
			total, some = total+*p.Lag, true
		}
	}
	if some && !unknown {
		d.Lag = &total
	}
	return complete
}

// checkCommitted fails if a group cannot go on from its offset in one of the
// partitions. It returns how many of them have an offset.
func (c *cluster) checkCommitted(ctx context.Context, group string, partitions []topicPartition) (count int, err error) {
	// In this order, members that are at work cannot make an offset look out of range.
	starts, err := c.offsets(ctx, c.admin.ListStartOffsets, partitions)
	if err != nil {
		return 0, err
	}
	committed, err := c.committed(ctx, group)
	if err != nil {
		return 0, err
	}
	ends, err := c.offsets(ctx, c.admin.ListEndOffsets, partitions)
	if err != nil {
		return 0, err
	}
	for _, tp := range partitions {
		offset, ok := committed[tp]
		if !ok {
			continue
		}
		if count++; offset < starts[tp] || offset > ends[tp] {
			return 0, fmt.Errorf("group %q is at offset %d of %s, which starts at %d and ends at %d; "+
				"'klamm group reset %s --shift 0' moves it to the nearest offset that exists", group, offset, tp, starts[tp], ends[tp], group)
		}
	}
	return count, nil
}
