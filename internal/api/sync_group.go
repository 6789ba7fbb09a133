package api

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"
)

var syncGroupLayout = layout{text(), fixed(4), text(), text().from(3), text().from(5), text().from(5), structs(text(), blob())}

func handleSyncGroup(ctx context.Context, c *call, req *kmsg.SyncGroupRequest, resp *kmsg.SyncGroupResponse) {
	if resp.ErrorCode = c.code(c.needGroup(kmsg.ACLOperationRead, req.Group)); resp.ErrorCode != 0 {
		return
	}
	ctx, stop := c.park(ctx)
	defer stop()
	*resp = *c.Groups.Sync(ctx, req)
	resp.Version = req.Version
	c.count(resp.ErrorCode)
}
