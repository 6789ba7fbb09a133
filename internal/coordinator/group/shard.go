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
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/coordinator"
	"github.com/klamm-io/klamm/internal/coordinator/group/classic"
	"github.com/klamm-io/klamm/internal/coordinator/group/consumer"
	"github.com/klamm-io/klamm/internal/coordinator/group/offsets"
	"github.com/klamm-io/klamm/internal/coordinator/group/streams"
)

// protocol is what every way of keeping members has.
type protocol interface {
	Type() string
	State() string
	ProtocolType() string
	Size() int
	// IsEmpty reports whether the group may be deleted, and IsIdle whether it may be so unasked.
	IsEmpty() bool
	IsIdle() bool
	// Subscribes reports whether members may be reading a topic.
	Subscribes(topic string) bool
	// RetainsFrom returns the earliest time from which the retention of other offsets runs, or false if none may expire now.
	RetainsFrom() (time.Time, bool)
	CheckCommit(*coordinator.Step, *kmsg.OffsetCommitRequest) error
	// CheckPendingCommit is CheckCommit for a producer that names a member. It changes nothing.
	CheckPendingCommit(*coordinator.Step, *kmsg.OffsetCommitRequest) error
	CheckFetch(*kmsg.OffsetFetchRequestGroup) error
	CheckOffsetDelete() error

	Join(*coordinator.Step, coordinator.Caller, *kmsg.JoinGroupRequest, classic.JoinReply)
	Sync(*coordinator.Step, *kmsg.SyncGroupRequest, classic.SyncReply)
	Heartbeat(*coordinator.Step, *kmsg.HeartbeatRequest) error
	Leave(*coordinator.Step, []kmsg.LeaveGroupRequestMember) []error

	Loaded(*coordinator.Step)
	Deadline() time.Time
	Tick(*coordinator.Step)
	// Erase removes the protocol's records.
	Erase(*coordinator.Step)
}

// Shard is the groups of one partition. It is a coordinator.Participant.
type Shard struct {
	groups map[string]*group
	// last is the group of the last record, which the next is likely to share.
	last         *group
	timers       timers
	sweep        sweep
	transactions offsets.Transactions
}

type group struct {
	id      string
	offsets offsets.Table
	// Each protocol is nil until it is needed. Only during a replay may the group have several.
	classic  *classic.Group
	consumer *consumer.Group
	streams  *streams.Group
	// classicIsLater and streamsIsLater say which of them the last value was for.
	classicIsLater, streamsIsLater bool
	// due is the protocol's deadline. Unless it is zero, the group is in the timers at index.
	due   time.Time
	index int
}

// NewShard returns a shard without groups.
func NewShard() *Shard { return &Shard{groups: map[string]*group{}} }

func (g *group) protocol() protocol {
	if g.streams != nil {
		return g.streams
	}
	if g.consumer != nil {
		return g.consumer
	}
	return g.asClassic()
}

func (g *group) asConsumer() *consumer.Group {
	if g.consumer == nil {
		g.consumer = consumer.New(g.id)
	}
	return g.consumer
}

func (g *group) asStreams() *streams.Group {
	if g.streams == nil {
		g.streams = streams.New(g.id)
	}
	return g.streams
}

// isClassic reports whether the group has neither of the protocols in which the coordinator assigns.
func (g *group) isClassic() bool { return g.consumer == nil && g.streams == nil }

func (g *group) asClassic() *classic.Group {
	if g.classic == nil {
		g.classic = classic.New(g.id)
	}
	return g.classic
}

// isVacant reports whether nothing would be lost with the group.
func (g *group) isVacant() bool {
	return g.offsets.IsEmpty() && !g.hasOtherThanStreams() && (g.streams == nil || !g.streams.Exists())
}

func (g *group) hasOtherThanStreams() bool {
	return g.classic != nil && g.classic.Exists() || g.consumer != nil && g.consumer.Exists()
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
	if g.consumer != nil {
		g.downgrade(s)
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
	if key.Ok() && !offsets.Owns(version) && !classic.Owns(version) && !consumer.Owns(version) && !streams.Owns(version) {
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
	if r.Value != nil {
		g.classicIsLater, g.streamsIsLater = classic.Owns(version), streams.Owns(version)
	}
	if streams.Owns(version) {
		return g.asStreams().Apply(version, rest, r)
	}
	if consumer.Owns(version) {
		return g.asConsumer().Apply(version, rest, r)
	}
	return g.asClassic().Apply(r)
}

// Loaded implements coordinator.Machine.
func (sh *Shard) Loaded(s *coordinator.Step) {
	for _, id := range sh.ids() {
		g := sh.groups[id]
		if g.chooseProtocol(s); g.isVacant() {
			sh.forget(g)
			continue
		}
		if g.protocol().Loaded(s); g.isClassic() {
			g.finishDowngrade(s)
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
