package api

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"
)

var consumerGroupHeartbeatLayout = layout{
	text(), text(), fixed(4), text(), text(), fixed(4), values(text()), text().from(1), text(), structs(fixed(16), values(fixed(4))),
}

func handleConsumerGroupHeartbeat(ctx context.Context, c *call, req *kmsg.ConsumerGroupHeartbeatRequest, resp *kmsg.ConsumerGroupHeartbeatResponse) {
	if resp.ErrorCode, resp.ErrorMessage = c.explain(c.checkConsumerProtocol()); resp.ErrorCode != 0 {
		return
	}
	*resp = *c.Groups.ConsumerHeartbeat(ctx, c.caller, req)
	resp.Version = req.Version
	c.count(resp.ErrorCode)
}
