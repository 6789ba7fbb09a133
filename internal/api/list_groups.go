package api

import (
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// maxGroupFilters is far more than there are states and types. Each is held against every group.
const maxGroupFilters = 100

var listGroupsLayout = layout{values(text()).from(4), values(text()).from(5)}

func handleListGroups(ctx context.Context, c *call, req *kmsg.ListGroupsRequest, resp *kmsg.ListGroupsResponse) {
	if len(req.StatesFilter)+len(req.TypesFilter) > maxGroupFilters {
		resp.ErrorCode = c.code(kerr.InvalidRequest)
		return
	}
	ctx, cancel := context.WithTimeout(ctx, defaultTimeout)
	defer cancel()
	groups, err := c.Groups.List(ctx, req)
	if !c.seesCluster(kmsg.ACLOperationDescribe) {
		groups = slices.DeleteFunc(groups, func(g kmsg.ListGroupsResponseGroup) bool {
			return !c.sees(kmsg.ACLOperationDescribe, kmsg.ACLResourceTypeGroup, g.Group)
		})
	}
	resp.Groups, resp.ErrorCode = groups, c.code(err)
}
