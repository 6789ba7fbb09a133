package admin

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// checkSeesEveryTxn fails unless the caller may describe every transactional id.
// Coordinators leave the others out in silence, so their transactions would seem to hang.
//
// Whether an id is allowed depends only on which patterns match it. So it is enough
// to try each literal name, one id under each prefix, and one that only "*" matches.
func (c *Cluster) checkSeesEveryTxn(ctx context.Context) error {
	if c.Lacks(ctx, kmsg.DescribeACLs) {
		return nil
	}
	req := kmsg.NewPtrDescribeACLsRequest()
	req.ResourceType, req.ResourcePatternType = kmsg.ACLResourceTypeTransactionalId, kmsg.ACLResourcePatternTypeAny
	req.Operation, req.PermissionType = kmsg.ACLOperationAny, kmsg.ACLPermissionTypeAny
	resp, err := req.RequestWith(ctx, c.client)
	if err == nil {
		err = kerr.ErrorForCode(resp.ErrorCode)
	}
	switch {
	case errors.Is(err, kerr.SecurityDisabled):
		return nil
	case errors.Is(err, kerr.ClusterAuthorizationFailed):
		return fmt.Errorf("ACLs may hide some transactional ids: cannot list the ACLs: %w", RefusalError{kerr.ClusterAuthorizationFailed, "that needs an ACL which allows DESCRIBE on the cluster"})
	case err != nil:
		return fmt.Errorf("ACLs may hide some transactional ids: cannot list the ACLs: %w", c.Explain(err))
	}
	unique := "klamm-" + rand.Text()
	samples := map[string]bool{unique: true}
	for _, r := range resp.Resources {
		if r.ResourcePatternType == kmsg.ACLResourcePatternTypePrefixed {
			r.ResourceName += unique
		}
		samples[r.ResourceName] = true
	}
	for _, found := range c.admin.FindTxnCoordinators(ctx, slices.Collect(maps.Keys(samples))...) {
		switch {
		case errors.Is(found.Err, kerr.TransactionalIDAuthorizationFailed):
			return RefusalError{kerr.TransactionalIDAuthorizationFailed, "ACLs hide some transactional ids from you; this needs DESCRIBE on all of them"}
		case found.Err != nil && !errors.Is(found.Err, kerr.CoordinatorNotAvailable): // That comes only after the check.
			return c.Explain(found.Err)
		}
	}
	return nil
}
