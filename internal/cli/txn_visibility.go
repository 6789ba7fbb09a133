package cli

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
func (c *cluster) checkSeesEveryTxn(ctx context.Context) error {
	if !c.supports(ctx, kmsg.DescribeACLs) {
		return nil
	}
	rules, err := c.acls(ctx, everyACL(kmsg.ACLResourceTypeTransactionalId))
	if errors.Is(err, kerr.SecurityDisabled) {
		return nil
	}
	if err != nil {
		return fmt.Errorf("ACLs may hide some transactional ids: %w", err)
	}
	unique := "klamm-" + rand.Text()
	samples := map[string]bool{unique: true}
	for _, r := range rules {
		if r.Pattern == kmsg.ACLResourcePatternTypePrefixed {
			r.Name += unique
		}
		samples[r.Name] = true
	}
	for _, found := range c.admin.FindTxnCoordinators(ctx, slices.Collect(maps.Keys(samples))...) {
		switch {
		case errors.Is(found.Err, kerr.TransactionalIDAuthorizationFailed):
			return refusal{kerr.TransactionalIDAuthorizationFailed, "ACLs hide some transactional ids from you; this needs DESCRIBE on all of them"}
		case found.Err != nil && !errors.Is(found.Err, kerr.CoordinatorNotAvailable): // That comes only after the check.
			return c.explain(found.Err)
		}
	}
	return nil
}
