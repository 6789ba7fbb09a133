package api

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"
)

var shareGroupHeartbeatLayout = layout{text(), text(), fixed(4), text(), values(text())}

func handleShareGroupHeartbeat(ctx context.Context, c *call, req *kmsg.ShareGroupHeartbeatRequest, resp *kmsg.ShareGroupHeartbeatResponse) {
	err := c.needGroup(kmsg.ACLOperationRead, req.GroupID)
	for _, name := range req.SubscribedTopicNames {
		if err == nil {
			err = c.needTopic(kmsg.ACLOperationDescribe, topicRef{name: name})
		}
	}
	if err != nil {
		resp.ErrorCode, resp.ErrorMessage = c.explain(err)
		return
	}
	*resp = *c.Groups.ShareHeartbeat(ctx, c.caller, req)
	resp.Version = req.Version
	c.count(resp.ErrorCode)
}
