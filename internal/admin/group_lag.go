package admin

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kadm"
)

// GroupDescription is a group with its place in each partition.
type GroupDescription struct {
	GroupView
	// Lag is the sum over the partitions with a committed offset. It is nil if
	// there are none, or if the end of one is unknown.
	Lag        *int64         `json:"lag"`
	Partitions []PartitionLag `json:"partitions"`
}

// measure fills in the ends and lags, and reports whether every end was known.
func (d *GroupDescription) measure(ends kadm.ListedOffsets) (complete bool) {
	var total int64
	var some, unknown bool
	complete = true
	for i := range d.Partitions {
		p := &d.Partitions[i]
		p.End = KnownOffset(ends, TopicPartition{p.Topic, p.Partition})
		switch {
		case d.Type == ShareGroup: // Only the broker knows which records above the start are settled.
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

// PartitionLag has nil for what does not exist, or the cluster cannot say.
type PartitionLag struct {
	Topic     string  `json:"topic"`
	Partition int32   `json:"partition"`
	Committed *int64  `json:"committed"`
	End       *int64  `json:"end"`
	Lag       *int64  `json:"lag"`
	Owner     *string `json:"owner"`
}

// Committed returns the offsets of a group, which has none if it does not exist.
func (c *Cluster) Committed(ctx context.Context, group string) (offsets map[TopicPartition]int64, err error) {
	err = c.RetryCoordinator(ctx, func() error {
		fetched, err := c.admin.FetchOffsets(ctx, group)
		offsets = committedOffsets(fetched)
		return c.GroupError("fetch the offsets of", group, cmp.Or(err, fetched.Error()), "")
	})
	return offsets, err
}

func committedOffsets(fetched kadm.OffsetResponses) map[TopicPartition]int64 {
	offsets := map[TopicPartition]int64{}
	fetched.Each(func(o kadm.OffsetResponse) {
		if o.Err == nil && o.At >= 0 {
			offsets[TopicPartition{o.Topic, o.Partition}] = o.At
		}
	})
	return offsets
}

// MeasureLag adds offsets and lag to the groups that have no error. A partition
// without a leader costs only its own lag, and the error says why.
func (c *Cluster) MeasureLag(ctx context.Context, views []GroupView) ([]GroupDescription, error) {
	var names []string
	for _, view := range views {
		if view.Err == nil && view.Type != ShareGroup {
			names = append(names, view.Group)
		}
	}
	fetched := c.admin.FetchManyOffsets(ctx, names...)
	descriptions := make([]GroupDescription, len(views))
	topics := map[string]bool{}
	for i, view := range views {
		d := &descriptions[i]
		if d.GroupView = view; d.Err != nil {
			continue
		}
		if view.Type == ShareGroup {
			d.Partitions, d.Err = c.QueuePlaces(ctx, view.Group)
		} else {
			answer, answered := fetched[view.Group]
			offsets := committedOffsets(answer.Fetched)
			if !answered || answer.Err != nil || answer.Fetched.Error() != nil {
				offsets, d.Err = c.Committed(ctx, view.Group)
			}
			d.Partitions = placesOf(offsets, view.Owners())
		}
		for _, p := range d.Partitions {
			topics[p.Topic] = true
		}
	}
	if len(topics) == 0 {
		return descriptions, nil
	}

	// The ends come after the commits, so that a busy group is never ahead of them.
	soon, cancel := context.WithTimeout(ctx, ReachTimeout)
	defer cancel()
	ends, err := c.admin.ListEndOffsets(soon, slices.Sorted(maps.Keys(topics))...)
	complete := true
	for i := range descriptions {
		complete = descriptions[i].measure(ends) && complete
	}
	if !complete {
		return descriptions, fmt.Errorf("the ends of some partitions are unknown, and so is their lag: %s", BriefCause(Unanswered(cmp.Or(err, ends.Error()))))
	}
	return descriptions, nil
}

// TotalLags returns the lag, or a queue's backlog, of each listed group that has a known
// one. It describes no member, so it costs one request to each coordinator and each
// leader, and one more for each queue. The error says why some are missing.
func (c *Cluster) TotalLags(ctx context.Context, listed []kadm.ListedGroup) (map[string]int64, error) {
	views := make([]GroupView, len(listed))
	for i, g := range listed {
		views[i] = GroupView{Group: g.Group, Type: g.GroupType}
	}
	descriptions, err := c.MeasureLag(ctx, views)
	lags := make(map[string]int64, len(descriptions))
	for _, d := range descriptions {
		if err = cmp.Or(err, d.Err); d.Err == nil && d.Lag != nil {
			lags[d.Group] = *d.Lag
		}
	}
	return lags, err
}

// placesOf lists the partitions that have an offset or an owner, in order.
func placesOf(offsets map[TopicPartition]int64, owners map[TopicPartition]string) []PartitionLag {
	partitions := slices.AppendSeq(slices.Collect(maps.Keys(offsets)), maps.Keys(owners))
	slices.SortFunc(partitions, ComparePartitions)
	places := []PartitionLag{}
	for _, tp := range slices.Compact(partitions) {
		place := PartitionLag{Topic: tp.Topic, Partition: tp.Partition}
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
