package api

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/metadata"
)

var deleteRecordsLayout = layout{structs(text(), structs(fixed(12))), fixed(4)}

func handleDeleteRecords(ctx context.Context, c *call, req *kmsg.DeleteRecordsRequest, resp *kmsg.DeleteRecordsResponse) {
	ctx, cancel := context.WithTimeout(ctx, timeout(req.TimeoutMillis))
	defer cancel()
	written := barrier{}
	for _, topic := range req.Topics {
		for _, ask := range topic.Partitions {
			written.add(c, topic.Topic, ask.Partition)
		}
	}
	for _, topic := range req.Topics {
		out := kmsg.DeleteRecordsResponseTopic{Topic: topic.Topic}
		for _, ask := range topic.Partitions {
			start, err := c.deleteRecords(ctx, written, topic.Topic, ask)
			out.Partitions = append(out.Partitions, kmsg.DeleteRecordsResponseTopicPartition{
				Partition: ask.Partition, LowWatermark: start, ErrorCode: c.code(err),
			})
		}
		resp.Topics = append(resp.Topics, out)
	}
}

func (c *call) deleteRecords(ctx context.Context, written barrier, topic string, ask kmsg.DeleteRecordsRequestTopicPartition) (start int64, err error) {
	partition, err := c.partition(topic, ask.Partition)
	switch {
	case err != nil:
	case metadata.IsInternalTopic(topic):
		err = kerr.InvalidTopicException
	case ctx.Err() != nil: // Each partition takes a sync, and there may be many.
		err = kerr.RequestTimedOut
	default:
		err = written.wait(ctx, c, partition)
	}
	if err != nil {
		return -1, err
	}
	return partition.DeleteRecords(ask.Offset)
}
