package api_test

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"unicode"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/metadata"
	tn "github.com/klamm-io/klamm/internal/sim/testnode"
)

// Nobody logs in here, so ACLs tell callers apart by host. The test's own client, at tn.ClientIP, may do everything.
const strangerIP = "10.0.1.1"

// right is one operation on one resource.
type right struct {
	op   kmsg.ACLOperation
	kind kmsg.ACLResourceType
	name string
}

func onTopic(op kmsg.ACLOperation, name string) right {
	return right{op, kmsg.ACLResourceTypeTopic, name}
}
func onGroup(op kmsg.ACLOperation) right { return right{op, kmsg.ACLResourceTypeGroup, "g"} }
func onTransaction(op kmsg.ACLOperation) right {
	return right{op, kmsg.ACLResourceTypeTransactionalId, "x"}
}
func onCluster(op kmsg.ACLOperation) right {
	return right{op, kmsg.ACLResourceTypeCluster, metadata.ClusterResource}
}

// runGuarded runs a test against a furnished node on which every resource has an ACL.
func runGuarded(t *testing.T, test func(t *testing.T, n *tn.Node, id [16]byte)) {
	t.Helper()
	tn.Run(t, func(t *testing.T, n *tn.Node) {
		all := []right{onCluster(kmsg.ACLOperationAll)}
		for _, kind := range []kmsg.ACLResourceType{kmsg.ACLResourceTypeTopic, kmsg.ACLResourceTypeGroup, kmsg.ACLResourceTypeTransactionalId} {
			all = append(all, right{kmsg.ACLOperationAll, kind, "*"})
		}
		setRights(n, kmsg.ACLPermissionTypeAllow, all, tn.ClientIP, tn.NodeIP)
		test(t, n, furnish(n))
	}, slices.Concat(quickGroups, []string{
		"authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer", "allow.everyone.if.no.acl.found=true",
	})...)
}

func allowHost(n *tn.Node, ip string, rights ...right) {
	n.TB.Helper()
	setRights(n, kmsg.ACLPermissionTypeAllow, rights, ip)
}

func setRights(n *tn.Node, permission kmsg.ACLPermissionType, rights []right, hosts ...string) {
	n.TB.Helper()
	req := &kmsg.CreateACLsRequest{Version: 3}
	for _, host := range hosts {
		for _, r := range rights {
			req.Creations = append(req.Creations, kmsg.CreateACLsRequestCreation{
				ResourceType: r.kind, ResourceName: r.name, ResourcePatternType: kmsg.ACLResourcePatternTypeLiteral,
				Principal: "User:ANONYMOUS", Host: host, Operation: r.op, PermissionType: permission,
			})
		}
	}
	for _, result := range tn.Do[*kmsg.CreateACLsResponse](n.Client(), req).Results {
		tn.Code(n.TB, "creating an ACL", result.ErrorCode, nil)
	}
}

// contents is what a message holds, wherever in it.
type contents struct {
	// faults are the error codes that are not zero.
	faults []int16
	// words has each word of each text, and each id.
	words map[string]bool
	// items counts the elements of lists, by the name of their field.
	items map[string]int
}

func contentsOf(message any) contents {
	c := contents{words: map[string]bool{}, items: map[string]int{}}
	c.add("", reflect.ValueOf(message))
	return c
}

func (c *contents) add(field string, v reflect.Value) {
	switch v.Kind() {
	case reflect.Pointer:
		c.add(field, v.Elem())
	case reflect.Struct:
		for i := range v.NumField() {
			c.add(v.Type().Field(i).Name, v.Field(i))
		}
	case reflect.Array:
		c.words[fmt.Sprint(v)] = true
	case reflect.Slice:
		if c.items[field] += v.Len(); v.Type().Elem().Kind() == reflect.Uint8 {
			c.addText(string(v.Bytes()))
			return
		}
		for i := range v.Len() {
			c.add(field, v.Index(i))
		}
	case reflect.String:
		c.addText(v.String())
	case reflect.Int16:
		if (strings.HasSuffix(field, "ErrorCode") || field == "code") && v.Int() != 0 {
			c.faults = append(c.faults, int16(v.Int()))
		}
	default:
	}
}

func (c *contents) addText(text string) {
	for word := range strings.FieldsFuncSeq(text, func(r rune) bool { return !unicode.In(r, unicode.Letter, unicode.Digit) && r != '-' && r != '_' }) {
		c.words[word] = true
	}
}

func isDenial(code int16) bool {
	return strings.HasSuffix(kerr.TypedErrorForCode(code).Message, "_AUTHORIZATION_FAILED")
}

// deniedOnly reports whether there is a denial, and no error that might say more.
func (c *contents) deniedOnly() bool {
	return len(c.faults) > 0 && !slices.ContainsFunc(c.faults, func(code int16) bool { return !isDenial(code) })
}

// stateOf changes with the metadata and with any log, and so with any group or transaction.
func stateOf(n *tn.Node) string {
	synctest.Wait()
	state := fmt.Sprintln("metadata", n.Image().Version)
	for p := range n.Replicas().Partitions() {
		state += fmt.Sprintln(p.ID(), p.Status())
	}
	return state
}
