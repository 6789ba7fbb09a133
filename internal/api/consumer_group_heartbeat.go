package api

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"
)

var consumerGroupHeartbeatLayout = layout{
	text(), text(), fixed(4), text(), text(), fixed(4), values(text()), text().from(1), text(), structs(fixed(16), values(fixed(4))),
}

func handleConsumerGroupHeartbeat(ctx context.Context, c *call, req *kmsg.ConsumerGroupHeartbeatRequest, resp *kmsg.ConsumerGroupHeartbeatResponse) {
	if resp.ErrorCode, resp.ErrorMessage = c.explain(c.checkConsumer(req)); resp.ErrorCode != 0 {
		return
	}
	*resp = *c.Groups.ConsumerHeartbeat(ctx, c.caller, c.seesTopic, req)
	resp.Version = req.Version
	c.count(resp.ErrorCode)
}

func (c *call) checkConsumer(req *kmsg.ConsumerGroupHeartbeatRequest) error {
	if err := c.checkConsumerProtocol(); err != nil {
		return err
	}
	if err := c.needGroup(kmsg.ACLOperationRead, req.Group); err != nil {
		return err
	}
	for _, name := range req.SubscribedTopicNames {
		if err := c.needTopic(kmsg.ACLOperationDescribe, topicRef{name: name}); err != nil {
			return err
		}
	}
	return nil
}
