package group

import (
	"math"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/coordinator"
	"github.com/klamm-io/klamm/internal/coordinator/group/classic"
	"github.com/klamm-io/klamm/internal/coordinator/group/offsets"
	"github.com/klamm-io/klamm/internal/kafkaerr"
	"github.com/klamm-io/klamm/internal/metadata"
)

const (
	topicIDsVersion = offsets.TopicIDsVersion
	// notFoundVersion is that of OffsetCommit from which a missing group is called so.
	notFoundVersion = 9
)

// Commit stores offsets. A partition that does not exist or has too long a note fails alone.
func (sh *Shard) Commit(s *coordinator.Step, req *kmsg.OffsetCommitRequest) (resp *kmsg.OffsetCommitResponse) {
	known := sh.groups[req.Group] != nil
	sh.with(s, req.Group, func(g *group) {
		var refusal error
		switch {
		case known || req.Generation < 0:
			refusal = g.protocol().CheckCommit(s, req)
		case req.Version >= notFoundVersion:
			refusal = kerr.GroupIDNotFound
		default:
			refusal = kerr.IllegalGeneration
		}
		resp = store(s, req, refusal, func(*metadata.Topic, int32, offsets.Commit) error { return nil })
	})
	return resp
}

// store writes the offsets that admit lets pass, unless the group has a refusal for the whole request.
func store(s *coordinator.Step, req *kmsg.OffsetCommitRequest, refusal error, admit func(*metadata.Topic, int32, offsets.Commit) error) *kmsg.OffsetCommitResponse {
	return answerCommit(req, func(asked *kmsg.OffsetCommitRequestTopic, p *kmsg.OffsetCommitRequestTopicPartition) error {
		topic, err := findTopic(s.Image, asked.Topic, asked.TopicID, req.Version >= topicIDsVersion)
		switch {
		case err != nil:
			return err
		case topic.Partition(p.Partition) == nil:
			return kerr.UnknownTopicOrPartition
		case refusal != nil:
			return refusal
		case s.IsFull():
			return kerr.InvalidCommitOffsetSize
		}
		c, err := newCommit(s, req, topic, p)
		if err == nil {
			err = admit(topic, p.Partition, c)
		}
		if err == nil {
			s.Write(offsets.Record(req.Group, topic.Name, p.Partition, c))
		}
		return err
	})
}

func findTopic(image *metadata.Image, name string, id metadata.ID, byID bool) (*metadata.Topic, error) {
	if !byID {
		return image.Topic(name), nil
	}
	if topic := image.TopicByID(id); topic != nil {
		return topic, nil
	}
	return nil, kerr.UnknownTopicID
}

func newCommit(s *coordinator.Step, req *kmsg.OffsetCommitRequest, topic *metadata.Topic, p *kmsg.OffsetCommitRequestTopicPartition) (offsets.Commit, error) {
	c := offsets.Commit{Offset: p.Offset, LeaderEpoch: p.LeaderEpoch, CommittedAt: s.Now.UnixMilli(), TopicID: topic.ID}
	if p.Metadata != nil {
		c.Metadata = *p.Metadata
	}
	if len(c.Metadata) > min(s.Settings.Broker().Groups.MetadataMaxBytes, classic.MaxTextBytes) {
		return c, kerr.OffsetMetadataTooLarge
	}
	if req.Version >= 2 && req.Version <= 4 && req.RetentionTimeMillis >= 0 {
		c.ExpiresAt = c.CommittedAt + min(req.RetentionTimeMillis, math.MaxInt64-c.CommittedAt)
	}
	return c, nil
}

func refusedCommit(req *kmsg.OffsetCommitRequest, err error) *kmsg.OffsetCommitResponse {
	return answerCommit(req, func(*kmsg.OffsetCommitRequestTopic, *kmsg.OffsetCommitRequestTopicPartition) error { return err })
}

func answerCommit(req *kmsg.OffsetCommitRequest, decide func(*kmsg.OffsetCommitRequestTopic, *kmsg.OffsetCommitRequestTopicPartition) error) *kmsg.OffsetCommitResponse {
	resp := &kmsg.OffsetCommitResponse{Version: req.Version}
	for i := range req.Topics {
		asked := &req.Topics[i]
		out := kmsg.OffsetCommitResponseTopic{Topic: asked.Topic, TopicID: asked.TopicID}
		for j := range asked.Partitions {
			p := &asked.Partitions[j]
			out.Partitions = append(out.Partitions, kmsg.OffsetCommitResponseTopicPartition{Partition: p.Partition, ErrorCode: kafkaerr.Code(decide(asked, p))})
		}
		resp.Topics = append(resp.Topics, out)
	}
	return resp
}

// DeleteOffsets removes the offsets of topics that no member reads, pending ones too.
func (sh *Shard) DeleteOffsets(s *coordinator.Step, req *kmsg.OffsetDeleteRequest) *kmsg.OffsetDeleteResponse {
	g := sh.groups[req.Group]
	if g == nil {
		return &kmsg.OffsetDeleteResponse{ErrorCode: kerr.GroupIDNotFound.Code}
	}
	resp := &kmsg.OffsetDeleteResponse{ErrorCode: kafkaerr.Code(g.protocol().CheckOffsetDelete())}
	if resp.ErrorCode != 0 {
		return resp
	}
	for _, asked := range req.Topics {
		out := kmsg.OffsetDeleteResponseTopic{Topic: asked.Topic}
		for _, p := range asked.Partitions {
			var err error
			switch held := g.offsets.Has(asked.Topic, p.Partition); {
			case s.Image.Topic(asked.Topic).Partition(p.Partition) == nil:
				err = kerr.UnknownTopicOrPartition
			case g.protocol().Subscribes(asked.Topic):
				err = kerr.GroupSubscribedToTopic
			case held && s.IsFull():
				return &kmsg.OffsetDeleteResponse{ErrorCode: kafkaerr.Code(errUnfinished)}
			case held:
				s.Write(offsets.Tombstone(g.id, asked.Topic, p.Partition))
			}
			out.Partitions = append(out.Partitions, kmsg.OffsetDeleteResponseTopicPartition{Partition: p.Partition, ErrorCode: kafkaerr.Code(err)})
		}
		resp.Topics = append(resp.Topics, out)
	}
	return resp
}
