package acl

import (
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
	"pgregory.net/rapid"

	"github.com/klamm-io/klamm/internal/auth"
	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/metadata"
)

const (
	topic, group      = kmsg.ACLResourceTypeTopic, kmsg.ACLResourceTypeGroup
	literal, prefixed = kmsg.ACLResourcePatternTypeLiteral, kmsg.ACLResourcePatternTypePrefixed
	allow, deny       = kmsg.ACLPermissionTypeAllow, kmsg.ACLPermissionTypeDeny
	opRead, opWrite   = kmsg.ACLOperationRead, kmsg.ACLOperationWrite
)

var alice = &auth.Identity{Principal: "User:alice", Addr: netip.MustParseAddr("10.0.0.1")}

type fataler interface{ Fatal(...any) }

func commit(t fataler, feed *metadata.Feed, records ...*metadata.Record) {
	data, err := feed.Image().EncodeBatch(records)
	if err == nil {
		_, err = feed.Apply(feed.Image().Version+1, data)
	}
	if err != nil {
		t.Fatal(err)
	}
}

func loaded(t fataler, open bool, acls ...metadata.ACL) *Authorizer {
	feed, records := metadata.NewFeed(), []*metadata.Record{metadata.LevelRecord(metadata.LevelSecured)}
	for _, a := range acls {
		records = append(records, metadata.ACLRecord(a))
	}
	commit(t, feed, records...)
	a := New(config.Access{Enabled: true, SuperUsers: []string{"User:root"}, AllowIfNoACL: open}, feed)
	a.Loaded()
	return a
}

func rule(principal, host string, pattern kmsg.ACLResourcePatternType, name string) metadata.ACL {
	return metadata.ACL{Kind: topic, Name: name, Pattern: pattern, Principal: principal, Host: host, Operation: opRead, Permission: allow}
}

// model looks at every ACL, and shares no code with the authorizer.
type model struct {
	acls map[metadata.ACL]bool
	open bool
}

func covers(a metadata.ACL, kind kmsg.ACLResourceType, name string) bool {
	if a.Pattern == prefixed {
		return a.Kind == kind && strings.HasPrefix(name, a.Name)
	}
	return a.Kind == kind && (a.Name == name || a.Name == "*")
}

func (m model) allows(who *auth.Identity, op kmsg.ACLOperation, kind kmsg.ACLResourceType, name string, implying bool) bool {
	impliers := map[kmsg.ACLOperation][]kmsg.ACLOperation{
		kmsg.ACLOperationDescribe:        {opRead, opWrite, kmsg.ACLOperationDelete, kmsg.ACLOperationAlter},
		kmsg.ACLOperationDescribeConfigs: {kmsg.ACLOperationAlterConfigs},
	}
	var guarded, allowed, denied bool
	for a := range m.acls {
		if !covers(a, kind, name) {
			continue
		}
		guarded = true
		host, err := netip.ParseAddr(a.Host)
		if a.Principal != string(who.Principal) && a.Principal != "User:*" || a.Host != "*" && (err != nil || host != who.Addr) {
			continue
		}
		named := a.Operation == op || a.Operation == kmsg.ACLOperationAll
		denied = denied || a.Permission == deny && named
		allowed = allowed || a.Permission == allow && (named || implying && slices.Contains(impliers[op], a.Operation))
	}
	return who.Principal == "User:root" || !denied && (allowed || m.open && !guarded)
}

func TestAnswersMatchAModel(t *testing.T) {
	names := []string{"*", "*a", "a", "ab", "abc", "b"}
	asked := []string{"", "z"}
	for _, name := range names {
		asked = append(asked, name, name+"z")
	}
	kinds, operation := rapid.SampledFrom([]kmsg.ACLResourceType{topic, topic, group}), rapid.SampledFrom([]kmsg.ACLOperation{2, 3, 4, 5, 6, 7, 8, 10, 11})
	anyACL := rapid.Custom(func(t *rapid.T) metadata.ACL {
		return metadata.ACL{
			Kind: kinds.Draw(t, "kind"), Name: rapid.SampledFrom(names).Draw(t, "name"), Operation: operation.Draw(t, "operation"),
			Pattern:    rapid.SampledFrom([]kmsg.ACLResourcePatternType{literal, prefixed}).Draw(t, "pattern"),
			Principal:  rapid.SampledFrom([]string{"User:alice", "User:*", "User:al", "Group:alice", "User:root"}).Draw(t, "principal"),
			Host:       rapid.SampledFrom([]string{"*", "10.0.0.1", "::1", "0:0:0:0:0:0:0:1", "localhost"}).Draw(t, "host"),
			Permission: rapid.SampledFrom([]kmsg.ACLPermissionType{allow, deny}).Draw(t, "permission"),
		}
	})
	callers := []*auth.Identity{alice, {Principal: "User:alice", Addr: netip.IPv6Loopback()}, {Principal: "User:al"}, {Principal: "User:root"}}
	rapid.Check(t, func(t *rapid.T) {
		m := model{acls: map[metadata.ACL]bool{}, open: rapid.Bool().Draw(t, "open")}
		a, added := loaded(t, m.open), rapid.SliceOfN(anyACL, 1, 40).Draw(t, "added")
		for _, acl := range added {
			commit(t, a.feed, metadata.ACLRecord(acl))
			m.acls[acl] = true
		}
		before, count := a.feed.Image(), len(m.acls)
		for _, acl := range rapid.SliceOfN(rapid.SampledFrom(added), 0, 10).Draw(t, "removed") {
			commit(t, a.feed, metadata.RemovedACLRecord(acl))
			delete(m.acls, acl)
		}
		if got := len(slices.Collect(before.ACLs.All())); got != count {
			t.Fatalf("an earlier image went from %d ACLs to %d", count, got)
		}
		if rapid.Bool().Draw(t, "restored") {
			snapshot, _ := a.feed.Snapshot()
			if err := a.feed.Restore(snapshot); err != nil {
				t.Fatal(err)
			}
		}
		held := &a.feed.Image().ACLs
		got, want := slices.SortedFunc(held.All(), metadata.ACL.Compare), slices.SortedFunc(maps.Keys(m.acls), metadata.ACL.Compare)
		if !slices.Equal(got, want) || held.Len() != len(want) {
			t.Fatalf("the image counts %d and holds %v, not %v", held.Len(), got, want)
		}
		for _, who := range callers {
			for op := opRead; op <= kmsg.ACLOperationAlterConfigs; op++ {
				compare(t, a, m, who, op, asked)
			}
		}
	})
}

func compare(t *rapid.T, a *Authorizer, m model, who *auth.Identity, op kmsg.ACLOperation, names []string) {
	some := false
	for _, name := range names {
		some = some || m.allows(who, op, topic, name, false)
		if got := a.Allows(who, op, topic, name); got != m.allows(who, op, topic, name, true) {
			t.Fatalf("%v, %s on %q: got %t", who, op, name, got)
		}
	}
	if got := a.AllowsAny(who, op, topic); got != some {
		t.Fatalf("%v, %s on any topic: got %t", who, op, got)
	}
}

func TestOnlySuperUsersPassUntilLoaded(t *testing.T) {
	a := New(config.Access{Enabled: true, SuperUsers: []string{"User:root"}, AllowIfNoACL: true}, metadata.NewFeed())
	answers := func(who *auth.Identity) [4]bool {
		return [4]bool{a.Knows(who), a.Allows(who, opRead, topic, "t"), a.AllowsAny(who, opWrite, topic), a.Operations(who, topic, "t") != 0}
	}
	yes := [4]bool{true, true, true, true}
	if root, other := answers(&auth.Identity{Principal: "User:root"}), answers(alice); root != yes || other != [4]bool{} {
		t.Errorf("before loading, a super user gets %v and another %v", root, other)
	}
	if a.Loaded(); answers(alice) != yes {
		t.Errorf("after loading: %v", answers(alice))
	}
}

func TestOperationsListWhatIsImplied(t *testing.T) {
	if got := loaded(t, false, rule("User:alice", "*", literal, "t")).Operations(alice, topic, "t"); got != read|describe {
		t.Errorf("a reader has %b", got)
	}
	if got := New(config.Access{}, nil).Operations(alice, topic, "t"); got != 3576 {
		t.Errorf("with no authorizer, a topic has %d", got)
	}
}

func topicName(i int) string { return fmt.Sprintf("company.department.events-%05d.v1", i) }
func hostName(i int) string  { return fmt.Sprintf("10.0.%d.%d", i/256, i%256) }

// shapes gives the i-th ACL of sets that all let some caller read some topic.
var shapes = map[string]func(i int) metadata.ACL{
	"topics":     func(i int) metadata.ACL { return rule("User:alice", "*", literal, topicName(i)) },
	"prefixes":   func(i int) metadata.ACL { return rule("User:alice", "*", prefixed, topicName(i)[:31]) },
	"one topic":  func(i int) metadata.ACL { return rule(fmt.Sprint("User:service-", i), "*", literal, topicName(0)) },
	"wildcard":   func(i int) metadata.ACL { return rule(fmt.Sprint("User:service-", i), "*", literal, "*") },
	"hosts":      func(i int) metadata.ACL { return rule("User:alice", hostName(i), literal, topicName(0)) },
	"one to one": func(i int) metadata.ACL { return rule(fmt.Sprint("User:service-", i), "*", literal, topicName(i)) },
	"every scope": func(i int) metadata.ACL {
		return rule([]string{"User:alice", "User:*"}[i%2], []string{"*", "10.0.0.1"}[i/2%2], prefixed, topicName(i/4))
	},
}

// asker returns a function that asks, in turn, a question that each of the ACLs answers with yes.
func asker(tb testing.TB, count int, shape func(int) metadata.ACL) func() {
	acls, callers, names := make([]metadata.ACL, count), make([]auth.Identity, count), make([]string, count)
	for i := range acls {
		acls[i], callers[i] = shape(i), *alice
		if names[i] = acls[i].Name; acls[i].Principal != everyone {
			callers[i].Principal = auth.Principal(acls[i].Principal)
		}
		if addr, err := netip.ParseAddr(acls[i].Host); err == nil {
			callers[i].Addr = addr
		}
		if acls[i].Pattern == prefixed {
			names[i] += ".with.a.suffix"
		}
	}
	a, i := loaded(tb, true, acls...), 0
	return func() {
		if i = (i + 1) % count; !a.Allows(&callers[i], opRead, topic, names[i]) {
			tb.Fatalf("%v was not applied", acls[i])
		}
	}
}

func TestAuthorizingAllocatesNothing(t *testing.T) {
	for name, shape := range shapes {
		if got := testing.AllocsPerRun(100, asker(t, 100, shape)); got != 0 {
			t.Errorf("%s: %v allocations", name, got)
		}
	}
	a, long := loaded(t, true, rule("User:bob", "*", prefixed, "t")), strings.Repeat("t", 249)
	who := &auth.Identity{Principal: auth.User(long), Addr: alice.Addr}
	if got := testing.AllocsPerRun(100, func() { a.Allows(who, opRead, topic, long) }); got != 0 {
		t.Errorf("a refusal: %v allocations", got)
	}
}

func BenchmarkAllows(b *testing.B) {
	for _, name := range slices.Sorted(maps.Keys(shapes)) {
		b.Run(name, func(b *testing.B) {
			ask := asker(b, 10_000, shapes[name])
			for b.ReportAllocs(); b.Loop(); {
				ask()
			}
		})
	}
}
