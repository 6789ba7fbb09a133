package group

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/coordinator"
	"github.com/klamm-io/klamm/internal/coordinator/group/offsets"
	"github.com/klamm-io/klamm/internal/kafkaerr"
	"github.com/klamm-io/klamm/internal/metadata"
)

// Fetch returns the offsets asked for, or all if the topics are nil. One that was never committed is -1.
// With stable, a partition fails while a transaction has an offset for it. That lasts until the marker,
// which may come after EndTxn is answered.
func (sh *Shard) Fetch(s *coordinator.Step, req *kmsg.OffsetFetchRequestGroup, version int16, stable bool) kmsg.OffsetFetchResponseGroup {
	out := kmsg.OffsetFetchResponseGroup{Group: req.Group}
	g := sh.groups[req.Group]
	if g == nil {
		g = &group{id: req.Group}
	}
	if err := g.protocol().CheckFetch(req); err != nil {
		out.ErrorCode = kafkaerr.Code(err)
		return out
	}
	if req.Topics == nil {
		out.Topics = g.allOffsets(s.Image, stable)
	}
	for _, asked := range req.Topics {
		topic, err := findTopic(s.Image, asked.Topic, asked.TopicID, version >= topicIDsVersion)
		answer := kmsg.OffsetFetchResponseGroupTopic{Topic: asked.Topic, TopicID: asked.TopicID}
		for _, partition := range asked.Partitions {
			p, known := g.offsetOf(topic, partition, stable)
			if !known {
				p = noOffset(partition, err)
			}
			answer.Partitions = append(answer.Partitions, p)
		}
		out.Topics = append(out.Topics, answer)
	}
	return out
}

// offsetOf reports false if there is nothing to say of a partition. The topic may be nil.
func (g *group) offsetOf(topic *metadata.Topic, partition int32, stable bool) (p kmsg.OffsetFetchResponseGroupTopicPartition, known bool) {
	if stable && g.offsets.IsPending(topic, partition) {
		return noOffset(partition, kerr.UnstableOffsetCommit), true
	}
	if topic != nil {
		if c, ok := g.offsets.Get(topic.Name, partition); ok && c.IsOf(topic) {
			return fetched(partition, c, nil), true
		}
	}
	return p, false
}

func noOffset(partition int32, err error) kmsg.OffsetFetchResponseGroupTopicPartition {
	return fetched(partition, offsets.Commit{Offset: -1, LeaderEpoch: -1}, err)
}

func fetched(partition int32, c offsets.Commit, err error) kmsg.OffsetFetchResponseGroupTopicPartition {
	return kmsg.OffsetFetchResponseGroupTopicPartition{
		Partition: partition, Offset: c.Offset, LeaderEpoch: c.LeaderEpoch, Metadata: new(c.Metadata), ErrorCode: kafkaerr.Code(err),
	}
}

// allOffsets also fails a partition whose first offset is pending. Kafka leaves
// that out, which passes for having no offset even once its transaction has committed.
func (g *group) allOffsets(image *metadata.Image, stable bool) (topics []kmsg.OffsetFetchResponseGroupTopic) {
	for _, name := range g.offsets.Topics() {
		topic := image.Topic(name)
		var partitions []kmsg.OffsetFetchResponseGroupTopicPartition
		for _, partition := range g.offsets.Partitions(name) {
			if p, known := g.offsetOf(topic, partition, stable); known {
				partitions = append(partitions, p)
			}
		}
		if len(partitions) > 0 {
			topics = append(topics, kmsg.OffsetFetchResponseGroupTopic{Topic: name, TopicID: topic.ID, Partitions: partitions})
		}
	}
	return topics
}
