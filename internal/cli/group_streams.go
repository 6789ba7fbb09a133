package cli

import (
	"context"
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// askStreamsGroups describes groups that are of no other type. It asks each
// coordinator itself, since the client does not route this request.
func (c *cluster) askStreamsGroups(ctx context.Context, names []string) (views []groupView) {
	if len(names) == 0 {
		return nil
	}
	unserved := c.lacks(ctx, kmsg.StreamsGroupDescribe)
	coordinators := c.admin.FindGroupCoordinators(ctx, names...)
	for _, name := range names {
		view, err := groupView{Group: name}, error(kerr.GroupIDNotFound)
		switch found, answered := coordinators[name]; {
		case unserved:
		case !answered:
			err = unanswered(nil)
		case found.Err != nil:
			err = found.Err
		default:
			view, err = c.askStreamsGroup(ctx, name, found.NodeID)
		}
		if errors.Is(err, kerr.UnsupportedVersion) {
			err = kerr.GroupIDNotFound
		}
		view.err = c.groupError("describe", name, err, "")
		views = append(views, view)
	}
	return views
}

func (c *cluster) askStreamsGroup(ctx context.Context, name string, coordinator int32) (groupView, error) {
	view := groupView{Group: name, Type: streamsGroup, ProtocolType: streamsGroup, Assignor: "sticky", Coordinator: coordinator, Members: []groupMember{}}
	resp, err := (&kmsg.StreamsGroupDescribeRequest{Groups: []string{name}}).RequestWith(ctx, c.client.Broker(int(coordinator)))
	if err != nil {
		return view, err
	}
	if len(resp.Groups) == 0 {
		return view, unanswered(nil)
	}
	g := &resp.Groups[0]
	view.State = g.State
	for _, m := range g.Members {
		view.Members = append(view.Members, groupMember{
			Member: m.MemberID, Instance: m.InstanceID, Client: m.ClientID, Host: m.ClientHost, Protocol: streamsGroup,
			Assignment: partitionsOfTasks(g.Topology, m.Assignment.ActiveTasks), Target: partitionsOfTasks(g.Topology, m.TargetAssignment.ActiveTasks),
		})
	}
	return view, kerr.ErrorForCode(g.ErrorCode)
}

// removeStreamsMembers leaves in each member's name, since LeaveGroup knows no member of a streams group.
func (c *cluster) removeStreamsMembers(ctx context.Context, group string, members []groupMember) error {
	return c.retryCoordinator(ctx, func() error {
		found, answered := c.admin.FindGroupCoordinators(ctx, group)[group]
		err := found.Err
		if !answered {
			err = unanswered(nil)
		}
		for i := 0; err == nil && i < len(members); i++ {
			err = c.leaveStreamsGroup(ctx, group, members[i].Member, found.NodeID)
		}
		return c.groupError("remove the members of", group, err, "")
	})
}

func (c *cluster) leaveStreamsGroup(ctx context.Context, group, member string, coordinator int32) error {
	request := kmsg.NewPtrStreamsGroupHeartbeatRequest()
	request.Group, request.MemberID, request.MemberEpoch = group, member, -1
	resp, err := request.RequestWith(ctx, c.client.Broker(int(coordinator)))
	if err != nil || resp.ErrorCode == kerr.UnknownMemberID.Code { // It has left by itself.
		return err
	}
	return kerr.ErrorForCode(resp.ErrorCode)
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
