package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// OffsetsTopic holds the state of the group coordinators.
const OffsetsTopic = "__consumer_offsets"

// The protocols that a group's members can speak, as ListGroups names them.
const (
	ClassicGroup  = "classic"
	ConsumerGroup = "consumer"
	StreamsGroup  = "streams"
	ShareGroup    = "share"
)

// GroupView is a group of any protocol.
type GroupView struct {
	Group string `json:"group"`
	Type  string `json:"type"`
	State string `json:"state"`
	// ProtocolType is "consumer", another client's own word such as "connect", or
	// empty if the group only stores offsets.
	ProtocolType string   `json:"protocol_type"`
	Assignor     string   `json:"assignor"`
	Coordinator  int32    `json:"coordinator"`
	Members      []Member `json:"members"`

	// Err is why the rest is missing.
	Err error `json:"-"`
}

// Owners returns the member that has each assigned partition.
func (g GroupView) Owners() map[TopicPartition]string {
	owners := map[TopicPartition]string{}
	for _, m := range g.Members {
		for topic, partitions := range m.Assignment {
			for _, partition := range partitions {
				owners[TopicPartition{topic, partition}] = m.Member
			}
		}
	}
	return owners
}

// Member is a member of a group of any protocol.
type Member struct {
	Member   string  `json:"member"`
	Instance *string `json:"instance"`
	Client   string  `json:"client"`
	Host     string  `json:"host"`
	// Protocol differs from the group's type while the group migrates.
	Protocol   string             `json:"protocol"`
	Assignment map[string][]int32 `json:"assignment"`
	// Target is the assignment that a member of a consumer or streams group is moving to.
	Target map[string][]int32 `json:"target,omitzero"`
}

// Groups describes each of the named groups, in order, or says why it cannot.
// It waits for coordinators that are being elected or are loading.
func (c *Cluster) Groups(ctx context.Context, names ...string) []GroupView {
	views := make(map[string]GroupView, len(names))
	pending := slices.Clone(names)
	_ = c.RetryCoordinator(ctx, func() (again error) { // Each view keeps its own error.
		for _, view := range c.askGroups(ctx, pending) {
			if _, asked := views[view.Group]; !asked || view.Err == nil || ctx.Err() == nil {
				views[view.Group] = view
			}
			if kerr.IsRetriable(view.Err) {
				again = view.Err
			}
		}
		pending = slices.DeleteFunc(pending, func(name string) bool { return !kerr.IsRetriable(views[name].Err) })
		return again
	})
	ordered := make([]GroupView, len(names))
	for i, name := range names {
		ordered[i] = views[name]
	}
	return ordered
}

// askGroups tries each protocol's request in turn: to each, a group of
// another kind does not exist.
func (c *Cluster) askGroups(ctx context.Context, names []string) (views []GroupView) {
	if len(names) == 0 {
		return nil // To kadm, no names means all.
	}
	var others []string
	classic, classicErr := c.admin.DescribeGroups(ctx, names...)
	for _, name := range names {
		switch g, answered := classic[name]; {
		case !answered:
			views = append(views, GroupView{Group: name, Err: c.GroupError("describe", name, Unanswered(classicErr), "")})
		case errors.Is(g.Err, kerr.GroupIDNotFound), g.Err == nil && g.State == "Dead":
			others = append(others, name)
		default:
			view := viewClassicGroup(g)
			view.Err = c.GroupError("describe", name, g.Err, g.ErrMessage)
			views = append(views, view)
		}
	}
	if len(others) == 0 {
		return views
	}
	var rest []string
	consumer, consumerErr := c.admin.DescribeConsumerGroups(ctx, others...)
	for _, name := range others {
		g, answered := consumer[name]
		if !answered {
			g.Group, g.Err = name, Unanswered(consumerErr)
		}
		if errors.Is(g.Err, kerr.GroupIDNotFound) || errors.Is(g.Err, kerr.UnsupportedVersion) || !answered && c.Lacks(ctx, kmsg.ConsumerGroupDescribe) {
			rest = append(rest, name)
			continue
		}
		view := viewConsumerGroup(g)
		view.Err = c.GroupError("describe", name, g.Err, "")
		views = append(views, view)
	}
	queues, rest := c.askShareGroups(ctx, rest)
	return slices.Concat(views, queues, c.askStreamsGroups(ctx, rest))
}

func viewClassicGroup(g kadm.DescribedGroup) GroupView {
	view := GroupView{
		Group: g.Group, Type: ClassicGroup, State: g.State, ProtocolType: g.ProtocolType, Assignor: g.Protocol,
		Coordinator: g.Coordinator.NodeID, Members: []Member{},
	}
	for _, m := range g.Members {
		var assigned kadm.TopicsSet
		if assignment, ok := m.Assigned.AsConsumer(); ok {
			for _, topic := range assignment.Topics {
				assigned.Add(topic.Topic, topic.Partitions...)
			}
		}
		view.Members = append(view.Members, Member{
			Member: m.MemberID, Instance: m.InstanceID, Client: m.ClientID, Host: m.ClientHost,
			Protocol: ClassicGroup, Assignment: sortedAssignment(assigned),
		})
	}
	return view
}

func viewConsumerGroup(g kadm.DescribedConsumerGroup) GroupView {
	view := GroupView{
		Group: g.Group, Type: ConsumerGroup, State: g.State, ProtocolType: "consumer", Assignor: g.AssignorName,
		Coordinator: g.Coordinator.NodeID, Members: []Member{},
	}
	for _, m := range g.Members {
		protocol := ConsumerGroup
		if m.MemberType == 0 {
			protocol = ClassicGroup
		}
		view.Members = append(view.Members, Member{
			Member: m.MemberID, Instance: m.InstanceID, Client: m.ClientID, Host: m.ClientHost,
			Protocol: protocol, Assignment: sortedAssignment(m.Assignment), Target: sortedAssignment(m.TargetAssignment),
		})
	}
	return view
}

func sortedAssignment(set kadm.TopicsSet) map[string][]int32 {
	assignment := map[string][]int32{}
	for topic, partitions := range set {
		if len(partitions) > 0 {
			assignment[topic] = slices.Sorted(maps.Keys(partitions))
		}
	}
	return assignment
}

// ListGroups returns the groups that the caller may see, each with its type in lower case.
// If a broker keeps failing, it returns what the others listed, beside the error, and
// leaves half of the time for describing them.
func (c *Cluster) ListGroups(ctx context.Context) (listed kadm.ListedGroups, err error) {
	ctx, cancel := context.WithTimeout(ctx, c.timeout/2)
	defer cancel()
	err = Retry(ctx, func() error {
		answer, err := c.admin.ListGroups(ctx)
		if err == nil || len(answer) >= len(listed) {
			listed = answer
		}
		return FirstShardError(err)
	})
	for name, g := range listed {
		g.GroupType = strings.ToLower(cmp.Or(g.GroupType, ClassicGroup)) // Brokers that give no type have only one.
		listed[name] = g
	}
	if err != nil {
		return listed, fmt.Errorf("cannot list the groups of every broker: %w", c.Explain(err))
	}
	return listed, nil
}

// IsMoving reports whether the member has yet to reach its target.
func (m Member) IsMoving() bool {
	return m.Target != nil && !maps.EqualFunc(m.Target, m.Assignment, slices.Equal)
}
