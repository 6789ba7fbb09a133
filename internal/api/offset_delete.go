package api

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"
)

var offsetDeleteLayout = layout{text(), structs(text(), structs(fixed(4)))}

func handleOffsetDelete(ctx context.Context, c *call, req *kmsg.OffsetDeleteRequest, resp *kmsg.OffsetDeleteResponse) {
	if resp.ErrorCode = c.code(c.needGroup(kmsg.ACLOperationDelete, req.Group)); resp.ErrorCode != 0 {
		return
	}
	allowed, refused := screenTopics(c, nil, kmsg.ACLOperationRead, req.Topics, func(t kmsg.OffsetDeleteRequestTopic) topicRef { return topicRef{name: t.Topic} })
	req.Topics = allowed
	*resp = *c.Groups.DeleteOffsets(ctx, req)
	if c.count(resp.ErrorCode); resp.ErrorCode != 0 {
		return
	}
	for _, topic := range resp.Topics {
		for _, p := range topic.Partitions {
			c.count(p.ErrorCode)
		}
	}
	for _, r := range refused {
		out := kmsg.OffsetDeleteResponseTopic{Topic: r.topic.Topic}
		for _, p := range r.topic.Partitions {
			out.Partitions = append(out.Partitions, kmsg.OffsetDeleteResponseTopicPartition{Partition: p.Partition, ErrorCode: c.code(r.err)})
		}
		resp.Topics = append(resp.Topics, out)
	}
}
