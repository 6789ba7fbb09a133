package api

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/controller"
	"github.com/klamm-io/klamm/internal/metadata"
)

var deleteACLsLayout = layout{structs(aclFields...)}

func handleDeleteACLs(ctx context.Context, c *call, req *kmsg.DeleteACLsRequest, resp *kmsg.DeleteACLsResponse) {
	var filters controller.DeleteACLs
	for _, f := range req.Filters {
		filters = append(filters, metadata.ACLFilter{
			Kind: f.ResourceType, Name: f.ResourceName, Pattern: f.ResourcePatternType,
			Principal: f.Principal, Host: f.Host, Operation: f.Operation, Permission: f.PermissionType,
		})
	}
	c.refuseWithoutAuthorizer()
	deleted := 0
	for _, result := range decide(ctx, c, filters, len(filters), func(err error) controller.DeletedACLs { return controller.DeletedACLs{Err: err} }) {
		var out kmsg.DeleteACLsResponseResult
		out.ErrorCode, out.ErrorMessage = c.explain(result.Err)
		for _, a := range result.ACLs {
			out.MatchingACLs = append(out.MatchingACLs, kmsg.DeleteACLsResponseResultMatchingACL{
				ResourceType: a.Kind, ResourceName: a.Name, ResourcePatternType: a.Pattern,
				Principal: a.Principal, Host: a.Host, Operation: a.Operation, PermissionType: a.Permission,
			})
		}
		deleted += len(result.ACLs)
		resp.Results = append(resp.Results, out)
	}
	if deleted > 0 {
		c.Logger.Info("deleted ACLs", "count", deleted)
	}
}
