// Package acl decides what a caller may do, as Kafka's StandardAuthorizer does.
//
// # Contract
//
// A super user may do everything. For anyone else, an ACL that denies beats any
// that allows, and what none allows is refused, unless no ACL at all applies to
// the resource and the settings open such resources to everyone. Until Loaded is
// called the metadata may lack a denial, so only super users may do anything.
//
// Each answer comes from the latest image, takes no lock and allocates nothing.
// Its cost follows the length of the names asked about, and not the number of ACLs.
// An Authorizer is safe for concurrent use, and a nil one allows everything.
package acl

import (
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/auth"
	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/metadata"
)

// everyone is the principal of an ACL that is about all callers.
const everyone = "User:" + metadata.Wildcard

// Authorizer answers from a node's metadata.
type Authorizer struct {
	feed          *metadata.Feed
	superUsers    map[auth.Principal]bool
	openByDefault bool
	loaded        atomic.Bool
}

// New returns nil if the settings ask for no authorizer.
func New(settings config.Access, feed *metadata.Feed) *Authorizer {
	if !settings.Enabled {
		return nil
	}
	a := &Authorizer{feed: feed, superUsers: map[auth.Principal]bool{}, openByDefault: settings.AllowIfNoACL}
	for _, name := range settings.SuperUsers {
		a.superUsers[auth.Principal(name)] = true
	}
	return a
}

// Loaded says that the feed has caught up with the quorum.
func (a *Authorizer) Loaded() {
	if a != nil {
		a.loaded.Store(true)
	}
}

// Knows reports whether the answers about a caller rest on all that they should, so that a refusal is final.
func (a *Authorizer) Knows(who *auth.Identity) bool {
	return a == nil || a.loaded.Load() || a.superUsers[who.Principal]
}

// Allows reports whether a caller may do something to a resource.
func (a *Authorizer) Allows(who *auth.Identity, op kmsg.ACLOperation, kind kmsg.ACLResourceType, name string) bool {
	return a == nil || a.permitted(who, kind, name)&only(op) != 0
}

// Operations returns those that apply to a resource and that a caller may do.
func (a *Authorizer) Operations(who *auth.Identity, kind kmsg.ACLResourceType, name string) metadata.Operations {
	if a == nil {
		return applicable(kind)
	}
	return a.permitted(who, kind, name) & applicable(kind)
}

func (a *Authorizer) permitted(who *auth.Identity, kind kmsg.ACLResourceType, name string) metadata.Operations {
	if a.superUsers[who.Principal] {
		return everything
	}
	if !a.loaded.Load() {
		return 0
	}
	acls := &a.feed.Image().ACLs
	grant := rulesOf(acls, who, kind).on(name, false)
	if grant == (metadata.Grant{}) && a.openByDefault && !acls.Guards(kind, name) {
		return everything
	}
	return implied(grant.Allowed) &^ expanded(grant.Denied)
}

// AllowsAny reports whether a caller may do something to some resource of a kind,
// which need not exist. As in Kafka, no operation implies another here. Unlike
// the other questions, it may look at each of the caller's ACLs of the kind.
func (a *Authorizer) AllowsAny(who *auth.Identity, op kmsg.ACLOperation, kind kmsg.ACLResourceType) bool {
	if a == nil || a.superUsers[who.Principal] {
		return true
	}
	if !a.loaded.Load() {
		return false
	}
	acls := &a.feed.Image().ACLs
	// Only the wildcard applies to the empty name, and nothing else can guard every name.
	if a.openByDefault && !acls.Guards(kind, "") {
		return true
	}
	rules, wanted := rulesOf(acls, who, kind), only(op)|all
	for _, r := range rules {
		for name, isPrefix := range r.Allowing(wanted) {
			if rules.on(name, isPrefix).Denied&wanted == 0 {
				return true
			}
		}
	}
	return false
}

// callerRules is all the ACLs about one caller and one kind of resource.
type callerRules [4]metadata.Rules

func rulesOf(acls *metadata.ACLs, who *auth.Identity, kind kmsg.ACLResourceType) (r callerRules) {
	r[0], r[1] = acls.Rules(string(who.Principal), who.Addr, kind)
	r[2], r[3] = acls.Rules(everyone, who.Addr, kind)
	return r
}

func (rules callerRules) on(name string, isPrefix bool) (sum metadata.Grant) {
	for _, r := range rules {
		sum = sum.With(r.On(name, isPrefix))
	}
	return sum
}
