package cli

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// The protocols that a group's members can speak, as ListGroups names them.
const (
	classicGroup  = "classic"
	consumerGroup = "consumer"
	streamsGroup  = "streams"
	shareGroup    = "share"
)

// groupView is a group of any protocol.
type groupView struct {
	Group string `json:"group"`
	Type  string `json:"type"`
	State string `json:"state"`
	// ProtocolType is "consumer", another client's own word such as "connect", or
	// empty if the group only stores offsets.
	ProtocolType string        `json:"protocol_type"`
	Assignor     string        `json:"assignor"`
	Coordinator  int32         `json:"coordinator"`
	Members      []groupMember `json:"members"`

	// err is why the rest is missing.
	err error
}

type groupMember struct {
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

// owners returns the member that has each assigned partition.
func (g groupView) owners() map[topicPartition]string {
	owners := map[topicPartition]string{}
	for _, m := range g.Members {
		for topic, partitions := range m.Assignment {
			for _, partition := range partitions {
				owners[topicPartition{topic, partition}] = m.Member
			}
		}
	}
	return owners
}

// groups describes each of the named groups, in order, or says why it cannot.
// It waits for coordinators that are being elected or are loading.
func (c *cluster) groups(ctx context.Context, names ...string) []groupView {
	views := make(map[string]groupView, len(names))
	pending := slices.Clone(names)
	_ = c.retryCoordinator(ctx, func() (again error) { // Each view keeps its own error.
		for _, view := range c.askGroups(ctx, pending) {
			if _, asked := views[view.Group]; !asked || view.err == nil || ctx.Err() == nil {
				views[view.Group] = view
			}
			if kerr.IsRetriable(view.err) {
				again = view.err
			}
		}
		pending = slices.DeleteFunc(pending, func(name string) bool { return !kerr.IsRetriable(views[name].err) })
		return again
	})
	ordered := make([]groupView, len(names))
	for i, name := range names {
		ordered[i] = views[name]
	}
	return ordered
}

// askGroups tries each protocol's request in turn: to each, a group of
// another kind does not exist.
func (c *cluster) askGroups(ctx context.Context, names []string) (views []groupView) {
	if len(names) == 0 {
		return nil // To kadm, no names means all.
	}
	var others []string
	classic, classicErr := c.admin.DescribeGroups(ctx, names...)
	for _, name := range names {
		switch g, answered := classic[name]; {
		case !answered:
			views = append(views, groupView{Group: name, err: c.groupError("describe", name, unanswered(classicErr), "")})
		case errors.Is(g.Err, kerr.GroupIDNotFound), g.Err == nil && g.State == "Dead":
			others = append(others, name)
		default:
			view := viewClassicGroup(g)
			view.err = c.groupError("describe", name, g.Err, g.ErrMessage)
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
			g.Group, g.Err = name, unanswered(consumerErr)
		}
		if errors.Is(g.Err, kerr.GroupIDNotFound) || errors.Is(g.Err, kerr.UnsupportedVersion) || !answered && c.lacks(ctx, kmsg.ConsumerGroupDescribe) {
			rest = append(rest, name)
			continue
		}
		view := viewConsumerGroup(g)
		view.err = c.groupError("describe", name, g.Err, "")
		views = append(views, view)
	}
	queues, rest := c.askShareGroups(ctx, rest)
	return slices.Concat(views, queues, c.askStreamsGroups(ctx, rest))
}

// unanswered is the reason why a request to several brokers left something out.
func unanswered(err error) error {
	return cmp.Or(firstShardError(err), errors.New("the broker's answer leaves it out"))
}

// lacks reports whether the cluster is known not to have a request.
func (c *cluster) lacks(ctx context.Context, key kmsg.Key) bool {
	resp, err := apiVersions(ctx, c.contact)
	return err == nil && !slices.ContainsFunc(resp.ApiKeys, func(k kmsg.ApiVersionsResponseApiKey) bool { return k.ApiKey == key.Int16() })
}

func viewClassicGroup(g kadm.DescribedGroup) groupView {
	view := groupView{
		Group: g.Group, Type: classicGroup, State: g.State, ProtocolType: g.ProtocolType, Assignor: g.Protocol,
		Coordinator: g.Coordinator.NodeID, Members: []groupMember{},
	}
	for _, m := range g.Members {
		var assigned kadm.TopicsSet
		if assignment, ok := m.Assigned.AsConsumer(); ok {
			for _, topic := range assignment.Topics {
				assigned.Add(topic.Topic, topic.Partitions...)
			}
		}
		view.Members = append(view.Members, groupMember{
			Member: m.MemberID, Instance: m.InstanceID, Client: m.ClientID, Host: m.ClientHost,
			Protocol: classicGroup, Assignment: sortedAssignment(assigned),
		})
	}
	return view
}

func viewConsumerGroup(g kadm.DescribedConsumerGroup) groupView {
	view := groupView{
		Group: g.Group, Type: consumerGroup, State: g.State, ProtocolType: "consumer", Assignor: g.AssignorName,
		Coordinator: g.Coordinator.NodeID, Members: []groupMember{},
	}
	for _, m := range g.Members {
		protocol := consumerGroup
		if m.MemberType == 0 {
			protocol = classicGroup
		}
		view.Members = append(view.Members, groupMember{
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
