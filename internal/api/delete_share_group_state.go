package api

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/coordinator/share"
)

var deleteShareGroupStateLayout = layout{text(), structs(fixed(16), structs(fixed(4)))}

func handleDeleteShareGroupState(ctx context.Context, c *call, req *kmsg.DeleteShareGroupStateRequest, resp *kmsg.DeleteShareGroupStateResponse) {
	var asked []share.Request
	for _, t := range req.Topics {
		group := share.GroupOf(req.GroupID, &t.UnknownTags)
		for _, p := range t.Partitions {
			key := share.Key{Group: group, Topic: t.TopicID, Partition: p.Partition}
			asked = append(asked, share.Request{Key: key, Update: share.Update{StateEpoch: share.EpochOf(&p.UnknownTags)}})
		}
	}
	next := c.serveShareState(ctx, share.Delete, asked)
	for _, t := range req.Topics {
		topic := kmsg.DeleteShareGroupStateResponseTopic{TopicID: t.TopicID}
		for _, p := range t.Partitions {
			r := next()
			out := kmsg.DeleteShareGroupStateResponseTopicPartition{Partition: p.Partition}
			out.ErrorCode, out.ErrorMessage = c.explain(r.Err)
			topic.Partitions = append(topic.Partitions, out)
		}
		resp.Topics = append(resp.Topics, topic)
	}
}
