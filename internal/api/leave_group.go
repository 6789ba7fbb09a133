package api

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"
)

var leaveGroupLayout = layout{text(), text().until(2), structs(text(), text(), text().from(5)).from(3)}

func handleLeaveGroup(ctx context.Context, c *call, req *kmsg.LeaveGroupRequest, resp *kmsg.LeaveGroupResponse) {
	if resp.ErrorCode = c.code(c.needGroup(kmsg.ACLOperationRead, req.Group)); resp.ErrorCode != 0 {
		return
	}
	leavers := req.Members
	if req.Version < 3 {
		leavers = []kmsg.LeaveGroupRequestMember{{MemberID: req.MemberID}}
	}
	results, err := c.Groups.Leave(ctx, req.Group, leavers)
	resp.ErrorCode = c.code(err)
	for i, err := range results {
		resp.Members = append(resp.Members, kmsg.LeaveGroupResponseMember{MemberID: leavers[i].MemberID, InstanceID: leavers[i].InstanceID, ErrorCode: c.code(err)})
	}
	if req.Version < 3 && len(resp.Members) > 0 {
		resp.ErrorCode = resp.Members[0].ErrorCode
	}
}
