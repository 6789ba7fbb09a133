package api

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"
)

var deleteGroupsLayout = layout{values(text())}

func handleDeleteGroups(ctx context.Context, c *call, req *kmsg.DeleteGroupsRequest, resp *kmsg.DeleteGroupsResponse) {
	resp.Groups = eachID(ctx, req.Groups, func(ctx context.Context, id string) kmsg.DeleteGroupsResponseGroup {
		out := kmsg.DeleteGroupsResponseGroup{Group: id}
		err := c.needGroup(kmsg.ACLOperationDelete, id)
		if err == nil {
			err = c.Groups.Delete(ctx, id)
		}
		if out.ErrorCode, out.ErrorMessage = c.explain(err); out.ErrorCode == 0 {
			c.Logger.Info("deleted a group", "group", id)
		}
		return out
	})
}
