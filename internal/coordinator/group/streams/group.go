// Package streams is the group protocol of KIP-1071, for Kafka Streams. Members
// bring a topology. The coordinator sizes its internal topics, and assigns its
// tasks: one for each partition of each subtopology.
//
// # Epochs
//
// They work as in package consumer. The group's epoch rises when its members, its
// topics or its number of standbys change, and a target is then computed for it.
// A member reaches that once it has revoked all that the target takes from it.
//
// No task is active on two members, and no process holds a task twice in any
// roles, since the members of a process share its state directory.
//
// # Records
//
// Keys and values are Kafka's. All but deadlines, caches and a request to shut
// down is in them, and only Apply changes it. The state is a function of the last
// record of each key, so the order in which a compacted log presents them does not matter.
package streams

import (
	"cmp"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/coordinator"
	"github.com/klamm-io/klamm/internal/coordinator/group/classic"
	"github.com/klamm-io/klamm/internal/coordinator/group/roster"
)

// Group is one streams group.
type Group struct {
	roster.Roster[*member]
	classic.Barred
	id string
	// epoch, target and topology are zero unless the group has their records.
	epoch, target stamp
	basis         basis
	topology      *topology
	members       map[string]*member

	// holders has the members that are assigned a task or have yet to revoke it.
	holders map[task][]*member
	// idBytes sums up the members' ids.
	idBytes int
	// layout and directory are caches, and nil when out of date.
	layout    *layout
	directory *directory
	// stopper is the member that has asked the application to shut down, until all have left.
	stopper string
	// gatherUntil ends the wait for the first members.
	gatherUntil time.Time
}

// stamp is an epoch, of the group or of its target.
type stamp struct {
	stored bool
	number int32
	// at is when it began. It is zero for a target that was not computed.
	at time.Time
}

// basis is what the group's epoch has seen, besides the members.
type basis struct {
	hash int64
	// validated is the topology's epoch if its topics are in order, or else notValidated.
	validated int32
	standbys  int
}

const notValidated = -1

// member has three records. Only during a replay may it lack its profile.
type member struct {
	roster.Session
	id      string
	profile *profile
	// target is nil unless it has a record.
	target  holding
	current current
}

// profile is what a member has said of itself. It is never changed in place.
type profile struct {
	instance, rack   *string
	caller           coordinator.Caller
	rebalanceTimeout time.Duration
	topologyEpoch    int32
	process          string
	endpoint         *kmsg.StreamsGroupHeartbeatRequestUserEndpoint
	tags             []kmsg.StreamsGroupHeartbeatRequestClientTag
}

// current is how far a member has come. Its holdings are never changed in place.
type current struct {
	stored          bool
	epoch, previous int32
	// waiting is set if others still held some of its target.
	waiting            bool
	assigned, revoking holding
}

func (c *current) isAt(epoch int32) bool {
	return c.epoch == epoch && !c.waiting && len(c.revoking) == 0
}

// process counts a member that has named none as its own.
func (m *member) process() string { return cmp.Or(m.profile.process, m.id) }

// New returns a group that has no members and no records.
func New(id string) *Group {
	g := &Group{id: id, members: map[string]*member{}, holders: map[task][]*member{}}
	g.Roster = roster.New(roster.Protocol[*member]{Group: id, Members: g.members, Erase: g.eraseMember, Advance: g.advance})
	return g
}

// Exists reports whether the group has any record.
func (g *Group) Exists() bool {
	return g.epoch.stored || g.target.stored || g.topology != nil || len(g.members) > 0
}

// Type names the protocol as ListGroups does.
func (g *Group) Type() string { return "streams" }

// ProtocolType is the same for every streams group.
func (g *Group) ProtocolType() string { return g.Type() }

// IsIdle is IsEmpty, since nothing is kept for a member that is about to join.
func (g *Group) IsIdle() bool { return g.IsEmpty() }

// State returns the group's phase, by the name that clients are shown.
func (g *Group) State() string {
	switch {
	case g.IsEmpty():
		return "Empty"
	case g.basis.validated == notValidated:
		return "NotReady"
	case g.epoch.number > g.target.number:
		return "Assigning"
	}
	for _, m := range g.members {
		if !m.current.isAt(g.target.number) {
			return "Reconciling"
		}
	}
	return "Stable"
}
