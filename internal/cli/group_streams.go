package cli

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/admin"
)

// removeStreamsMembers leaves in each member's name, since LeaveGroup knows no member of a streams group.
func (c *cluster) removeStreamsMembers(ctx context.Context, group string, members []admin.Member) error {
	return c.RetryCoordinator(ctx, func() error {
		found, answered := c.admin.FindGroupCoordinators(ctx, group)[group]
		err := found.Err
		if !answered {
			err = admin.Unanswered(nil)
		}
		for i := 0; err == nil && i < len(members); i++ {
			err = c.leaveStreamsGroup(ctx, group, members[i].Member, found.NodeID)
		}
		return c.GroupError("remove the members of", group, err, "")
	})
}

func (c *cluster) leaveStreamsGroup(ctx context.Context, group, member string, coordinator int32) error {
	request := kmsg.NewPtrStreamsGroupHeartbeatRequest()
	request.Group, request.MemberID, request.MemberEpoch = group, member, -1
	resp, err := request.RequestWith(ctx, c.client.Broker(int(coordinator)))
	if err != nil || resp.ErrorCode == kerr.UnknownMemberID.Code { // It has left by itself.
		return err
	}
	return kerr.ErrorForCode(resp.ErrorCode)
}
