// Package classic is the group protocol of JoinGroup and SyncGroup, in which a
// member computes the assignment. It serves any protocol type.
//
// A group's one record holds its last stable generation, or says that it is
// empty. Only Apply changes that. A rebalance under way is not stored: no
// assignment has left the coordinator yet, so after a failover the members of the
// stored generation still hold what it says, and the others join again.
package classic

import (
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/coordinator"
)

// State is a group's phase, by the name that clients are shown.
type State string

// A group goes round these in order, and may be empty in place of completing.
const (
	Empty      State = "Empty"
	Preparing  State = "PreparingRebalance"
	Completing State = "CompletingRebalance"
	Stable     State = "Stable"
)

// ConsumerProtocolType is that of groups whose subscriptions the coordinator can read.
const ConsumerProtocolType = "consumer"

type (
	// JoinReply is where a JoinGroup waits.
	JoinReply = coordinator.Reply[*kmsg.JoinGroupResponse]
	// SyncReply is where a SyncGroup waits.
	SyncReply = coordinator.Reply[*kmsg.SyncGroupResponse]
)

// Group is one classic group.
type Group struct {
	id string
	// stored is nil unless the group has a record.
	stored *Generation

	state State
	// since is when the state began.
	since                          time.Time
	generation                     int32
	protocolType, protocol, leader string
	members                        roster
	// pending holds until when each id that was given out may be used to join.
	pending map[string]time.Time
	// subscribed is nil unless the members' topics are known.
	subscribed map[string]bool

	// phaseEnds is when the members that have not joined, or not synced, are dropped.
	phaseEnds time.Time
	// gathering is set during the first rebalance of an empty group, which waits for more members.
	gathering *gathering
	// due is no later than the first deadline.
	due time.Time
}

// New returns a group that has no members and no record.
func New(id string) *Group {
	return &Group{id: id, state: Empty, pending: map[string]time.Time{}, members: newRoster()}
}

// Exists reports whether the group has a record, a member or an id given out.
func (g *Group) Exists() bool { return g.stored != nil || len(g.members.list)+len(g.pending) > 0 }

// Type names the protocol as ListGroups does.
func (g *Group) Type() string { return "classic" }

// State returns the group's phase.
func (g *Group) State() string { return string(g.state) }

// ProtocolType is that of the last members.
func (g *Group) ProtocolType() string { return g.protocolType }

// Size returns the number of members.
func (g *Group) Size() int { return len(g.members.list) }

// IsEmpty reports whether the group has no members and is not waiting for any.
func (g *Group) IsEmpty() bool { return g.state == Empty }

// IsIdle reports whether the group is empty and nobody is about to join.
func (g *Group) IsIdle() bool { return g.state == Empty && len(g.pending) == 0 }

// Subscribes reports whether members may be reading a topic.
func (g *Group) Subscribes(topic string) bool {
	return g.state != Empty && (g.subscribed == nil || g.subscribed[topic])
}

// RetainsFrom returns the earliest time from which the retention of the offsets
// of other topics runs, or false if none may expire now.
func (g *Group) RetainsFrom() (time.Time, bool) {
	if g.state == Empty {
		return g.since, true
	}
	return time.Time{}, g.state == Stable
}

// CheckOffsetDelete refuses while there are members whose topics cannot be known.
func (g *Group) CheckOffsetDelete() error {
	if g.state != Empty && g.protocolType != ConsumerProtocolType {
		return kerr.NonEmptyGroup
	}
	return nil
}

// CheckCommit admits the members of the current generation, and anybody to an empty group.
func (g *Group) CheckCommit(s *coordinator.Step, req *kmsg.OffsetCommitRequest) error {
	if req.Generation < 0 && g.state == Empty {
		return nil
	}
	m, err := g.current(req.MemberID, req.InstanceID, req.Generation)
	switch {
	case err != nil:
		return err
	case g.state == Completing:
		return kerr.RebalanceInProgress
	}
	g.renew(s, m)
	return nil
}

// CheckPendingCommit admits the same, also while the generation waits for its assignment.
// A producer's request says nothing of whether the member lives.
func (g *Group) CheckPendingCommit(_ *coordinator.Step, req *kmsg.OffsetCommitRequest) error {
	if req.Generation < 0 && g.state == Empty {
		return nil
	}
	_, err := g.current(req.MemberID, req.InstanceID, req.Generation)
	return err
}

// CheckFetch admits everybody.
func (g *Group) CheckFetch(*kmsg.OffsetFetchRequestGroup) error { return nil }

// identify returns the member that a request is from.
func (g *Group) identify(id string, instance *string) (*member, error) {
	if instance != nil {
		switch holder := g.members.byInstance[*instance]; {
		case holder == nil:
			return nil, kerr.UnknownMemberID
		case holder.ID != id:
			return nil, kerr.FencedInstanceID
		}
	}
	if m := g.members.byID[id]; m != nil {
		return m, nil
	}
	return nil, kerr.UnknownMemberID
}

func (g *Group) current(id string, instance *string, generation int32) (*member, error) {
	m, err := g.identify(id, instance)
	if err == nil && generation != g.generation {
		return nil, kerr.IllegalGeneration
	}
	return m, err
}

func (g *Group) enter(s *coordinator.Step, state State) { g.state, g.since = state, s.Now }

// Describe shows the members, with their subscriptions and assignments once the group is stable.
func (g *Group) Describe() kmsg.DescribeGroupsResponseGroup {
	out := kmsg.NewDescribeGroupsResponseGroup()
	out.Group, out.State, out.ProtocolType = g.id, string(g.state), g.protocolType
	if g.state == Stable {
		out.Protocol = g.protocol
	}
	for _, m := range g.members.list {
		shown := kmsg.DescribeGroupsResponseGroupMember{MemberID: m.ID, InstanceID: m.Instance, ClientID: m.Caller.ClientID, ClientHost: m.Caller.Host}
		if g.state == Stable {
			shown.ProtocolMetadata, shown.MemberAssignment = m.metadata(g.protocol), m.Assignment
		}
		out.Members = append(out.Members, shown)
	}
	return out
}
