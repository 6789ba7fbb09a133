package api

import (
	"bytes"
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/kafkaerr"
	"github.com/klamm-io/klamm/internal/metadata"
	"github.com/klamm-io/klamm/internal/queue"
	"github.com/klamm-io/klamm/internal/queue/delivery"
	"github.com/klamm-io/klamm/internal/replica"
)

// maxShareMemberBytes is the length of a UUID, and Kafka's limit.
const maxShareMemberBytes = 36

// ackBatch is either of kmsg's types for a run of acknowledgements, which have the same fields.
type ackBatch interface {
	kmsg.ShareFetchRequestTopicPartitionAcknowledgementBatch | kmsg.ShareAcknowledgeRequestTopicPartitionAcknowledgementBatch
}

func sharePartition[B ackBatch](topic metadata.ID, index int32, batches []B) queue.Partition {
	acks := make([]delivery.Ack, len(batches))
	for i, batch := range batches {
		b := kmsg.ShareFetchRequestTopicPartitionAcknowledgementBatch(batch)
		acks[i] = delivery.Ack{First: b.FirstOffset, Last: b.LastOffset, Types: b.AcknowledgeTypes}
	}
	return queue.Partition{Key: metadata.PartitionKey{Topic: topic, Index: index}, Acks: acks}
}

// shareRequest checks what ShareFetch and ShareAcknowledge have in common.
func (c *call) shareRequest(group, member *string, epoch int32, renews bool) (*queue.Request, error) {
	if group == nil {
		return nil, kafkaerr.New(kerr.InvalidRequest, "the group id is null")
	}
	if err := c.needGroup(kmsg.ACLOperationRead, *group); err != nil {
		return nil, err
	}
	if member == nil || *member == "" || len(*member) > maxShareMemberBytes {
		return nil, kafkaerr.New(kerr.InvalidRequest, "a member id must have 1 to %d bytes", maxShareMemberBytes)
	}
	return &queue.Request{
		Group: *group, Member: *member, Principal: string(c.who.Principal), Epoch: epoch, Renews: renews, Connection: c.frame.Connection,
		Access: func(id metadata.ID) error { return c.needTopic(kmsg.ACLOperationRead, topicRef{id: id, byID: true}) },
	}, nil
}

// shareLeader returns whom to ask instead, or -1 and -1 if the result does not call for that.
func (c *call) shareLeader(leaders *redirects, r *queue.Result) (leader, epoch int32) {
	for _, err := range [...]error{r.Err, r.AckErr} {
		if errors.Is(err, kerr.NotLeaderForPartition) || errors.Is(err, kerr.FencedLeaderEpoch) {
			return leaders.add(c.view(), replica.Key{TopicID: r.Key.Topic, ByID: true, Partition: r.Key.Index})
		}
	}
	return metadata.NoLeader, -1
}

// runsByTopic sorts results into one run for each topic, since Java's clients keep a reply's topics in a map.
func runsByTopic(results []queue.Result) (topics [][]queue.Result) {
	slices.SortFunc(results, func(a, b queue.Result) int {
		if a.Key.Topic == b.Key.Topic {
			return int(a.Key.Index) - int(b.Key.Index)
		}
		return bytes.Compare(a.Key.Topic[:], b.Key.Topic[:])
	})
	for first, i := 0, 1; i <= len(results); i++ {
		if i == len(results) || results[i].Key.Topic != results[first].Key.Topic {
			topics, first = append(topics, results[first:i]), i
		}
	}
	return topics
}
