package api

import (
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/kafkaerr"
	"github.com/klamm-io/klamm/internal/metadata"
)

func handleDescribeACLs(_ context.Context, c *call, req *kmsg.DescribeACLsRequest, resp *kmsg.DescribeACLsResponse) {
	found, err := c.findACLs(&metadata.ACLFilter{
		Kind: req.ResourceType, Name: req.ResourceName, Pattern: req.ResourcePatternType,
		Principal: req.Principal, Host: req.Host, Operation: req.Operation, Permission: req.PermissionType,
	})
	resp.ErrorCode, resp.ErrorMessage = c.explain(err)
	for i, a := range found {
		if i == 0 || a.Kind != found[i-1].Kind || a.Name != found[i-1].Name || a.Pattern != found[i-1].Pattern {
			resp.Resources = append(resp.Resources, kmsg.DescribeACLsResponseResource{ResourceType: a.Kind, ResourceName: a.Name, ResourcePatternType: a.Pattern})
		}
		out := &resp.Resources[len(resp.Resources)-1]
		out.ACLs = append(out.ACLs, kmsg.DescribeACLsResponseResourceACL{Principal: a.Principal, Host: a.Host, Operation: a.Operation, PermissionType: a.Permission})
	}
}

// findACLs looks at the image that the authorizer goes by.
func (c *call) findACLs(filter *metadata.ACLFilter) (found []metadata.ACL, err error) {
	c.refusal = c.needCluster(kmsg.ACLOperationDescribe)
	if c.refuseWithoutAuthorizer(); c.refusal != nil {
		return nil, c.refusal
	}
	if err := filter.Check(); err != nil {
		return nil, kafkaerr.New(kerr.InvalidRequest, "%w", err)
	}
	for a := range c.Feed.Image().ACLs.All() {
		if filter.Selects(a) {
			found = append(found, a)
		}
	}
	slices.SortFunc(found, metadata.ACL.Compare)
	return found, nil
}
