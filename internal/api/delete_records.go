package api

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/metadata"
)

var deleteRecordsLayout = layout{structs(text(), structs(fixed(12))), fixed(4)}

func handleDeleteRecords(ctx context.Context, c *call, req *kmsg.DeleteRecordsRequest, resp *kmsg.DeleteRecordsResponse) {
	var written barrier
	for _, topic := range req.Topics {
		for _, ask := range topic.Partitions {
			written.add(c, topic.Topic, ask.Partition)
		}
	}
	written.wait(ctx, c)
	for _, topic := range req.Topics {
		out := kmsg.DeleteRecordsResponseTopic{Topic: topic.Topic}
		for _, ask := range topic.Partitions {
			start, err := c.deleteRecords(topic.Topic, ask.Partition, ask.Offset)
			out.Partitions = append(out.Partitions, kmsg.DeleteRecordsResponseTopicPartition{
				Partition: ask.Partition, LowWatermark: start, ErrorCode: c.code(err),
			})
		}
		resp.Topics = append(resp.Topics, out)
	}
}

func (c *call) deleteRecords(topic string, index int32, before int64) (start int64, err error) {
	partition, err := c.partition(topic, index)
	if err != nil {
		return -1, err
	}
	if metadata.IsInternalTopic(topic) {
		return -1, kerr.InvalidTopicException
	}
	return partition.DeleteRecords(before)
}
