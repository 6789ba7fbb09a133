package api

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"
)

var deleteGroupsLayout = layout{values(text())}

func handleDeleteGroups(ctx context.Context, c *call, req *kmsg.DeleteGroupsRequest, resp *kmsg.DeleteGroupsResponse) {
	resp.Groups = eachID(ctx, req.Groups, func(ctx context.Context, id string) kmsg.DeleteGroupsResponseGroup {
		out := kmsg.DeleteGroupsResponseGroup{Group: id}
		if out.ErrorCode, out.ErrorMessage = c.explain(c.Groups.Delete(ctx, id)); out.ErrorCode == 0 {
			c.Logger.Info("deleted a group", "group", id)
		}
		return out
	})
}
