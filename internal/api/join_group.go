package api

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/coordinator/group/classic"
)

var joinGroupLayout = layout{text(), fixed(4), fixed(4).from(1), text(), text().from(5), text(), structs(text(), blob()), text().from(8)}

func handleJoinGroup(ctx context.Context, c *call, req *kmsg.JoinGroupRequest, resp *kmsg.JoinGroupResponse) {
	if req.Version == 0 {
		req.RebalanceTimeoutMillis = req.SessionTimeoutMillis
	}
	if err := c.needGroup(kmsg.ACLOperationRead, req.Group); err != nil {
		*resp = *classic.RefusedJoin("", err)
	} else {
		ctx, stop := c.park(ctx)
		defer stop()
		*resp = *c.Groups.Join(ctx, c.caller, req)
	}
	resp.Version = req.Version
	c.count(resp.ErrorCode)
	// No protocol is null from version 7, and empty before.
	if resp.Protocol == nil || *resp.Protocol == "" {
		if resp.Protocol = nil; req.Version < 7 {
			resp.Protocol = new("")
		}
	}
}
