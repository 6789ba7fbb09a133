package api

import (
	"cmp"
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/kafkaerr"
	"github.com/klamm-io/klamm/internal/metadata"
	"github.com/klamm-io/klamm/internal/replica"
	"github.com/klamm-io/klamm/internal/storage"
)

// maxDescribedProducers bounds one reply.
const maxDescribedProducers = 1_000_000

var describeProducersLayout = layout{structs(text(), values(fixed(4)))}

func handleDescribeProducers(_ context.Context, c *call, req *kmsg.DescribeProducersRequest, resp *kmsg.DescribeProducersResponse) {
	described, seen := 0, map[*replica.Partition]bool{}
	for _, topic := range req.Topics {
		out := kmsg.DescribeProducersResponseTopic{Topic: topic.Topic}
		topicErr := metadata.CheckTopicName(topic.Topic)
		if topicErr == nil {
			topicErr = c.needTopic(kmsg.ACLOperationRead, topicRef{name: topic.Topic})
		}
		if topicErr == nil {
			_, topicErr = findTopic(c.image(), topic.Topic)
		}
		for _, index := range topic.Partitions {
			partition, err := c.partition(topic.Topic, index)
			if seen[partition] {
				continue // Four bytes, repeated, would each cost a list of every producer.
			}
			var producers []storage.ProducerState
			if err = cmp.Or(topicErr, err); err == nil {
				seen[partition] = true
				producers, err = producersOf(partition, described)
			}
			described += len(producers)
			result := kmsg.DescribeProducersResponseTopicPartition{Partition: index}
			result.ErrorCode, result.ErrorMessage = c.explain(err)
			for _, p := range producers {
				result.ActiveProducers = append(result.ActiveProducers, kmsg.DescribeProducersResponseTopicPartitionActiveProducer{
					ProducerID: p.ID, ProducerEpoch: int32(p.Epoch), LastSequence: p.LastSequence, LastTimestamp: p.LastTimestamp,
					CoordinatorEpoch: p.CoordinatorEpoch, CurrentTxnStartOffset: p.OpenOffset,
				})
			}
			out.Partitions = append(out.Partitions, result)
		}
		resp.Topics = append(resp.Topics, out)
	}
}

func producersOf(partition *replica.Partition, described int) ([]storage.ProducerState, error) {
	if described > maxDescribedProducers {
		return nil, kafkaerr.New(kerr.PolicyViolation, "one reply describes at most %d producers: ask for fewer partitions", maxDescribedProducers)
	}
	return partition.Producers()
}
