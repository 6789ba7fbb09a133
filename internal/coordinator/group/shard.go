// Package group coordinates groups of consumers and keeps their offsets, in the
// topic __consumer_offsets.
//
// A group is its committed offsets and at most one protocol, which decides who is
// a member. One with offsets alone counts as an empty classic group. Each
// protocol has a package of its own; this one finds the group that a request or
// a record is about, and does what is the same for all.
package group

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kbin"

	"github.com/klamm-io/klamm/internal/coordinator"
	"github.com/klamm-io/klamm/internal/coordinator/group/classic"
	"github.com/klamm-io/klamm/internal/coordinator/group/consumer"
	"github.com/klamm-io/klamm/internal/coordinator/group/offsets"
	"github.com/klamm-io/klamm/internal/coordinator/group/share"
)

// Shard is the groups of one partition. It is a coordinator.Participant.
type Shard struct {
	groups map[string]*group
	// last is the group of the last record, which the next is likely to share.
	last         *group
	timers       timers
	sweep        sweep
	transactions offsets.Transactions
	// RunJob starts the work of a share group, once the step that asks for it has ended. It must not block.
	RunJob func(*share.Job)
}

type group struct {
	id      string
	offsets offsets.Table
	// protocols has more than one only during a replay, in the order of their last values.
	protocols []protocol
	// due is the protocol's deadline. Unless it is zero, the group is in the timers at index.
	due   time.Time
	index int
}

// NewShard returns a shard without groups.
func NewShard() *Shard { return &Shard{groups: map[string]*group{}, RunJob: func(*share.Job) {}} }

// isVacant reports whether nothing would be lost with the group.
func (g *group) isVacant() bool {
	return g.offsets.IsEmpty() && !slices.ContainsFunc(g.protocols, protocol.Exists)
}

func (sh *Shard) open(id string) *group {
	g := sh.groups[id]
	if g == nil {
		g = &group{id: id}
		sh.groups[id] = g
	}
	return g
}

// with lets a request change a group. If that is new and the request leaves nothing in it, it is dropped again.
func (sh *Shard) with(s *coordinator.Step, id string, change func(*group)) {
	isNew, g := sh.groups[id] == nil, sh.open(id)
	change(g)
	sh.settle(s, g)
	if isNew && g.isVacant() {
		sh.forget(g)
	}
}

// settle follows anything that a protocol has done.
func (sh *Shard) settle(s *coordinator.Step, g *group) {
	if c, ok := as[*consumer.Group](g); ok {
		g.downgrade(s, c)
	}
	sh.timers.set(g, g.protocol().Deadline())
}

func (sh *Shard) forget(g *group) {
	sh.timers.set(g, time.Time{})
	delete(sh.groups, g.id)
	sh.last = nil
}

func (sh *Shard) ids() []string { return slices.Sorted(maps.Keys(sh.groups)) }

// subject opens the group that a record is about, or returns nil for an unknown
// kind of record. Every key starts with its version and its group.
func (sh *Shard) subject(recordKey []byte) (_ *group, version int16, rest []byte, err error) {
	key := kbin.Reader{Src: recordKey}
	version = key.Int16()
	if key.Ok() && !offsets.Owns(version) && ownerOf(version) == nil {
		return nil, version, nil, nil
	}
	id := key.Span(int(key.Int16()))
	if !key.Ok() {
		return nil, version, nil, fmt.Errorf("the key %q names no group", recordKey[:min(len(recordKey), 100)])
	}
	if sh.last == nil || sh.last.id != string(id) {
		if sh.last = sh.groups[string(id)]; sh.last == nil {
			sh.last = sh.open(string(id))
		}
	}
	return sh.last, version, key.Src, nil
}

// Apply implements coordinator.Machine.
func (sh *Shard) Apply(r coordinator.Record) error {
	g, version, rest, err := sh.subject(r.Key)
	if g == nil {
		return err
	}
	if offsets.Owns(version) {
		return g.offsets.Apply(rest, r, &sh.transactions)
	}
	return sh.recipient(g, ownerOf(version), r.Value != nil).Apply(version, rest, r)
}

// Loaded implements coordinator.Machine.
func (sh *Shard) Loaded(s *coordinator.Step) {
	for _, id := range sh.ids() {
		g := sh.groups[id]
		if g.chooseProtocol(s); g.isVacant() {
			sh.forget(g)
			continue
		}
		g.protocol().Loaded(s)
		if c, ok := as[*classic.Group](g); ok {
			finishDowngrade(s, c)
		}
		sh.settle(s, g)
	}
	// Topics may have been deleted while the shard had no coordinator.
	sh.sweep.next = s.Now
}

// Deadline implements coordinator.Machine.
func (sh *Shard) Deadline() time.Time {
	if len(sh.timers) == 0 {
		return sh.sweep.next
	}
	return coordinator.Earlier(sh.sweep.next, sh.timers[0].due)
}

// Tick implements coordinator.Machine.
func (sh *Shard) Tick(s *coordinator.Step) {
	// A group that is due again at once waits for the next Tick, so that requests get their turn.
	for left := len(sh.timers); left > 0 && len(sh.timers) > 0 && !sh.timers[0].due.After(s.Now) && !s.ShouldYield(); left-- {
		g := sh.timers[0]
		g.protocol().Tick(s)
		sh.settle(s, g)
	}
	if !sh.sweep.next.After(s.Now) {
		sh.sweepSome(s)
	}
}
