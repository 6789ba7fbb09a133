package share

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/coordinator"
	"github.com/klamm-io/klamm/internal/coordinator/group/assign"
	"github.com/klamm-io/klamm/internal/coordinator/group/codec"
	state "github.com/klamm-io/klamm/internal/coordinator/share"
	"github.com/klamm-io/klamm/internal/metadata"
)

// Describe shows the members in order of id.
func (g *Group) Describe(s *coordinator.Step) kmsg.ShareGroupDescribeResponseGroup {
	out := kmsg.NewShareGroupDescribeResponseGroup()
	out.GroupID, out.GroupState, out.GroupEpoch, out.AssignmentEpoch, out.Assignor = g.id, g.State(), g.epoch.number, g.target.number, assignorName
	for _, m := range g.Sorted() {
		p := m.profile
		shown := kmsg.ShareGroupDescribeResponseGroupMember{
			MemberID: m.id, RackID: codec.OrNil(p.rack), MemberEpoch: m.epoch, ClientID: p.caller.ClientID, ClientHost: p.caller.Host, SubscribedTopicNames: p.topics,
		}
		for _, id := range m.assigned.Topics() {
			if topic := s.Image.TopicByID(id); topic != nil {
				shown.Assignment.TopicPartitions = append(shown.Assignment.TopicPartitions,
					kmsg.ShareGroupDescribeResponseGroupMemberAssignmentTopicPartition{TopicID: id, Topic: topic.Name, Partitions: m.assigned[id]})
			}
		}
		out.Members = append(out.Members, shown)
	}
	return out
}

// Initialized returns the partitions that have state, as a request would name them.
func (g *Group) Initialized(image *metadata.Image) (topics []kmsg.DescribeShareGroupOffsetsRequestGroupTopic) {
	for _, id := range g.ledger.initialized.Topics() {
		if topic := image.TopicByID(id); topic != nil {
			topics = append(topics, kmsg.DescribeShareGroupOffsetsRequestGroupTopic{Topic: topic.Name, Partitions: g.ledger.initialized[id]})
		}
	}
	return topics
}

// Progress is what the share coordinator has said of some partitions of a group.
type Progress struct {
	image     *metadata.Image
	topics    []kmsg.DescribeShareGroupOffsetsRequestGroupTopic
	summaries map[metadata.PartitionKey]state.Summary
	faults    map[metadata.PartitionKey]error
	// Started has the partitions with a start, whose ends Show needs.
	Started []metadata.PartitionKey
}

// ReadProgress asks about those of some partitions that exist.
func ReadProgress(ctx context.Context, store Store, image *metadata.Image, group string, topics []kmsg.DescribeShareGroupOffsetsRequestGroupTopic) *Progress {
	p := &Progress{image: image, topics: topics, summaries: map[metadata.PartitionKey]state.Summary{}, faults: map[metadata.PartitionKey]error{}}
	existing := assign.Assignment{}
	for _, asked := range topics {
		topic := image.Topic(asked.Topic)
		for _, index := range asked.Partitions {
			if topic.Partition(index) != nil {
				existing[topic.ID] = append(existing[topic.ID], index)
			}
		}
	}
	keys := keysOf(group, with(nil, existing))
	if len(keys) == 0 {
		return p
	}
	summaries, errs := store.Summaries(ctx, keys)
	for i, k := range keys {
		if key := (metadata.PartitionKey{Topic: k.Topic, Index: k.Partition}); errs[i] != nil {
			p.faults[key] = forClient(errs[i])
		} else if summaries[i].Start != noStart {
			p.summaries[key], p.Started = summaries[i], append(p.Started, key)
		}
	}
	return p
}

// Show gives -1 for a start that there is not, and for a lag without a start or an end.
func (p *Progress) Show(ends map[metadata.PartitionKey]int64) (topics []kmsg.DescribeShareGroupOffsetsResponseGroupTopic) {
	for _, asked := range p.topics {
		out := kmsg.DescribeShareGroupOffsetsResponseGroupTopic{Topic: asked.Topic}
		if topic := p.image.Topic(asked.Topic); topic != nil {
			out.TopicID = topic.ID
		}
		for _, index := range asked.Partitions {
			key := metadata.PartitionKey{Topic: out.TopicID, Index: index}
			shown := kmsg.DescribeShareGroupOffsetsResponseGroupTopicPartition{Partition: index, StartOffset: noStart, Lag: -1}
			shown.ErrorCode, shown.ErrorMessage = explain(p.faults[key])
			if summary, started := p.summaries[key]; started {
				shown.StartOffset, shown.LeaderEpoch = summary.Start, max(summary.LeaderEpoch, 0)
				if end, known := ends[key]; known {
					shown.Lag = max(end-summary.Start-int64(max(summary.Settled, 0)), 0)
				}
			}
			out.Partitions = append(out.Partitions, shown)
		}
		topics = append(topics, out)
	}
	return topics
}
