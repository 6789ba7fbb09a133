package api_test

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/metadata"
	tn "github.com/klamm-io/klamm/internal/sim/testnode"
)

// openByDefault has an authorizer refuse only where an ACL applies.
var openByDefault = []string{"authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer", "allow.everyone.if.no.acl.found=true"}

// aclFor allows something to the anonymous callers on one host.
func aclFor(host string, op kmsg.ACLOperation, kind kmsg.ACLResourceType, name string) metadata.ACL {
	return metadata.ACL{
		Kind: kind, Name: name, Pattern: kmsg.ACLResourcePatternTypeLiteral,
		Principal: "User:ANONYMOUS", Host: host, Operation: op, Permission: kmsg.ACLPermissionTypeAllow,
	}
}

func aclCreation(acls ...metadata.ACL) *kmsg.CreateACLsRequest {
	req := &kmsg.CreateACLsRequest{Version: 3}
	for _, a := range acls {
		req.Creations = append(req.Creations, kmsg.CreateACLsRequestCreation{
			ResourceType: a.Kind, ResourceName: a.Name, ResourcePatternType: a.Pattern,
			Principal: a.Principal, Host: a.Host, Operation: a.Operation, PermissionType: a.Permission,
		})
	}
	return req
}

func mustCreateACLs(n *tn.Node, acls ...metadata.ACL) {
	n.TB.Helper()
	for _, result := range tn.Do[*kmsg.CreateACLsResponse](n.Client(), aclCreation(acls...)).Results {
		tn.Code(n.TB, "creating an ACL", result.ErrorCode, nil)
	}
}

func aclSearch(pattern kmsg.ACLResourcePatternType, name *string) *kmsg.DescribeACLsRequest {
	return &kmsg.DescribeACLsRequest{
		Version: 3, ResourceType: kmsg.ACLResourceTypeAny, ResourceName: name, ResourcePatternType: pattern,
		Operation: kmsg.ACLOperationAny, PermissionType: kmsg.ACLPermissionTypeAny,
	}
}

func aclDeletion(pattern kmsg.ACLResourcePatternType, name *string) *kmsg.DeleteACLsRequest {
	return &kmsg.DeleteACLsRequest{Version: 3, Filters: []kmsg.DeleteACLsRequestFilter{{
		ResourceType: kmsg.ACLResourceTypeAny, ResourceName: name, ResourcePatternType: pattern,
		Operation: kmsg.ACLOperationAny, PermissionType: kmsg.ACLPermissionTypeAny,
	}}}
}

func aclSamples() []sample {
	readsU := aclFor("*", kmsg.ACLOperationRead, kmsg.ACLResourceTypeTopic, "u")
	all := []sample{
		sampleOf(aclCreation(aclFor("*", kmsg.ACLOperationWrite, kmsg.ACLResourceTypeTopic, "u")), func(t *testing.T, r *kmsg.CreateACLsResponse) {
			tn.Equal(t, "results", r.Results, []kmsg.CreateACLsResponseResult{{}})
		}),
		sampleOf(aclSearch(kmsg.ACLResourcePatternTypeLiteral, new("u")), func(t *testing.T, r *kmsg.DescribeACLsResponse) {
			tn.Equal(t, "resources", r.Resources, []kmsg.DescribeACLsResponseResource{{
				ResourceType: readsU.Kind, ResourceName: "u", ResourcePatternType: readsU.Pattern,
				ACLs: []kmsg.DescribeACLsResponseResourceACL{{Principal: readsU.Principal, Host: "*", Operation: readsU.Operation, PermissionType: readsU.Permission}},
			}})
		}),
		sampleOf(aclDeletion(kmsg.ACLResourcePatternTypeLiteral, new("u")), func(t *testing.T, r *kmsg.DeleteACLsResponse) {
			tn.Equal(t, "deleted", r.Results[0].MatchingACLs, []kmsg.DeleteACLsResponseResultMatchingACL{{
				ResourceType: readsU.Kind, ResourceName: "u", ResourcePatternType: readsU.Pattern,
				Principal: readsU.Principal, Host: "*", Operation: readsU.Operation, PermissionType: readsU.Permission,
			}})
		}),
	}
	for i := range all {
		all[i].prepare = func(n *tn.Node) {
			n.Configure(openByDefault...)
			n.Restart()
			mustCreateACLs(n, readsU)
		}
	}
	return all
}
