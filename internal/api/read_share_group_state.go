package api

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/coordinator/share"
)

var readShareGroupStateLayout = layout{text(), structs(fixed(16), structs(fixed(8)).answeredIn(shareStateBytes))}

func handleReadShareGroupState(ctx context.Context, c *call, req *kmsg.ReadShareGroupStateRequest, resp *kmsg.ReadShareGroupStateResponse) {
	var asked []share.Request
	for _, t := range req.Topics {
		group := share.GroupOf(req.GroupID, &t.UnknownTags)
		for _, p := range t.Partitions {
			asked = append(asked, share.Request{
				Key:    share.Key{Group: group, Topic: t.TopicID, Partition: p.Partition},
				Update: share.Update{LeaderEpoch: p.LeaderEpoch},
			})
		}
	}
	next := c.serveShareState(ctx, share.Read, asked)
	for _, t := range req.Topics {
		topic := kmsg.ReadShareGroupStateResponseTopic{TopicID: t.TopicID}
		for _, p := range t.Partitions {
			r := next()
			out := kmsg.ReadShareGroupStateResponseTopicPartition{
				Partition: p.Partition, StateEpoch: r.StateEpoch, StartOffset: r.Start,
				StateBatches: share.BatchesOf[kmsg.ReadShareGroupStateResponseTopicPartitionStateBatch](r.Ranges),
			}
			out.ErrorCode, out.ErrorMessage = c.explain(r.Err)
			topic.Partitions = append(topic.Partitions, out)
		}
		resp.Topics = append(resp.Topics, topic)
	}
}
