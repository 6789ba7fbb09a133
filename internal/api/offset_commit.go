package api

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/wire"
)

var offsetCommitLayout = layout{
	text(), fixed(4).from(1), text().from(1), text().from(7), fixed(8).from(2).until(4),
	structs(text().until(9), fixed(16).from(10), structs(fixed(12), fixed(8).from(1).until(1), fixed(4).from(6), text())),
}

// Like a Produce, a commit lets the next one start while it waits for its write.
func handleOffsetCommit(ctx context.Context, c *call, req *kmsg.OffsetCommitRequest) error {
	refusal := c.needGroup(kmsg.ACLOperationRead, req.Group)
	allowed, refused := screenTopics(c, refusal, kmsg.ACLOperationRead, req.Topics, func(t kmsg.OffsetCommitRequestTopic) topicRef {
		return topicRef{name: t.Topic, id: t.TopicID, byID: req.Version >= 10}
	})
	wait := kmsg.NewPtrOffsetCommitResponse
	if req.Topics = allowed; refusal == nil && (len(allowed) > 0 || len(refused) == 0) {
		wait = c.Groups.StartCommit(ctx, req)
	}
	finish := func(context.Context, *wire.Reply) error {
		resp := wait()
		resp.Version = req.Version
		for _, topic := range resp.Topics {
			for _, p := range topic.Partitions {
				c.count(p.ErrorCode)
			}
		}
		for _, r := range refused {
			out := kmsg.OffsetCommitResponseTopic{Topic: r.topic.Topic, TopicID: r.topic.TopicID}
			for _, p := range r.topic.Partitions {
				out.Partitions = append(out.Partitions, kmsg.OffsetCommitResponseTopicPartition{Partition: p.Partition, ErrorCode: c.code(r.err)})
			}
			resp.Topics = append(resp.Topics, out)
		}
		c.respond(resp)
		return nil
	}
	if c.heavy() {
		return finish(ctx, c.reply)
	}
	c.reply.Deferred, c.reply.DeferredBytes = finish, c.weight
	return nil
}
