// Package consumer is the group protocol of KIP-848, in which the coordinator
// computes the assignment and each member moves towards it in its heartbeats.
//
// # Epochs
//
// The group's epoch rises when its members, their subscriptions or their topics
// change. A target assignment is then computed for that epoch. A member reaches
// it once it has revoked all that the target takes from it, and is given each new
// partition only when no other member holds that any more.
//
// # Records
//
// Keys and values are Kafka's. All but deadlines and caches is in them, and only
// Apply changes it. The state is a function of the last record of each key, so
// the order in which a compacted log presents them does not matter.
//
// # Classic members
//
// Members that speak JoinGroup and SyncGroup may take part, which lets a live
// group change protocols. Their generation is their epoch, and a join is their
// report of what they own.
package consumer

import (
	"time"

	"github.com/klamm-io/klamm/internal/coordinator"
	"github.com/klamm-io/klamm/internal/coordinator/group/assign"
	"github.com/klamm-io/klamm/internal/coordinator/group/classic"
	"github.com/klamm-io/klamm/internal/coordinator/group/roster"
)

// Group is one consumer group.
type Group struct {
	roster.Roster[*member]
	id string
	// epoch and target are zero unless the group has their records.
	epoch, target stamp
	// hasTopicsRecord is set for a kind that Kafka once wrote, and that is only ever removed.
	hasTopicsRecord bool
	members         map[string]*member
	patterns        map[string]*pattern

	index
	watch watch
}

// stamp is an epoch, of the group or of its target.
type stamp struct {
	stored bool
	number int32
	// at is when it began. It is zero for a target that was not computed here.
	at time.Time
	// hash sums up the topics that the group's epoch has seen.
	hash int64
}

// member has three records. Only during a replay may it lack its profile.
type member struct {
	roster.Session
	id      string
	profile *profile
	// target is nil unless it has a record.
	target  assign.Assignment
	current current
}

// profile is what a member has said of itself. Empty texts stand for none. It is never changed in place.
type profile struct {
	instance         *string
	rack, assignor   string
	caller           coordinator.Caller
	subscription     *subscription
	rebalanceTimeout time.Duration
	// classic is nil for a member that speaks the new protocol.
	classic *classicProfile
}

type classicProfile struct {
	sessionTimeout time.Duration
	protocols      []classic.Protocol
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

// New returns a group that has no members and no records.
func New(id string) *Group {
	g := &Group{id: id, members: map[string]*member{}, patterns: map[string]*pattern{}, index: newIndex()}
	g.Roster = roster.New(roster.Protocol[*member]{Group: id, Members: g.members, Erase: g.eraseMember, Advance: g.advance})
	return g
}

// Exists reports whether the group has any record.
func (g *Group) Exists() bool {
	return g.epoch.stored || g.target.stored || g.hasTopicsRecord || len(g.members)+len(g.patterns) > 0
}

// Type names the protocol as ListGroups does.
func (g *Group) Type() string { return "consumer" }

// ProtocolType is the same for every consumer group.
func (g *Group) ProtocolType() string { return classic.ConsumerProtocolType }

// IsIdle is IsEmpty, since nothing is kept for a member that is about to join.
func (g *Group) IsIdle() bool { return g.IsEmpty() }

const stable = "Stable"

// State returns the group's phase, by the name that clients are shown.
func (g *Group) State() string {
	switch {
	case g.IsEmpty():
		return "Empty"
	case g.epoch.number > g.target.number:
		return "Assigning"
	}
	for _, m := range g.members {
		if !m.current.isAt(g.target.number) {
			return "Reconciling"
		}
	}
	return stable
}
