package api

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/coordinator/share"
)

var initializeShareGroupStateLayout = layout{text(), structs(fixed(16), structs(fixed(16)))}

func handleInitializeShareGroupState(ctx context.Context, c *call, req *kmsg.InitializeShareGroupStateRequest, resp *kmsg.InitializeShareGroupStateResponse) {
	var asked []share.Request
	for _, t := range req.Topics {
		group := share.GroupOf(req.GroupID, &t.UnknownTags)
		for _, p := range t.Partitions {
			asked = append(asked, share.Request{
				Key:    share.Key{Group: group, Topic: t.TopicID, Partition: p.Partition},
				Update: share.Update{StateEpoch: p.StateEpoch, Start: p.StartOffset},
			})
		}
	}
	next := c.serveShareState(ctx, share.Initialize, asked)
	for _, t := range req.Topics {
		topic := kmsg.InitializeShareGroupStateResponseTopic{TopicID: t.TopicID}
		for _, p := range t.Partitions {
			r := next()
			out := kmsg.InitializeShareGroupStateResponseTopicPartition{Partition: p.Partition}
			out.ErrorCode, out.ErrorMessage = c.explain(r.Err)
			topic.Partitions = append(topic.Partitions, out)
		}
		resp.Topics = append(resp.Topics, topic)
	}
}
