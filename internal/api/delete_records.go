package api

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/metadata"
	"github.com/klamm-io/klamm/internal/replica"
)

var deleteRecordsLayout = layout{structs(text(), structs(fixed(12))), fixed(4)}

func handleDeleteRecords(ctx context.Context, c *call, req *kmsg.DeleteRecordsRequest, resp *kmsg.DeleteRecordsResponse) {
	ctx, cancel := context.WithTimeout(ctx, timeout(req.TimeoutMillis))
	defer cancel()
	written := barrier{}
	denials := make([]error, len(req.Topics))
	for i, topic := range req.Topics {
		if denials[i] = c.needTopic(kmsg.ACLOperationDelete, topicRef{name: topic.Topic}); denials[i] != nil {
			continue
		}
		for _, ask := range topic.Partitions {
			written.add(c, topic.Topic, ask.Partition)
		}
	}
	// All deletions start before the first wait, so that the followers make them together.
	var started []deletion
	resp.Topics = make([]kmsg.DeleteRecordsResponseTopic, len(req.Topics))
	for i, topic := range req.Topics {
		results := make([]kmsg.DeleteRecordsResponseTopicPartition, len(topic.Partitions))
		resp.Topics[i].Topic, resp.Topics[i].Partitions = topic.Topic, results
		for j, ask := range topic.Partitions {
			if denials[i] != nil {
				results[j] = kmsg.DeleteRecordsResponseTopicPartition{Partition: ask.Partition, LowWatermark: -1, ErrorCode: c.code(denials[i])}
				continue
			}
			partition, start, err := c.deleteRecords(ctx, written, topic.Topic, ask)
			results[j] = kmsg.DeleteRecordsResponseTopicPartition{Partition: ask.Partition, LowWatermark: start, ErrorCode: c.code(err)}
			if err == nil {
				started = append(started, deletion{partition, &results[j]})
			}
		}
	}
	for _, d := range started {
		low, err := d.partition.AwaitLowWatermark(ctx, d.result.LowWatermark)
		if d.result.LowWatermark, d.result.ErrorCode = low, c.code(err); err != nil {
			d.result.LowWatermark = -1
		}
	}
}

// deletion has been made on the leader.
type deletion struct {
	partition *replica.Partition
	result    *kmsg.DeleteRecordsResponseTopicPartition
}

func (c *call) deleteRecords(ctx context.Context, written barrier, topic string, ask kmsg.DeleteRecordsRequestTopicPartition) (partition *replica.Partition, start int64, err error) {
	partition, err = c.partition(topic, ask.Partition)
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
		return nil, -1, err
	}
	start, err = partition.DeleteRecords(ctx, ask.Offset)
	return partition, start, err
}
