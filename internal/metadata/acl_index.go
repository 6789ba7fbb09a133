package metadata

import (
	"iter"
	"net/netip"
	"slices"
	"unsafe"

	iradix "github.com/hashicorp/go-immutable-radix/v2"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Operations is a set, in which operation n is bit n.
type Operations uint32

// Grant sums up some ACLs as they are written: ALL is one more operation, and none implies another.
type Grant struct{ Allowed, Denied Operations }

// With returns the sum of two grants.
func (g Grant) With(other Grant) Grant {
	return Grant{g.Allowed | other.Allowed, g.Denied | other.Denied}
}

// ACLs is an immutable set, arranged so that a question about one caller and one
// resource meets no ACL about others. The zero value is empty.
type ACLs struct {
	// grants is keyed by principal, then by scopeKey, then by nameKey.
	grants *iradix.Tree[*iradix.Tree[*iradix.Tree[*aclNode]]]
	// guarded counts the ACLs of all callers, by kind and then by nameKey.
	guarded [kmsg.ACLResourceTypeUser + 1]*iradix.Tree[aclCount]
	count   int
}

// aclNode holds the ACLs that differ only in pattern type, operation, permission and the spelling of their host.
type aclNode struct {
	// exact applies to the node's own name, and below to each name that starts with it.
	exact, below Grant
	sorted       []ACL
}

type aclCount struct{ exact, below int }

// nameKey files the wildcard as what it is: the prefix of every name.
func (a ACL) nameKey() (key string, isPrefix bool) {
	if a.Pattern == kmsg.ACLResourcePatternTypeLiteral && a.Name == Wildcard {
		return "", true
	}
	return a.Name, a.Pattern == kmsg.ACLResourcePatternTypePrefixed
}

// A scope key is a kind of resource, one of these, and what that calls for.
const (
	everyHost byte = iota
	// oneAddress has 16 bytes, so that every spelling of an address is the same.
	oneAddress
	// noAddress has the text of a host from which no client can come.
	noAddress
)

func addressKey(kind kmsg.ACLResourceType, addr netip.Addr) (key [18]byte) {
	key[0], key[1] = byte(kind), oneAddress
	*(*[16]byte)(key[2:]) = addr.As16()
	return key
}

func (a ACL) scopeKey() []byte {
	if a.Host == Wildcard {
		return []byte{byte(a.Kind), everyHost}
	}
	if addr, err := netip.ParseAddr(a.Host); err == nil {
		key := addressKey(a.Kind, addr)
		return key[:]
	}
	return append([]byte{byte(a.Kind), noAddress}, a.Host...)
}

// searchKey is for a search, which neither changes nor keeps it. The compiler
// cannot tell that, and would copy each name of over 32 bytes to the heap.
func searchKey(s string) []byte { return unsafe.Slice(unsafe.StringData(s), len(s)) }

// lookUp and withValue take nil for an empty tree.
func lookUp[V any](tree *iradix.Tree[V], key []byte) (value V) {
	if tree != nil {
		value, _ = tree.Get(key)
	}
	return value
}

// withValue removes the key if its value is zero.
func withValue[V comparable](tree *iradix.Tree[V], key []byte, value V) *iradix.Tree[V] {
	if tree == nil {
		tree = iradix.New[V]()
	}
	if value != *new(V) {
		tree, _, _ = tree.Insert(key, value)
	} else if tree, _, _ = tree.Delete(key); tree.Len() == 0 {
		return nil
	}
	return tree
}

func valuesOf[V any](tree *iradix.Tree[V]) iter.Seq[V] {
	return func(yield func(V) bool) {
		if tree != nil {
			tree.Root().Walk(func(_ []byte, value V) (stop bool) { return !yield(value) })
		}
	}
}

func (n *aclNode) find(a ACL) (acls []ACL, at int, found bool) {
	if n != nil {
		acls = n.sorted
	}
	at, found = slices.BinarySearchFunc(acls, a, ACL.Compare)
	return acls, at, found
}

func newACLNode(sorted []ACL) *aclNode {
	if len(sorted) == 0 {
		return nil
	}
	n := &aclNode{sorted: sorted}
	for _, a := range sorted {
		grant := &n.exact
		if _, isPrefix := a.nameKey(); isPrefix {
			grant = &n.below
		}
		if a.Permission == kmsg.ACLPermissionTypeAllow {
			grant.Allowed |= 1 << a.Operation
		} else {
			grant.Denied |= 1 << a.Operation
		}
	}
	return n
}

// set changes only s itself, and nothing that a copy of it shares.
func (s *ACLs) set(a ACL, present bool) {
	key, isPrefix := a.nameKey()
	principal, scope, name := []byte(a.Principal), a.scopeKey(), []byte(key)
	scopes := lookUp(s.grants, principal)
	names := lookUp(scopes, scope)
	acls, at, found := lookUp(names, name).find(a)
	if found == present {
		return
	}
	step := 1
	if present {
		acls = slices.Concat(acls[:at], []ACL{a}, acls[at:])
	} else {
		acls, step = slices.Concat(acls[:at], acls[at+1:]), -1
	}
	s.grants = withValue(s.grants, principal, withValue(scopes, scope, withValue(names, name, newACLNode(acls))))
	count := lookUp(s.guarded[a.Kind], name)
	if isPrefix {
		count.below += step
	} else {
		count.exact += step
	}
	s.guarded[a.Kind] = withValue(s.guarded[a.Kind], name, count)
	s.count += step
}

// Len returns the number of ACLs.
func (s *ACLs) Len() int { return s.count }

// Has reports whether the set holds an ACL.
func (s *ACLs) Has(a ACL) bool {
	name, _ := a.nameKey()
	_, _, found := lookUp(lookUp(lookUp(s.grants, []byte(a.Principal)), a.scopeKey()), []byte(name)).find(a)
	return found
}

// All yields the ACLs in an order that depends only on what they are.
func (s *ACLs) All() iter.Seq[ACL] {
	return func(yield func(ACL) bool) {
		for scopes := range valuesOf(s.grants) {
			for names := range valuesOf(scopes) {
				for n := range valuesOf(names) {
					if slices.ContainsFunc(n.sorted, func(a ACL) bool { return !yield(a) }) {
						return
					}
				}
			}
		}
	}
}

// Guards reports whether any ACL, whomever it is about, applies to a resource.
func (s *ACLs) Guards(kind kmsg.ACLResourceType, name string) (found bool) {
	if kind < 0 || int(kind) >= len(s.guarded) || s.guarded[kind] == nil {
		return false
	}
	s.guarded[kind].Root().WalkPath(searchKey(name), func(key []byte, count aclCount) (stop bool) {
		found = count.below > 0 || len(key) == len(name)
		return found
	})
	return found
}

// Rules is the ACLs of one principal, host and kind of resource. The zero value is empty.
type Rules struct{ names *iradix.Tree[*aclNode] }

// Rules returns the ACLs that name exactly this principal: those for every host, and those for its address.
func (s *ACLs) Rules(principal string, addr netip.Addr, kind kmsg.ACLResourceType) (anywhere, there Rules) {
	scopes := lookUp(s.grants, searchKey(principal))
	if scopes == nil {
		return anywhere, there
	}
	if anywhere.names = lookUp(scopes, []byte{byte(kind), everyHost}); addr.IsValid() {
		key := addressKey(kind, addr)
		there.names = lookUp(scopes, key[:])
	}
	return anywhere, there
}

// On sums the rules that apply to a name or, if isPrefix, to every name that starts with it.
func (r Rules) On(name string, isPrefix bool) (sum Grant) {
	if r.names == nil {
		return sum
	}
	r.names.Root().WalkPath(searchKey(name), func(key []byte, n *aclNode) (stop bool) {
		if sum = sum.With(n.below); len(key) == len(name) && !isPrefix {
			sum = sum.With(n.exact)
		}
		return false
	})
	return sum
}

// Allowing yields each name for which one of some operations is allowed, and whether that is as a prefix.
func (r Rules) Allowing(operations Operations) iter.Seq2[string, bool] {
	return func(yield func(string, bool) bool) {
		for n := range valuesOf(r.names) {
			name, _ := n.sorted[0].nameKey()
			if n.exact.Allowed&operations != 0 && !yield(name, false) || n.below.Allowed&operations != 0 && !yield(name, true) {
				return
			}
		}
	}
}
