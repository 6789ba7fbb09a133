package api

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/coordinator/share"
)

var writeShareGroupStateLayout = layout{text(), structs(fixed(16), structs(fixed(20), fixed(4).from(1), structs(fixed(19))))}

func handleWriteShareGroupState(ctx context.Context, c *call, req *kmsg.WriteShareGroupStateRequest, resp *kmsg.WriteShareGroupStateResponse) {
	var asked []share.Request
	for _, t := range req.Topics {
		group := share.GroupOf(req.GroupID, &t.UnknownTags)
		for _, p := range t.Partitions {
			asked = append(asked, share.Request{
				Key:    share.Key{Group: group, Topic: t.TopicID, Partition: p.Partition},
				Update: share.Update{StateEpoch: p.StateEpoch, LeaderEpoch: p.LeaderEpoch, Start: p.StartOffset, Ranges: share.RangesOf(p.StateBatches)},
			})
		}
	}
	next := c.serveShareState(ctx, share.Write, asked)
	for _, t := range req.Topics {
		topic := kmsg.WriteShareGroupStateResponseTopic{TopicID: t.TopicID}
		for _, p := range t.Partitions {
			r := next()
			out := kmsg.WriteShareGroupStateResponseTopicPartition{Partition: p.Partition}
			out.ErrorCode, out.ErrorMessage = c.explain(r.Err)
			topic.Partitions = append(topic.Partitions, out)
		}
		resp.Topics = append(resp.Topics, topic)
	}
}
