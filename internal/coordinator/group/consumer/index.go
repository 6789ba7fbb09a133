package consumer

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kbin"

	"github.com/klamm-io/klamm/internal/coordinator/group/codec"
)

// subscription is shared by the members of a group that have the same.
type subscription struct {
	// names is sorted, and has none twice.
	names []string
	regex string
	users int
}

func newSubscription(names []string, regex string) *subscription {
	return &subscription{names: slices.Compact(slices.Sorted(slices.Values(names))), regex: regex}
}

func (sub *subscription) equal(other *subscription) bool {
	return sub == other || sub.regex == other.regex && slices.Equal(sub.names, other.names)
}

func (sub *subscription) key() string {
	return string(codec.AppendTexts(kbin.AppendCompactString(nil, sub.regex), sub.names))
}

// index is what follows from the members' records, kept so that no heartbeat looks at other members.
type index struct {
	byInstance    map[string]*member
	subscriptions map[string]*subscription
	// named and regexes count subscriptions.
	named, regexes tally[string]
	// votes counts members by their assignor, and support the classic ones by their protocols.
	votes, support tally[string]
	classicMembers int
	// idBytes sums up the lengths of the members' ids.
	idBytes int
	// holders is a count, because a compacted log may show a partition's next owner before its last has let go.
	holders tally[partition]
}

func newIndex() index {
	return index{
		byInstance: map[string]*member{}, subscriptions: map[string]*subscription{},
		named: tally[string]{}, regexes: tally[string]{}, votes: tally[string]{}, support: tally[string]{}, holders: tally[partition]{},
	}
}

// tally has no entry for a count of zero.
type tally[K comparable] map[K]int

func (t tally[K]) add(key K, by int) {
	if sum := t[key] + by; sum == 0 {
		delete(t, key)
	} else {
		t[key] = sum
	}
}

// setProfile takes a profile that was just decoded, or nil.
func (g *Group) setProfile(m *member, next *profile) {
	old := m.profile
	if old != nil && old.instance != nil && g.byInstance[*old.instance] == m {
		delete(g.byInstance, *old.instance)
	}
	if m.profile = next; next != nil {
		if shared := g.subscriptions[next.subscription.key()]; shared != nil {
			next.subscription = shared
		}
		if next.instance != nil {
			g.byInstance[*next.instance] = m
		}
		g.countProfile(next, 1)
		g.idBytes += len(m.id)
	}
	if old != nil {
		g.countProfile(old, -1)
		g.idBytes -= len(m.id)
	}
}

func (g *Group) countProfile(p *profile, by int) {
	g.votes.add(p.assignor, by)
	if p.classic != nil {
		g.classicMembers += by
		for _, protocol := range p.classic.protocols {
			g.support.add(protocol.Name, by)
		}
	}
	sub := p.subscription
	switch sub.users += by; sub.users {
	case 0:
		delete(g.subscriptions, sub.key())
	case by:
		g.subscriptions[sub.key()] = sub
	default:
		return
	}
	for _, name := range sub.names {
		g.named.add(name, by)
	}
	if sub.regex != "" {
		g.regexes.add(sub.regex, by)
	}
	g.watch.fresh = false
}

func (g *Group) setCurrent(m *member, next current) {
	g.countHeld(&m.current, -1)
	m.current = next
	g.countHeld(&m.current, 1)
}

func (g *Group) countHeld(c *current, by int) {
	for _, held := range []holding{c.assigned, c.revoking} {
		for p := range held {
			g.holders.add(p, by)
		}
	}
}
