package consumer

import (
	"maps"
	"slices"
	"time"

	"github.com/klamm-io/klamm/internal/coordinator"
	"github.com/klamm-io/klamm/internal/coordinator/group/codec"
)

// kind is the version of a key, by which Kafka tells its records apart.
type kind int16

const (
	epochKind       kind = 3
	topicsKind      kind = 4
	profileKind     kind = 5
	targetEpochKind kind = 6
	targetKind      kind = 7
	currentKind     kind = 8
	patternKind     kind = 16
)

// Owns reports whether keys of a version are those of consumer groups.
func Owns(version int16) bool {
	return kind(version) >= epochKind && kind(version) <= currentKind || kind(version) == patternKind
}

// hasName reports whether keys go on after the group, with a member or a regular expression.
func (k kind) hasName() bool { return k != epochKind && k != topicsKind && k != targetEpochKind }

// write stores a value, or removes the key if that is nil.
func (g *Group) write(s *coordinator.Step, k kind, name string, value []byte) {
	s.Write(coordinator.Record{Key: codec.Key(int16(k), g.id, name, k.hasName()), Value: value})
}

// Apply folds in a record whose key has a version that Owns. rest is what follows the group in that key.
func (g *Group) Apply(version int16, rest []byte, r coordinator.Record) error {
	k := kind(version)
	return codec.Parse(version, g.id, k.hasName(), rest, r.Value, func(name string, value *codec.Reader) {
		var in *reader
		if value != nil {
			in = &reader{value}
		}
		g.apply(k, name, in, r.Timestamp)
	})
}

// apply takes a nil reader for a tombstone.
func (g *Group) apply(k kind, name string, in *reader, timestamp int64) {
	switch k {
	case epochKind:
		g.epoch = stamp{}
		if in != nil {
			number, hash := in.Epoch()
			g.epoch = stamp{stored: true, number: number, hash: hash, at: time.UnixMilli(timestamp)}
		}
	case targetEpochKind:
		g.target = stamp{}
		if in != nil {
			number, at := in.Epoch()
			if g.target = (stamp{stored: true, number: number}); at > 0 {
				g.target.at = time.UnixMilli(at)
			}
		}
	case topicsKind:
		g.hasTopicsRecord = in != nil
	case patternKind:
		g.applyPattern(name, in)
	default:
		g.applyMember(k, name, in)
	}
}

func (g *Group) applyPattern(regex string, in *reader) {
	if g.watch.fresh = false; in == nil {
		delete(g.patterns, regex)
		return
	}
	if g.patterns[regex] == nil {
		g.patterns[regex] = &pattern{}
	}
	g.patterns[regex].topics = in.matches()
}

func (g *Group) applyMember(k kind, id string, in *reader) {
	m := g.members[id]
	if m == nil {
		m = &member{id: id}
		g.members[id] = m
	}
	switch {
	case k == profileKind && in == nil:
		g.setProfile(m, nil)
	case k == profileKind:
		g.setProfile(m, in.profile())
	case k == targetKind && in == nil:
		m.target = nil
	case k == targetKind:
		m.target = in.Assignment()
	case in == nil:
		g.setCurrent(m, current{})
	default:
		g.setCurrent(m, in.current())
	}
	if m.profile == nil && m.target == nil && !m.current.stored {
		delete(g.members, id)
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
	for _, regex := range slices.Sorted(maps.Keys(g.patterns)) {
		g.write(s, patternKind, regex, nil)
	}
	g.write(s, targetEpochKind, "", nil)
	if g.hasTopicsRecord {
		g.write(s, topicsKind, "", nil)
	}
	g.write(s, epochKind, "", nil)
}
