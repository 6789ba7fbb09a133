package api

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"
)

var describeGroupsLayout = layout{values(text()), fixed(1).from(3)}

func handleDescribeGroups(ctx context.Context, c *call, req *kmsg.DescribeGroupsRequest, resp *kmsg.DescribeGroupsResponse) {
	resp.Groups = eachID(ctx, req.Groups, func(ctx context.Context, id string) kmsg.DescribeGroupsResponseGroup {
		out := kmsg.DescribeGroupsResponseGroup{Group: id}
		if out.ErrorCode, out.ErrorMessage = c.explain(c.needGroup(kmsg.ACLOperationDescribe, id)); out.ErrorCode == 0 {
			out = c.Groups.Describe(ctx, id, req.Version)
			c.count(out.ErrorCode)
		}
		out.AuthorizedOperations = c.operationsIf(req.IncludeAuthorizedOperations && out.ErrorCode == 0, kmsg.ACLResourceTypeGroup, id)
		return out
	})
}
