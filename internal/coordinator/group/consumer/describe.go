package consumer

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/coordinator"
	"github.com/klamm-io/klamm/internal/coordinator/group/assign"
	"github.com/klamm-io/klamm/internal/coordinator/group/codec"
	"github.com/klamm-io/klamm/internal/metadata"
)

// The types of member that clients are shown.
const classicType, consumerType = 0, 1

// Describe shows the members in order of id. A member's assignment includes what it has yet to revoke.
func (g *Group) Describe(s *coordinator.Step) kmsg.ConsumerGroupDescribeResponseGroup {
	out := kmsg.NewConsumerGroupDescribeResponseGroup()
	out.Group, out.State, out.Epoch, out.AssignmentEpoch, out.AssignorName = g.id, g.State(), g.epoch.number, g.target.number, g.assignor(s)
	for _, m := range g.Sorted() {
		p := m.profile
		shown := kmsg.ConsumerGroupDescribeResponseGroupMember{
			MemberID: m.id, InstanceID: p.instance, RackID: codec.OrNil(p.rack), MemberEpoch: m.current.epoch, MemberType: consumerType,
			ClientID: p.caller.ClientID, ClientHost: p.caller.Host, SubscribedTopics: p.subscription.names, SubscribedTopicRegex: new(p.subscription.regex),
			Assignment: show(s.Image, m.current.assigned.with(m.current.revoking).byTopic()), TargetAssignment: show(s.Image, m.target),
		}
		if p.classic != nil {
			shown.MemberType = classicType
		}
		out.Members = append(out.Members, shown)
	}
	return out
}

// show leaves out the topics that have been deleted.
func show(image *metadata.Image, a assign.Assignment) (out kmsg.Assignment) {
	for _, id := range a.Topics() {
		if topic := image.TopicByID(id); topic != nil {
			out.TopicPartitions = append(out.TopicPartitions, kmsg.AssignmentTopicPartition{TopicID: id, Topic: topic.Name, Partitions: a[id]})
		}
	}
	return out
}
