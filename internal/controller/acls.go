package controller

import (
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/kafkaerr"
	"github.com/klamm-io/klamm/internal/metadata"
)

// Limits on ACLs, which every node holds in memory.
const (
	maxACLs = 100_000
	// maxACLBytes bounds the name, principal and host of one ACL together.
	maxACLBytes = 1024
	// maxACLChanges bounds one request, whose records are one entry of the log.
	maxACLChanges = 10_000
	// maxACLComparisons bounds how long the filters of one request hold up other decisions.
	maxACLComparisons = 20_000_000
)

// CreateACLs adds ACLs. One that exists already is no error.
type CreateACLs []metadata.ACL

// Decide implements Decision. Past a limit it adds none, since an ACL that
// allows may be safe only beside one that denies.
func (r CreateACLs) Decide(s State) ([]*metadata.Record, []error) {
	var records []*metadata.Record
	results, added := make([]error, len(r)), map[metadata.ACL]bool{}
	for i, a := range r {
		if results[i] = checkACL(s.Image, a); results[i] == nil && !added[a] && !s.Image.ACLs.Has(a) {
			added[a], records = true, append(records, metadata.ACLRecord(a))
		}
		if len(records) > maxACLChanges {
			return nil, slices.Repeat([]error{kafkaerr.New(kerr.PolicyViolation, "one request adds at most %d ACLs", maxACLChanges)}, len(r))
		}
	}
	if len(records) > 0 && s.Image.ACLs.Len()+len(records) > maxACLs {
		return nil, slices.Repeat([]error{kafkaerr.New(kerr.PolicyViolation, "a cluster holds at most %d ACLs, and has %d", maxACLs, s.Image.ACLs.Len())}, len(r))
	}
	return records, results
}

func checkACL(image *metadata.Image, a metadata.ACL) error {
	switch err, size := a.Check(), len(a.Name)+len(a.Principal)+len(a.Host); {
	case err != nil:
		return kafkaerr.New(kerr.InvalidRequest, "%w", err)
	case a.Kind == kmsg.ACLResourceTypeCluster && a.Name != metadata.ClusterResource:
		return kafkaerr.New(kerr.InvalidRequest, "in an ACL the cluster is named %s, not %q", metadata.ClusterResource, a.Name)
	case !strings.Contains(a.Principal, ":"):
		return kafkaerr.New(kerr.InvalidRequest, "%q is not a principal, which is a type, a colon and a name, such as User:alice", a.Principal)
	case size > maxACLBytes:
		return kafkaerr.New(kerr.InvalidRequest, "the name, principal and host of the ACL have %d bytes, and the limit is %d", size, maxACLBytes)
	}
	return needSecured(image, "an ACL")
}

// DeleteACLs removes the ACLs that any of its filters selects.
type DeleteACLs []metadata.ACLFilter

// DeletedACLs is what one filter selected, or an error.
type DeletedACLs struct {
	ACLs []metadata.ACL
	Err  error
}

// Decide implements Decision. Past a limit it removes none.
func (r DeleteACLs) Decide(s State) ([]*metadata.Record, []DeletedACLs) {
	var records []*metadata.Record
	results, removed := make([]DeletedACLs, len(r)), map[metadata.ACL]bool{}
	search := aclSearch{acls: &s.Image.ACLs}
	for i := range r {
		if err := r[i].Check(); err != nil {
			results[i].Err = kafkaerr.New(kerr.InvalidRequest, "%w", err)
			continue
		}
		results[i].ACLs = search.find(&r[i])
		if err := search.overrun(); err != nil {
			return nil, slices.Repeat([]DeletedACLs{{Err: err}}, len(r))
		}
		for _, a := range results[i].ACLs {
			if !removed[a] {
				removed[a], records = true, append(records, metadata.RemovedACLRecord(a))
			}
		}
	}
	return records, results
}

// aclSearch applies the filters of one request.
type aclSearch struct {
	acls *metadata.ACLs
	// listed is made for the first filter that must look at every ACL.
	listed          []metadata.ACL
	compared, found int
}

func (s *aclSearch) find(f *metadata.ACLFilter) (found []metadata.ACL) {
	if only, exact := f.Exact(); !exact {
		if s.listed == nil {
			s.listed = slices.Collect(s.acls.All())
		}
		for _, a := range s.listed {
			if f.Selects(a) {
				found = append(found, a)
			}
		}
		s.compared += len(s.listed)
	} else if s.acls.Has(only) {
		found = append(found, only)
	}
	s.found += len(found)
	return found
}

func (s *aclSearch) overrun() error {
	switch {
	case s.found > maxACLChanges:
		return kafkaerr.New(kerr.InvalidRequest, "the filters of one request select at most %d ACLs", maxACLChanges)
	case s.compared > maxACLComparisons:
		return kafkaerr.New(kerr.InvalidRequest, "with %d ACLs, one request has at most %d filters that leave a field open", len(s.listed), maxACLComparisons/len(s.listed))
	}
	return nil
}
