package controller

import (
	"errors"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/metadata"
)

func numberedACLs(count int) (acls CreateACLs) {
	for i := range count {
		acls = append(acls, metadata.ACL{
			Kind: kmsg.ACLResourceTypeTopic, Name: strconv.Itoa(i), Pattern: kmsg.ACLResourcePatternTypeLiteral,
			Principal: "User:a", Host: "*", Operation: kmsg.ACLOperationRead, Permission: kmsg.ACLPermissionTypeAllow,
		})
	}
	return acls
}

func stateWithACLs(t *testing.T, count int) State {
	t.Helper()
	records := []*metadata.Record{metadata.LevelRecord(metadata.LevelSecured)}
	for _, a := range numberedACLs(count) {
		records = append(records, metadata.ACLRecord(a))
	}
	change, err := metadata.Empty().Apply(1, records)
	if err != nil {
		t.Fatal(err)
	}
	return State{Image: change.Image}
}

func TestACLsNeedTheirLevel(t *testing.T) {
	records, errs := numberedACLs(1).Decide(State{Image: metadata.Empty()})
	if len(records) > 0 || !errors.Is(errs[0], kerr.UnsupportedVersion) || !strings.Contains(errs[0].Error(), "klamm cluster upgrade") {
		t.Errorf("%d records, and %v", len(records), errs[0])
	}
}

func TestPastALimitNoACLChanges(t *testing.T) {
	if records, errs := numberedACLs(maxACLChanges + 1).Decide(stateWithACLs(t, 0)); len(records) > 0 || !errors.Is(errs[0], kerr.PolicyViolation) {
		t.Errorf("too many to add: %d records, and %v", len(records), errs[0])
	}
	s := stateWithACLs(t, maxACLChanges+1)
	every := metadata.ACLFilter{Kind: kmsg.ACLResourceTypeAny, Pattern: kmsg.ACLResourcePatternTypeAny, Operation: kmsg.ACLOperationAny, Permission: kmsg.ACLPermissionTypeAny}
	open := every
	open.Name = new("7")
	exact := metadata.ACLFilter{
		Kind: kmsg.ACLResourceTypeTopic, Name: new("7"), Pattern: kmsg.ACLResourcePatternTypeLiteral,
		Principal: new("User:a"), Host: new("*"), Operation: kmsg.ACLOperationRead, Permission: kmsg.ACLPermissionTypeAllow,
	}
	const many = maxACLComparisons / maxACLChanges
	for what, filters := range map[string]DeleteACLs{"too many ACLs": {exact, every}, "too many filters": slices.Repeat(DeleteACLs{open}, many)} {
		if records, results := filters.Decide(s); len(records) > 0 || !errors.Is(results[0].Err, kerr.InvalidRequest) {
			t.Errorf("%s: %d records, and %v", what, len(records), results[0].Err)
		}
	}
	if records, results := slices.Repeat(DeleteACLs{exact}, many).Decide(s); len(records) != 1 || len(results[many-1].ACLs) != 1 {
		t.Errorf("exact filters: %d records, and %v", len(records), results[many-1])
	}
}
