package metadata

import (
	"encoding/binary"
	"iter"
	"net/netip"
	"slices"
	"strings"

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
	// grants is keyed by the principal's length, the principal, the kind of resource, the host and nameKey.
	grants trie[aclNode]
	// guarded counts the ACLs of all callers, by kind and nameKey.
	guarded trie[aclCount]
	count   int
}

// aclNode holds the ACLs that differ only in pattern type, operation, permission and the spelling of their host.
type aclNode struct {
	// exact applies to the node's own name, and below to each name that starts with it.
	exact, below Grant
	sorted       *[]ACL
}

type aclCount struct{ exact, below int }

// nameKey files the wildcard as what it is: the prefix of every name.
func (a ACL) nameKey() (key string, isPrefix bool) {
	if a.Pattern == kmsg.ACLResourcePatternTypeLiteral && a.Name == Wildcard {
		return "", true
	}
	return a.Name, a.Pattern == kmsg.ACLResourcePatternTypePrefixed
}

// In a key, a host starts with one of these.
const (
	everyHost byte = iota
	// oneAddress has 16 bytes, so that every spelling of an address is the same.
	oneAddress
	// noAddress has the length and text of a host from which no client can come.
	noAddress
)

func appendLength(key []byte, of string) []byte { return binary.AppendUvarint(key, uint64(len(of))) }

func appendAddress(key []byte, addr netip.Addr) []byte {
	raw := addr.As16()
	return append(append(key, oneAddress), raw[:]...)
}

func (a ACL) key() string {
	key := append(append(appendLength(nil, a.Principal), a.Principal...), byte(a.Kind))
	switch addr, err := netip.ParseAddr(a.Host); {
	case a.Host == Wildcard:
		key = append(key, everyHost)
	case err == nil:
		key = appendAddress(key, addr)
	default:
		key = append(appendLength(append(key, noAddress), a.Host), a.Host...)
	}
	name, _ := a.nameKey()
	return string(key) + name
}

func (n aclNode) find(a ACL) (acls []ACL, at int, found bool) {
	if n.sorted != nil {
		acls = *n.sorted
	}
	at, found = slices.BinarySearchFunc(acls, a, ACL.Compare)
	return acls, at, found
}

func newACLNode(sorted []ACL) (n aclNode) {
	for _, a := range sorted {
		grant := &n.exact
		if _, isPrefix := a.nameKey(); isPrefix {
			grant = &n.below
		}
		if n.sorted = &sorted; a.Permission == kmsg.ACLPermissionTypeAllow {
			grant.Allowed |= 1 << a.Operation
		} else {
			grant.Denied |= 1 << a.Operation
		}
	}
	return n
}

// set changes only s itself, and nothing that a copy of it shares.
func (s *ACLs) set(a ACL, present bool) {
	key := a.key()
	acls, at, found := s.grants.root().follow(key).value().find(a)
	if found == present {
		return
	}
	step := 1
	if present {
		acls = slices.Concat(acls[:at], []ACL{a}, acls[at:])
	} else {
		acls, step = slices.Concat(acls[:at], acls[at+1:]), -1
	}
	s.grants = s.grants.with(key, newACLNode(acls))
	name, isPrefix := a.nameKey()
	key = string([]byte{byte(a.Kind)}) + name
	count := s.guarded.root().follow(key).value()
	if isPrefix {
		count.below += step
	} else {
		count.exact += step
	}
	s.guarded = s.guarded.with(key, count)
	s.count += step
}

// Len returns the number of ACLs.
func (s *ACLs) Len() int { return s.count }

// Has reports whether the set holds an ACL.
func (s *ACLs) Has(a ACL) bool {
	_, _, found := s.grants.root().follow(a.key()).value().find(a)
	return found
}

// All yields the ACLs in an order that depends only on what they are.
func (s *ACLs) All() iter.Seq[ACL] {
	return func(yield func(ACL) bool) {
		s.grants.each(func(n aclNode) bool { return !slices.ContainsFunc(*n.sorted, func(a ACL) bool { return !yield(a) }) })
	}
}

// Guards reports whether any ACL, whomever it is about, applies to a resource.
func (s *ACLs) Guards(kind kmsg.ACLResourceType, name string) bool {
	for at := s.guarded.root().follow(string([]byte{byte(kind)})); at.node != nil; at, name = at.step(name) {
		if count := at.value(); count.below > 0 || name == "" {
			return count != aclCount{}
		}
	}
	return false
}

// Rules is the ACLs of one principal, host and kind of resource. The zero value is empty.
type Rules struct{ names cursor[aclNode] }

// Rules returns the ACLs that name exactly this principal: those for every host, and those for its address.
func (s *ACLs) Rules(principal string, addr netip.Addr, kind kmsg.ACLResourceType) (anywhere, there Rules) {
	var part [32]byte
	at := s.grants.root().follow(string(appendLength(part[:0], principal))).follow(principal)
	if at.node == nil {
		return anywhere, there
	}
	at = at.follow(string([]byte{byte(kind)}))
	if anywhere.names = at.follow(string([]byte{everyHost})); addr.IsValid() {
		there.names = at.follow(string(appendAddress(part[:0], addr)))
	}
	return anywhere, there
}

// On sums the rules that apply to a name or, if isPrefix, to every name that starts with it.
func (r Rules) On(name string, isPrefix bool) (sum Grant) {
	// This is cursor.step unrolled, since most of a check's time is spent here.
	for n, edge := r.names.node, r.names.ahead; n != nil && strings.HasPrefix(name, edge); edge = n.edge() {
		if sum, name = sum.With(n.value.below), name[len(edge):]; name == "" {
			if !isPrefix {
				sum = sum.With(n.value.exact)
			}
			break
		}
		i := strings.IndexByte(n.labels(), name[0])
		if i < 0 {
			break
		}
		n, name = &n.children[i], name[1:]
	}
	return sum
}

// Allowing yields each name for which one of some operations is allowed, and whether that is as a prefix.
func (r Rules) Allowing(operations Operations) iter.Seq2[string, bool] {
	return func(yield func(string, bool) bool) {
		if r.names.node == nil {
			return
		}
		r.names.node.each(func(n aclNode) bool {
			name, _ := (*n.sorted)[0].nameKey()
			return (n.exact.Allowed&operations == 0 || yield(name, false)) && (n.below.Allowed&operations == 0 || yield(name, true))
		})
	}
}
