package api_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/metadata"
	tn "github.com/klamm-io/klamm/internal/sim/testnode"
)

func describedACLs(c *tn.Conn, req *kmsg.DescribeACLsRequest) string {
	var found []string
	for _, r := range tn.Do[*kmsg.DescribeACLsResponse](c, req).Resources {
		found = append(found, fmt.Sprint(r.ResourceName, "/", r.ResourcePatternType, "/", len(r.ACLs)))
	}
	return strings.Join(found, " ")
}

func TestACLCallsNeedAnAuthorizer(t *testing.T) {
	tn.Run(t, func(t *testing.T, n *tn.Node) {
		c, every := n.Client(), kmsg.ACLResourcePatternTypeAny
		create := aclCreation(aclFor("*", kmsg.ACLOperationRead, kmsg.ACLResourceTypeTopic, "t"))
		tn.Code(t, "create", tn.Do[*kmsg.CreateACLsResponse](c, create).Results[0].ErrorCode, kerr.SecurityDisabled)
		tn.Code(t, "describe", tn.Do[*kmsg.DescribeACLsResponse](c, aclSearch(every, nil)).ErrorCode, kerr.SecurityDisabled)
		tn.Code(t, "delete", tn.Do[*kmsg.DeleteACLsResponse](c, aclDeletion(every, nil)).Results[0].ErrorCode, kerr.SecurityDisabled)
	})
}

func TestBadACLsFailAlone(t *testing.T) {
	tn.Run(t, func(t *testing.T, n *tn.Node) {
		good := aclFor("*", kmsg.ACLOperationRead, kmsg.ACLResourceTypeTopic, "t")
		for what, spoil := range map[string]func(*metadata.ACL){
			"any kind":       func(a *metadata.ACL) { a.Kind = kmsg.ACLResourceTypeAny },
			"unknown kind":   func(a *metadata.ACL) { a.Kind = 100 },
			"match":          func(a *metadata.ACL) { a.Pattern = kmsg.ACLResourcePatternTypeMatch },
			"any operation":  func(a *metadata.ACL) { a.Operation = kmsg.ACLOperationAny },
			"bad operation":  func(a *metadata.ACL) { a.Operation = -1 },
			"any permission": func(a *metadata.ACL) { a.Permission = kmsg.ACLPermissionTypeAny },
			"no name":        func(a *metadata.ACL) { a.Name = "" },
			"long name":      func(a *metadata.ACL) { a.Name = strings.Repeat("n", 1024) },
			"other cluster":  func(a *metadata.ACL) { a.Kind = kmsg.ACLResourceTypeCluster },
			"bare principal": func(a *metadata.ACL) { a.Principal = "alice" },
		} {
			bad := good
			spoil(&bad)
			results := tn.Do[*kmsg.CreateACLsResponse](n.Client(), aclCreation(bad, good, good)).Results
			tn.Code(t, what, results[0].ErrorCode, kerr.InvalidRequest)
			tn.Equal(t, "the others", results[1:], []kmsg.CreateACLsResponseResult{{}, {}})
		}
		tn.Code(t, "a bad search", tn.Do[*kmsg.DescribeACLsResponse](n.Client(), aclSearch(9, nil)).ErrorCode, kerr.InvalidRequest)
		tn.Code(t, "a bad deletion", tn.Do[*kmsg.DeleteACLsResponse](n.Client(), aclDeletion(9, nil)).Results[0].ErrorCode, kerr.InvalidRequest)
		tn.Equal(t, "ACLs", n.Image().ACLs.Len(), 1)
	}, openByDefault...)
}

func TestACLFilters(t *testing.T) {
	const every, match, prefixed = kmsg.ACLResourcePatternTypeAny, kmsg.ACLResourcePatternTypeMatch, kmsg.ACLResourcePatternTypePrefixed
	tn.Run(t, func(t *testing.T, n *tn.Node) {
		for _, name := range []string{"*", "a", "ab", "abc"} {
			a := aclFor("*", kmsg.ACLOperationRead, kmsg.ACLResourceTypeTopic, name)
			b := a
			b.Pattern = prefixed
			mustCreateACLs(n, a, b)
		}
		mustCreateACLs(n, aclFor("10.0.0.7", kmsg.ACLOperationWrite, kmsg.ACLResourceTypeTopic, "ab"))
		n.Restart()
		c := n.Client()
		tn.Equal(t, "any", describedACLs(c, aclSearch(every, new("ab"))), "ab/LITERAL/2 ab/PREFIXED/1")
		tn.Equal(t, "prefixed", describedACLs(c, aclSearch(prefixed, new("ab"))), "ab/PREFIXED/1")
		tn.Equal(t, "match", describedACLs(c, aclSearch(match, new("ab"))), "*/LITERAL/1 a/PREFIXED/1 ab/LITERAL/2 ab/PREFIXED/1")
		byHost := aclSearch(match, nil)
		byHost.Host = new("10.0.0.7")
		tn.Equal(t, "by host", describedACLs(c, byHost), "ab/LITERAL/1")
		tn.Equal(t, "deleted", len(tn.Do[*kmsg.DeleteACLsResponse](c, aclDeletion(match, new("ab"))).Results[0].MatchingACLs), 5)
		tn.Equal(t, "left", describedACLs(c, aclSearch(every, nil)), "*/PREFIXED/1 a/LITERAL/1 abc/LITERAL/1 abc/PREFIXED/1")
	}, openByDefault...)
}

func TestABrokerEnforcesAnACLOnceItReportsIt(t *testing.T) {
	tn.RunRoles(t, apart, func(t *testing.T, c *tn.Cluster) {
		broker := c.Node(2)
		broker.Create("t", 1)
		c.Network.SetDelay(c.Node(1).Host(), broker.Host(), time.Millisecond, 50*time.Millisecond)
		describe := func() int16 {
			return tn.Do[*kmsg.DescribeConfigsResponse](broker.Client(), describeConfigs(kmsg.ConfigResourceTypeTopic, "t")).Resources[0].ErrorCode
		}
		for range 10 {
			mustCreateACLs(broker, aclFor("10.9.9.9", kmsg.ACLOperationAll, kmsg.ACLResourceTypeTopic, "t"))
			tn.Code(t, "once guarded", describe(), kerr.TopicAuthorizationFailed)
			tn.Do[*kmsg.DeleteACLsResponse](broker.Client(), aclDeletion(kmsg.ACLResourcePatternTypeAny, nil))
			tn.Code(t, "once open", describe(), nil)
		}
		broker.Stop()
		mustCreateACLs(c.Node(3), aclFor("10.9.9.9", kmsg.ACLOperationAll, kmsg.ACLResourceTypeTopic, "t"))
		c.Start(broker)
		tn.Code(t, "the first request after a restart", describe(), kerr.TopicAuthorizationFailed)
	}, openByDefault...)
}
