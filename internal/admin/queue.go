package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

type missingQueueError struct{ MissingGroupError }

func (e missingQueueError) Unwrap() error { return e.MissingGroupError }

func (e missingQueueError) Error() string {
	return fmt.Sprintf("queue %q does not exist; 'klamm queue list' shows those that do", e.group)
}

// Queues is Groups, with an error for each that is not a share group.
func (c *Cluster) Queues(ctx context.Context, names ...string) []GroupView {
	views := c.Groups(ctx, names...)
	for i, view := range views {
		if missing, ok := errors.AsType[MissingGroupError](view.Err); ok {
			views[i].Err = missingQueueError{missing}
		} else if view.Err == nil && view.Type != ShareGroup {
			views[i].Err = fmt.Errorf("%q is a %s group, not a queue; 'klamm group' has the commands for it", view.Group, view.Type)
		}
	}
	return views
}

// askShareGroups describes the names that are share groups, and returns the rest.
func (c *Cluster) askShareGroups(ctx context.Context, names []string) (views []GroupView, rest []string) {
	if len(names) == 0 {
		return nil, nil
	}
	described, err := c.admin.DescribeShareGroups(ctx, names...)
	for _, name := range names {
		g, answered := described[name]
		if !answered {
			g.Err = Unanswered(err)
		}
		if errors.Is(g.Err, kerr.GroupIDNotFound) || errors.Is(g.Err, kerr.UnsupportedVersion) || !answered && c.Lacks(ctx, kmsg.ShareGroupDescribe) {
			rest = append(rest, name)
			continue
		}
		view := GroupView{
			Group: name, Type: ShareGroup, State: g.GroupState, ProtocolType: ShareGroup, Assignor: g.Assignor,
			Coordinator: g.Coordinator.NodeID, Members: []Member{}, Err: c.GroupError("describe", name, g.Err, ""),
		}
		for _, m := range g.Members {
			view.Members = append(view.Members, Member{
				Member: m.MemberID, Client: m.ClientID, Host: m.ClientHost, Protocol: ShareGroup, Assignment: sortedAssignment(m.Assignment),
			})
		}
		views = append(views, view)
	}
	return views, rest
}

// QueuePlaces lists a queue's partitions in order, with the start offset as
// Committed and the backlog as Lag. A queue that does not exist has none.
func (c *Cluster) QueuePlaces(ctx context.Context, queue string) (places []PartitionLag, err error) {
	err = c.RetryCoordinator(ctx, func() error {
		described, err := c.admin.DescribeShareGroupOffsets(ctx, queue)
		d, answered := described[queue]
		if !answered {
			d.Err = Unanswered(err)
		}
		if errors.Is(d.Err, kerr.GroupIDNotFound) {
			d.Err = nil
		}
		places = []PartitionLag{}
		for _, o := range d.Offsets.Sorted() {
			place := PartitionLag{Topic: o.Topic, Partition: o.Partition}
			if o.StartOffset >= 0 {
				place.Committed = &o.StartOffset
			}
			if o.StartOffset >= 0 && o.Lag >= 0 {
				place.Lag = &o.Lag
			}
			places = append(places, place)
		}
		return c.GroupError("fetch the offsets of", queue, cmp.Or(d.Err, d.Offsets.Error()), "")
	})
	return places, err
}

// StartsOf returns the start offsets that have been chosen.
func StartsOf(places []PartitionLag) map[TopicPartition]int64 {
	starts := map[TopicPartition]int64{}
	for _, p := range places {
		if p.Committed != nil {
			starts[TopicPartition{p.Topic, p.Partition}] = *p.Committed
		}
	}
	return starts
}

// topicsOfPlaces lists the topics of places, which are in order.
func topicsOfPlaces(places []PartitionLag) []string {
	var topics []string
	for _, p := range places {
		topics = append(topics, p.Topic)
	}
	return slices.Compact(topics)
}

// SetStarts moves start offsets, and creates the queue if need be.
func (c *Cluster) SetStarts(ctx context.Context, queue string, offsets kadm.Offsets) error {
	return c.RetryCoordinator(ctx, func() error {
		responses, err := c.admin.AlterShareGroupOffsets(ctx, queue, offsets)
		if err = cmp.Or(err, responses.Error()); errors.Is(err, kerr.NonEmptyGroup) {
			return LiveGroupError("set the start offsets of", queue)
		}
		return c.GroupError("set the start offsets of", queue, err, "")
	})
}
