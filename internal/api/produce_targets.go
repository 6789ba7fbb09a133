package api

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/kafkaerr"
	"github.com/klamm-io/klamm/internal/metadata"
	"github.com/klamm-io/klamm/internal/record"
	"github.com/klamm-io/klamm/internal/replica"
)

// target is a batch and where it goes, or why it does not.
type target struct {
	// batch is nil if it is malformed.
	batch     record.Batch
	partition *replica.Partition
	err       error
	// guard and unadmitted are the outcome of admit, for a transactional batch.
	guard      replica.Guard
	unadmitted error
}

func (t *target) transactional() bool { return t.batch != nil && t.batch.Transactional() }

// locateAll finds each batch's partition, if the client may write the one to the other.
func (p *produce) locateAll() {
	req, invalid := &p.req, p.check()
	for i := range req.Topics {
		topic, refusal := &req.Topics[i], invalid
		key := replica.Key{Topic: topic.Topic, TopicID: topic.TopicID, ByID: req.Version >= 13}
		if refusal == nil {
			refusal = p.needTopic(kmsg.ACLOperationWrite, topicRef{name: key.Topic, id: key.TopicID, byID: key.ByID})
		}
		for j := range topic.Partitions {
			p.targets = append(p.targets, target{err: refusal})
			t, part := &p.targets[len(p.targets)-1], &topic.Partitions[j]
			if key.Partition = part.Partition; t.err == nil {
				t.partition, t.err = p.Replicas.Partition(key)
			}
			var malformed error
			switch t.batch, malformed = record.CheckFraming(part.Records, req.Version >= 7); {
			case t.err != nil:
			case malformed != nil:
				t.err = malformed
			case metadata.IsInternalTopic(t.partition.ID().Topic):
				t.err = kafkaerr.New(kerr.InvalidTopicException, "clients cannot write to the internal topic %s", t.partition.ID().Topic)
			}
		}
	}
}

func (p *produce) check() error {
	switch req := &p.req; {
	case req.Version < 3:
		return kafkaerr.New(kerr.UnsupportedVersion, "Produce below version 3 carries an old message format")
	case req.Acks != acksNone && req.Acks != acksLeader && req.Acks != acksAll:
		return kafkaerr.New(kerr.InvalidRequiredAcks, "acks must be -1, 0 or 1, not %d", req.Acks)
	}
	return nil
}
