package streams

import (
	"slices"
	"time"

	"github.com/klamm-io/klamm/internal/coordinator"
	"github.com/klamm-io/klamm/internal/coordinator/group/codec"
)

// kind is the version of a key, by which Kafka tells its records apart.
type kind int16

const (
	epochKind       kind = 17
	profileKind     kind = 19
	targetEpochKind kind = 20
	targetKind      kind = 21
	currentKind     kind = 22
	topologyKind    kind = 23
)

// Owns reports whether keys of a version are those of streams groups.
func Owns(version int16) bool {
	return kind(version) == epochKind || kind(version) >= profileKind && kind(version) <= topologyKind
}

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
			if g.epoch, g.basis = (stamp{}), (basis{}); in != nil {
				g.epoch = stamp{stored: true, number: in.Int32(), at: time.UnixMilli(r.Timestamp)}
				g.basis = readBasis(in)
			}
		case targetEpochKind:
			if g.target = (stamp{}); in != nil {
				number, at := in.Epoch()
				if g.target = (stamp{stored: true, number: number}); at > 0 {
					g.target.at = time.UnixMilli(at)
				}
			}
		case topologyKind:
			if g.topology, g.layout = nil, nil; in != nil {
				g.topology = readTopology(in)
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
		g.idBytes += len(id)
	}
	if m.profile != nil && m.profile.endpoint != nil || k == profileKind {
		g.directory = nil
	}
	switch {
	case k == profileKind && in == nil:
		m.profile = nil
	case k == profileKind:
		m.profile = readProfile(in)
	case k == targetKind && in == nil:
		m.target = nil
	case k == targetKind:
		m.target = readHolding(in, 0)
		in.Tags()
	case in == nil:
		g.setCurrent(m, current{})
	default:
		g.setCurrent(m, readCurrent(in))
	}
	if m.profile == nil && m.target == nil && !m.current.stored {
		delete(g.members, id)
		g.idBytes -= len(id)
	}
}

// setCurrent lets a task have several owners, as it may seem to in a compacted log.
func (g *Group) setCurrent(m *member, next current) {
	for d := range m.current.assigned.with(m.current.revoking) {
		if rest := slices.DeleteFunc(g.holders[d.task], func(other *member) bool { return other == m }); len(rest) > 0 {
			g.holders[d.task] = rest
		} else {
			delete(g.holders, d.task)
		}
	}
	m.current = next
	for d := range next.assigned.with(next.revoking) {
		g.holders[d.task] = append(g.holders[d.task], m)
	}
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
	for _, k := range []kind{targetEpochKind, topologyKind, epochKind} {
		g.write(s, k, "", nil)
	}
}
