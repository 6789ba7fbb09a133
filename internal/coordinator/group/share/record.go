package share

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kbin"

	"github.com/klamm-io/klamm/internal/coordinator"
	"github.com/klamm-io/klamm/internal/coordinator/group/assign"
	"github.com/klamm-io/klamm/internal/coordinator/group/codec"
)

// kind is the version of a key, by which Kafka tells its records apart.
type kind int16

const (
	profileKind     kind = 10
	epochKind       kind = 11
	targetEpochKind kind = 12
	targetKind      kind = 13
	currentKind     kind = 14
	ledgerKind      kind = 15
)

// Owns reports whether keys of a version are those of share groups.
func Owns(version int16) bool { return kind(version) >= profileKind && kind(version) <= ledgerKind }

func (k kind) isOfMember() bool { return k == profileKind || k == targetKind || k == currentKind }

// write stores a value, or removes the key if that is nil.
func (g *Group) write(s *coordinator.Step, k kind, member string, value []byte) {
	s.Write(coordinator.Record{Key: codec.Key(int16(k), g.id, member, k.isOfMember()), Value: value})
}

// Apply folds in a record whose key has a version that Owns. rest is what follows the group in that key.
func (g *Group) Apply(version int16, rest []byte, r coordinator.Record) error {
	k := kind(version)
	return codec.Parse(version, g.id, k.isOfMember(), rest, r.Value, func(member string, in *codec.Reader) {
		switch k {
		case epochKind:
			if g.epoch = (stamp{}); in != nil {
				g.epoch = stamp{stored: true, number: in.Int32(), extra: in.Int64()}
				in.Tags()
			}
		case targetEpochKind:
			if g.target = (stamp{stored: in != nil}); in != nil {
				g.target.number, g.target.extra = in.Epoch()
			}
		case ledgerKind:
			if g.ledger, g.view = (ledger{}), nil; in != nil {
				g.ledger = readLedger(in)
			}
		default:
			g.applyMember(k, member, in)
		}
	})
}

func (g *Group) applyMember(k kind, id string, in *codec.Reader) {
	m := g.members[id]
	if m == nil {
		m = &member{id: id}
		g.members[id] = m
	}
	switch {
	case k == profileKind:
		g.countTopics(m.profile, -1)
		if m.profile, g.view = nil, nil; in != nil {
			m.profile = readProfile(in)
		}
		g.countTopics(m.profile, 1)
	case k == targetKind && in == nil:
		m.target = nil
	case k == targetKind:
		m.target = in.Assignment()
	case in == nil:
		m.epoch, m.previous, m.assigned = 0, 0, nil
	default:
		m.epoch, m.previous = in.Int32(), in.Int32()
		in.Int8()
		m.assigned = in.Assignment()
	}
	if m.profile == nil && m.target == nil && m.assigned == nil {
		delete(g.members, id)
	}
}

func (g *Group) countTopics(p *profile, by int) {
	if p == nil {
		return
	}
	for _, name := range p.topics {
		if g.named[name] += by; g.named[name] == 0 {
			delete(g.named, name)
		}
	}
}

func (p *profile) encode() []byte {
	out := kbin.AppendCompactNullableString(codec.NewValue(), codec.OrNil(p.rack))
	out = kbin.AppendCompactString(kbin.AppendCompactString(out, p.caller.ClientID), p.caller.Host)
	return append(codec.AppendTexts(out, p.topics), codec.NoTags)
}

func readProfile(in *codec.Reader) *profile {
	p := &profile{rack: codec.OrEmpty(in.CompactNullableString())}
	p.caller.ClientID, p.caller.Host = in.CompactString(), in.CompactString()
	p.topics = sortedSet(in.Texts())
	in.Tags()
	return p
}

func sortedSet[T string | int32](items []T) []T {
	return slices.Compact(slices.Sorted(slices.Values(items)))
}

func encodeCurrent(epoch, previous int32, assigned assign.Assignment) []byte {
	const stable = 0
	return codec.AppendAssignment(append(kbin.AppendInt32(kbin.AppendInt32(codec.NewValue(), epoch), previous), stable), assigned)
}

// eraseMember, like Erase, keeps to the order that Kafka's replay insists on.
func (g *Group) eraseMember(s *coordinator.Step, m *member) {
	for _, k := range []kind{currentKind, targetKind, profileKind} {
		g.write(s, k, m.id, nil)
	}
}

// Erase removes the group's records.
func (g *Group) Erase(s *coordinator.Step) {
	for _, m := range g.Sorted() {
		g.eraseMember(s, m)
	}
	for _, k := range []kind{targetEpochKind, ledgerKind, epochKind} {
		g.write(s, k, "", nil)
	}
}
