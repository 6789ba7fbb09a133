package cli

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// askShareGroups describes the names that are share groups, and returns the rest.
func (c *cluster) askShareGroups(ctx context.Context, names []string) (views []groupView, rest []string) {
	if len(names) == 0 {
		return nil, nil
	}
	described, err := c.admin.DescribeShareGroups(ctx, names...)
	for _, name := range names {
		g, answered := described[name]
		if !answered {
			g.Err = unanswered(err)
		}
		if errors.Is(g.Err, kerr.GroupIDNotFound) || errors.Is(g.Err, kerr.UnsupportedVersion) || !answered && c.lacks(ctx, kmsg.ShareGroupDescribe) {
			rest = append(rest, name)
			continue
		}
		view := groupView{
			Group: name, Type: shareGroup, State: g.GroupState, ProtocolType: shareGroup, Assignor: g.Assignor,
			Coordinator: g.Coordinator.NodeID, Members: []groupMember{}, err: c.groupError("describe", name, g.Err, ""),
		}
		for _, m := range g.Members {
			view.Members = append(view.Members, groupMember{
				Member: m.MemberID, Client: m.ClientID, Host: m.ClientHost, Protocol: shareGroup, Assignment: sortedAssignment(m.Assignment),
			})
		}
		views = append(views, view)
	}
	return views, rest
}

// queuePlaces lists a queue's partitions in order, with the start offset as
// Committed and the backlog as Lag. A queue that does not exist has none.
func (c *cluster) queuePlaces(ctx context.Context, queue string) (places []partitionLag, err error) {
	err = c.retryCoordinator(ctx, func() error {
		described, err := c.admin.DescribeShareGroupOffsets(ctx, queue)
		d, answered := described[queue]
		if !answered {
			d.Err = unanswered(err)
		}
		if errors.Is(d.Err, kerr.GroupIDNotFound) {
			d.Err = nil
		}
		places = []partitionLag{}
		for _, o := range d.Offsets.Sorted() {
			place := partitionLag{Topic: o.Topic, Partition: o.Partition}
			if o.StartOffset >= 0 {
				place.Committed = &o.StartOffset
			}
			if o.StartOffset >= 0 && o.Lag >= 0 {
				place.Lag = &o.Lag
			}
			places = append(places, place)
		}
		return c.groupError("fetch the offsets of", queue, cmp.Or(d.Err, d.Offsets.Error()), "")
	})
	return places, err
}

// startsOf returns the start offsets that have been chosen.
func startsOf(places []partitionLag) map[topicPartition]int64 {
	starts := map[topicPartition]int64{}
	for _, p := range places {
		if p.Committed != nil {
			starts[topicPartition{p.Topic, p.Partition}] = *p.Committed
		}
	}
	return starts
}

// topicsOfPlaces lists the topics of places, which are in order.
func topicsOfPlaces(places []partitionLag) []string {
	var topics []string
	for _, p := range places {
		topics = append(topics, p.Topic)
	}
	return slices.Compact(topics)
}

// setStarts moves start offsets, and creates the queue if need be.
func (c *cluster) setStarts(ctx context.Context, queue string, offsets kadm.Offsets) error {
	return c.retryCoordinator(ctx, func() error {
		responses, err := c.admin.AlterShareGroupOffsets(ctx, queue, offsets)
		if err = cmp.Or(err, responses.Error()); errors.Is(err, kerr.NonEmptyGroup) {
			return liveGroupError("set the start offsets of", queue)
		}
		return c.groupError("set the start offsets of", queue, err, "")
	})
}

func deleteQueueOffsets(ctx context.Context, c *cluster, queue, topic string) error {
	places, err := c.queuePlaces(ctx, queue)
	if err != nil {
		return err
	}
	if !slices.Contains(topicsOfPlaces(places), topic) {
		return missingOffsetsError{queue, topic}
	}
	return c.retryCoordinator(ctx, func() error {
		responses, err := c.admin.DeleteShareGroupOffsets(ctx, queue, topic)
		if err = cmp.Or(err, responses.Error()); errors.Is(err, kerr.NonEmptyGroup) {
			return liveGroupError("delete the offsets of", queue)
		}
		return c.groupError("delete the offsets of", queue, err, "")
	})
}
