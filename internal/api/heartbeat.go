package api

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"
)

var heartbeatLayout = layout{text(), fixed(4), text(), text().from(3)}

func handleHeartbeat(ctx context.Context, c *call, req *kmsg.HeartbeatRequest, resp *kmsg.HeartbeatResponse) {
	if resp.ErrorCode = c.code(c.needGroup(kmsg.ACLOperationRead, req.Group)); resp.ErrorCode != 0 {
		return
	}
	resp.ErrorCode = c.code(c.Groups.Heartbeat(ctx, req))
}
