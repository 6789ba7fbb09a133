package api

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/kafkaerr"
	"github.com/klamm-io/klamm/internal/storage"
)

// maxDescribedProducers bounds one reply.
const maxDescribedProducers = 1_000_000

var describeProducersLayout = layout{structs(text(), values(fixed(4)))}

func handleDescribeProducers(_ context.Context, c *call, req *kmsg.DescribeProducersRequest, resp *kmsg.DescribeProducersResponse) {
	described := 0
	for _, topic := range req.Topics {
		out := kmsg.DescribeProducersResponseTopic{Topic: topic.Topic}
		for _, index := range topic.Partitions {
			producers, err := c.producers(topic.Topic, index, described)
			described += len(producers)
			result := kmsg.DescribeProducersResponseTopicPartition{Partition: index}
			result.ErrorCode, result.ErrorMessage = c.explain(err)
			for _, p := range producers {
				result.ActiveProducers = append(result.ActiveProducers, kmsg.DescribeProducersResponseTopicPartitionActiveProducer{
					ProducerID: p.ID, ProducerEpoch: int32(p.Epoch), LastSequence: p.LastSequence, LastTimestamp: p.LastTimestamp,
					CoordinatorEpoch: -1, CurrentTxnStartOffset: -1,
				})
			}
			out.Partitions = append(out.Partitions, result)
		}
		resp.Topics = append(resp.Topics, out)
	}
}

func (c *call) producers(topic string, index int32, described int) ([]storage.ProducerState, error) {
	if described > maxDescribedProducers {
		return nil, kafkaerr.New(kerr.PolicyViolation, "one reply describes at most %d producers: ask for fewer partitions", maxDescribedProducers)
	}
	if _, err := findTopic(c.image(), topic); err != nil {
		return nil, err
	}
	partition, err := c.partition(topic, index)
	if err != nil {
		return nil, err
	}
	return partition.Producers()
}
