package admin

import (
	"context"
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// askStreamsGroups describes groups that are of no other type. It asks each
// coordinator itself, since the client does not route this request.
func (c *Cluster) askStreamsGroups(ctx context.Context, names []string) (views []GroupView) {
	if len(names) == 0 {
		return nil
	}
	unserved := c.Lacks(ctx, kmsg.StreamsGroupDescribe)
	coordinators := c.admin.FindGroupCoordinators(ctx, names...)
	for _, name := range names {
		view, err := GroupView{Group: name}, error(kerr.GroupIDNotFound)
		switch found, answered := coordinators[name]; {
		case unserved:
		case !answered:
			err = Unanswered(nil)
		case found.Err != nil:
			err = found.Err
		default:
			view, err = c.askStreamsGroup(ctx, name, found.NodeID)
		}
		if errors.Is(err, kerr.UnsupportedVersion) {
			err = kerr.GroupIDNotFound
		}
		view.Err = c.GroupError("describe", name, err, "")
		views = append(views, view)
	}
	return views
}

func (c *Cluster) askStreamsGroup(ctx context.Context, name string, coordinator int32) (GroupView, error) {
	view := GroupView{Group: name, Type: StreamsGroup, ProtocolType: StreamsGroup, Assignor: "sticky", Coordinator: coordinator, Members: []Member{}}
	resp, err := (&kmsg.StreamsGroupDescribeRequest{Groups: []string{name}}).RequestWith(ctx, c.client.Broker(int(coordinator)))
	if err != nil {
		return view, err
	}
	if len(resp.Groups) == 0 {
		return view, Unanswered(nil)
	}
	g := &resp.Groups[0]
	view.State = g.State
	for _, m := range g.Members {
		view.Members = append(view.Members, Member{
			Member: m.MemberID, Instance: m.InstanceID, Client: m.ClientID, Host: m.ClientHost, Protocol: StreamsGroup,
			Assignment: partitionsOfTasks(g.Topology, m.Assignment.ActiveTasks), Target: partitionsOfTasks(g.Topology, m.TargetAssignment.ActiveTasks),
		})
	}
	return view, kerr.ErrorForCode(g.ErrorCode)
}

// partitionsOfTasks returns what tasks read: the partition of their number in each topic of their subtopology.
func partitionsOfTasks(topology *kmsg.StreamsGroupDescribeResponseGroupTopology, tasks []kmsg.TaskIDs) map[string][]int32 {
	read := map[string][]int32{}
	if topology == nil {
		return read
	}
	partitions := map[string][]int32{}
	for _, ids := range tasks {
		partitions[ids.SubtopologyID] = slices.Sorted(slices.Values(ids.Partitions))
	}
	for _, p := range topology.Subtopologies {
		if held := partitions[p.SubtopologyID]; len(held) > 0 {
			for _, topic := range p.SourceTopics {
				read[topic] = held
			}
			for _, topic := range p.RepartitionSourceTopics {
				read[topic.Topic] = held
			}
		}
	}
	return read
}
