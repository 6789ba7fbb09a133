package metadata

import (
	"cmp"
	"fmt"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/metadata/metapb"
)

const (
	// Wildcard as a host is every host, and as a literal name every resource of its kind.
	Wildcard = "*"
	// ClusterResource is the name of the only resource of the kind CLUSTER.
	ClusterResource = "kafka-cluster"
)

// ACL is one rule of access. Two that are equal are the same rule.
type ACL struct {
	Name, Principal, Host string
	Kind                  kmsg.ACLResourceType
	Pattern               kmsg.ACLResourcePatternType
	Operation             kmsg.ACLOperation
	Permission            kmsg.ACLPermissionType
}

// Compare orders ACLs by their resource patterns first.
func (a ACL) Compare(b ACL) int {
	return cmp.Or(
		cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Pattern, b.Pattern), cmp.Compare(a.Principal, b.Principal),
		cmp.Compare(a.Host, b.Host), cmp.Compare(a.Operation, b.Operation), cmp.Compare(a.Permission, b.Permission),
	)
}

// Check returns why an image cannot hold the ACL, or nil.
func (a ACL) Check() error {
	switch {
	case a.Kind < kmsg.ACLResourceTypeTopic || a.Kind > kmsg.ACLResourceTypeUser:
		return fmt.Errorf("an ACL cannot have the resource type %s", a.Kind)
	case a.Pattern != kmsg.ACLResourcePatternTypeLiteral && a.Pattern != kmsg.ACLResourcePatternTypePrefixed:
		return fmt.Errorf("an ACL cannot have the pattern type %s", a.Pattern)
	case a.Operation < kmsg.ACLOperationAll || a.Operation > lastOperation:
		return fmt.Errorf("an ACL cannot have the operation %s", a.Operation)
	case a.Permission != kmsg.ACLPermissionTypeAllow && a.Permission != kmsg.ACLPermissionTypeDeny:
		return fmt.Errorf("an ACL cannot have the permission type %s", a.Permission)
	case a.Name == "":
		return fmt.Errorf("an ACL needs the name of a resource, or %s", Wildcard)
	}
	return nil
}

// OperationTwoPhaseCommit is an operation for which kmsg has no name.
const OperationTwoPhaseCommit kmsg.ACLOperation = 15

const lastOperation = OperationTwoPhaseCommit

// ACLRecord adds an ACL, unless the image has it.
func ACLRecord(a ACL) *Record { return &Record{Kind: &metapb.Record_Acl{Acl: a.encode()}} }

// RemovedACLRecord removes an ACL, if the image has it.
func RemovedACLRecord(a ACL) *Record {
	return &Record{Kind: &metapb.Record_RemovedAcl{RemovedAcl: a.encode()}}
}

func (a ACL) encode() *metapb.ACL {
	return &metapb.ACL{
		ResourceType: int32(a.Kind), ResourceName: []byte(a.Name), PatternType: int32(a.Pattern),
		Principal: []byte(a.Principal), Host: []byte(a.Host), Operation: int32(a.Operation), Permission: int32(a.Permission),
	}
}

func (e *editor) acl(r *metapb.ACL, present bool) error {
	a := ACL{
		Kind: kmsg.ACLResourceType(r.GetResourceType()), Name: string(r.GetResourceName()), Pattern: kmsg.ACLResourcePatternType(r.GetPatternType()),
		Principal: string(r.GetPrincipal()), Host: string(r.GetHost()),
		Operation: kmsg.ACLOperation(r.GetOperation()), Permission: kmsg.ACLPermissionType(r.GetPermission()),
	}
	if err := a.Check(); err != nil {
		return fmt.Errorf("%w; perhaps it is from a newer release", err)
	}
	e.Image.ACLs.set(a, present)
	return nil
}
