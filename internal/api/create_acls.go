package api

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/controller"
	"github.com/klamm-io/klamm/internal/kafkaerr"
	"github.com/klamm-io/klamm/internal/metadata"
)

var (
	// aclFields are those of an ACL, and of a filter.
	aclFields        = layout{fixed(1), text(), fixed(1).from(1), text(), text(), fixed(2)}
	createACLsLayout = layout{structs(aclFields...)}
)

func handleCreateACLs(ctx context.Context, c *call, req *kmsg.CreateACLsRequest, resp *kmsg.CreateACLsResponse) {
	var create controller.CreateACLs
	for _, a := range req.Creations {
		create = append(create, metadata.ACL{
			Kind: a.ResourceType, Name: a.ResourceName, Pattern: a.ResourcePatternType,
			Principal: a.Principal, Host: a.Host, Operation: a.Operation, Permission: a.PermissionType,
		})
	}
	c.refuseWithoutAuthorizer()
	created := 0
	for _, err := range decide(ctx, c, create, len(create), itself) {
		var out kmsg.CreateACLsResponseResult
		if out.ErrorCode, out.ErrorMessage = c.explain(err); err == nil {
			created++
		}
		resp.Results = append(resp.Results, out)
	}
	if created > 0 {
		c.Logger.Info("created ACLs", "count", created)
	}
}

func (c *call) refuseWithoutAuthorizer() {
	if c.refusal == nil && c.Authorizer == nil {
		c.refusal = kafkaerr.New(kerr.SecurityDisabled, "node %d has no authorizer: set authorizer.class.name on every node", c.nodeID)
	}
}
