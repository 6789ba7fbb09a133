package metadata

import (
	"fmt"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// ACLFilter selects ACLs. A field that is nil or ANY selects them all.
type ACLFilter struct {
	Name, Principal, Host *string
	Kind                  kmsg.ACLResourceType
	// Pattern may be MATCH, for the ACLs that apply to the resource with that Name.
	Pattern    kmsg.ACLResourcePatternType
	Operation  kmsg.ACLOperation
	Permission kmsg.ACLPermissionType
}

// Check returns why the filter has no meaning, or nil.
func (f *ACLFilter) Check() error {
	switch {
	case f.Kind < kmsg.ACLResourceTypeAny || f.Kind > kmsg.ACLResourceTypeUser:
		return fmt.Errorf("there is no resource type %d", f.Kind)
	case f.Pattern < kmsg.ACLResourcePatternTypeAny || f.Pattern > kmsg.ACLResourcePatternTypePrefixed:
		return fmt.Errorf("there is no pattern type %d", f.Pattern)
	case f.Operation < kmsg.ACLOperationAny || f.Operation > lastOperation:
		return fmt.Errorf("there is no operation %d", f.Operation)
	case f.Permission < kmsg.ACLPermissionTypeAny || f.Permission > kmsg.ACLPermissionTypeAllow:
		return fmt.Errorf("there is no permission type %d", f.Permission)
	}
	return nil
}

// Exact returns the only ACL that the filter can select, if it leaves nothing open.
func (f *ACLFilter) Exact() (ACL, bool) {
	if f.Name == nil || f.Principal == nil || f.Host == nil {
		return ACL{}, false
	}
	a := ACL{Kind: f.Kind, Name: *f.Name, Pattern: f.Pattern, Principal: *f.Principal, Host: *f.Host, Operation: f.Operation, Permission: f.Permission}
	return a, a.Check() == nil
}

// Selects reports whether an ACL passes the filter. Only a name can match by wildcard.
func (f *ACLFilter) Selects(a ACL) bool {
	return (f.Kind == kmsg.ACLResourceTypeAny || f.Kind == a.Kind) &&
		(f.Operation == kmsg.ACLOperationAny || f.Operation == a.Operation) &&
		(f.Permission == kmsg.ACLPermissionTypeAny || f.Permission == a.Permission) &&
		(f.Principal == nil || *f.Principal == a.Principal) && (f.Host == nil || *f.Host == a.Host) && f.selectsPattern(a)
}

func (f *ACLFilter) selectsPattern(a ACL) bool {
	if f.Pattern != kmsg.ACLResourcePatternTypeMatch {
		return (f.Pattern == kmsg.ACLResourcePatternTypeAny || f.Pattern == a.Pattern) && (f.Name == nil || *f.Name == a.Name)
	}
	key, isPrefix := a.nameKey()
	return f.Name == nil || *f.Name == key || isPrefix && strings.HasPrefix(*f.Name, key)
}
