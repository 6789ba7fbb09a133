package api

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"
)

var describeGroupsLayout = layout{values(text()), fixed(1).from(3)}

func handleDescribeGroups(ctx context.Context, c *call, req *kmsg.DescribeGroupsRequest, resp *kmsg.DescribeGroupsResponse) {
	resp.Groups = eachID(ctx, req.Groups, func(ctx context.Context, id string) kmsg.DescribeGroupsResponseGroup {
		out := c.Groups.Describe(ctx, id, req.Version)
		out.AuthorizedOperations = operations(groupOperations, req.IncludeAuthorizedOperations && out.ErrorCode == 0)
		c.count(out.ErrorCode)
		return out
	})
}
