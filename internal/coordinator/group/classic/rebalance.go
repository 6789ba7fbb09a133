package classic

import (
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/coordinator"
)

// gathering is the first rebalance of an empty group. It goes on while members
// keep coming, so that an application's instances start in one generation.
type gathering struct {
	grew bool
	// until is when it ends in any case.
	until time.Time
}

// awaitGeneration parks a member's join.
func (g *Group) awaitGeneration(s *coordinator.Step, m *member, reply JoinReply, reason string) {
	// Its client has given up on an earlier request, which would hold its connection for good.
	if m.joining != nil {
		m.joining.Send(s, RefusedJoin(m.ID, kerr.RebalanceInProgress))
	} else {
		g.members.joined++
	}
	m.joining = reply
	g.Rebalance(s, reason)
}

// Rebalance asks all members to join again, and begins the next generation if they have.
func (g *Group) Rebalance(s *coordinator.Step, reason string) {
	if g.state != Preparing {
		s.Logger.Debug("a group is rebalancing", "group", g.id, "generation", g.generation, "reason", reason)
		for _, m := range g.members.list {
			g.endSync(s, m, refusedSync(kerr.RebalanceInProgress))
		}
		wait := g.members.rebalanceTimeout()
		if delay := s.Settings.Broker().Groups.InitialRebalanceDelay; g.state == Empty && delay > 0 {
			g.gathering, wait = &gathering{until: s.Now.Add(max(wait, delay))}, delay
		}
		g.enter(s, Preparing)
		g.phaseEnds = g.wakeAt(s.Now.Add(wait))
	}
	g.beginIfAllJoined(s)
}

func (g *Group) beginIfAllJoined(s *coordinator.Step) {
	if g.state == Preparing && g.gathering == nil && g.members.joined == len(g.members.list) && len(g.pending) == 0 {
		g.beginGeneration(s)
	}
}

// endJoinPhase is called when its time is up.
func (g *Group) endJoinPhase(s *coordinator.Step) {
	if more := g.gathering; more != nil && more.grew && s.Now.Before(more.until) {
		more.grew, g.phaseEnds = false, coordinator.Earlier(more.until, s.Now.Add(s.Settings.Broker().Groups.InitialRebalanceDelay))
		return
	}
	g.gathering = nil
	// A static member keeps its place until its session ends.
	for _, m := range slices.Clone(g.members.list) {
		if m.joining == nil && m.Instance == nil {
			g.remove(s, m, "it did not rejoin in time")
		}
	}
	if g.members.joined == 0 && len(g.members.list) > 0 {
		g.phaseEnds = s.Now.Add(max(g.members.rebalanceTimeout(), time.Second))
		return
	}
	g.beginGeneration(s)
}

func (g *Group) beginGeneration(s *coordinator.Step) {
	g.generation++
	if len(g.members.list) == 0 {
		g.protocol, g.leader, g.phaseEnds = "", "", time.Time{}
		g.enter(s, Empty)
		g.store(s)
		return
	}
	if leader := g.members.byID[g.leader]; leader == nil || leader.joining == nil {
		g.leader = g.members.list[slices.IndexFunc(g.members.list, func(m *member) bool { return m.joining != nil })].ID
	}
	g.protocol, g.phaseEnds = g.members.vote(), g.wakeAt(s.Now.Add(g.members.rebalanceTimeout()))
	g.enter(s, Completing)
	g.readSubscriptions()
	for _, m := range g.members.list {
		// A static member that is away cannot sync, and is left to its session.
		if m.unsynced = m.joining != nil; m.unsynced {
			m.joining.Send(s, g.joined(m))
			m.joining, m.isNew = nil, false
			g.renew(s, m)
		}
	}
	g.members.joined = 0
}

// endSyncPhase is called when its time is up.
func (g *Group) endSyncPhase(s *coordinator.Step) {
	g.phaseEnds = time.Time{}
	late := slices.DeleteFunc(slices.Clone(g.members.list), func(m *member) bool { return !m.unsynced })
	for _, m := range late {
		g.remove(s, m, "it did not sync in time")
	}
	if len(late) > 0 {
		g.Rebalance(s, "members did not sync in time")
	}
}

// drop removes a member and has the rest share its part.
func (g *Group) drop(s *coordinator.Step, m *member, reason string) {
	g.remove(s, m, reason)
	g.Rebalance(s, reason)
}

func (g *Group) remove(s *coordinator.Step, m *member, reason string) {
	s.Logger.Info("a member is out of its group", "group", g.id, "member", m.ID, "reason", reason)
	g.endWaits(s, m, kerr.UnknownMemberID)
	g.members.remove(m)
}

func (g *Group) endWaits(s *coordinator.Step, m *member, err error) {
	if m.joining != nil {
		m.joining.Send(s, RefusedJoin(m.ID, err))
		m.joining, m.isNew = nil, false
		g.members.joined--
	}
	g.endSync(s, m, refusedSync(err))
}

// renew begins a member's session anew.
func (g *Group) renew(s *coordinator.Step, m *member) {
	m.expires = g.wakeAt(s.Now.Add(m.SessionTimeout))
}

func (g *Group) wakeAt(deadline time.Time) time.Time {
	g.due = coordinator.Earlier(g.due, deadline)
	return deadline
}

// Deadline returns a time by which Tick is due, or the zero time.
func (g *Group) Deadline() time.Time { return g.due }

// Tick acts on the deadlines that have passed.
func (g *Group) Tick(s *coordinator.Step) {
	passed := func(deadline time.Time) bool { return !deadline.IsZero() && !deadline.After(s.Now) }
	for id, until := range g.pending {
		if passed(until) {
			delete(g.pending, id)
		}
	}
	for _, m := range slices.Clone(g.members.list) {
		switch {
		case !passed(m.expires):
		case !m.isNew && (m.joining != nil || m.syncing != nil):
			g.renew(s, m)
		default:
			g.drop(s, m, "its session timed out")
		}
	}
	g.beginIfAllJoined(s)
	if passed(g.phaseEnds) && g.state == Preparing {
		g.endJoinPhase(s)
	} else if passed(g.phaseEnds) {
		g.endSyncPhase(s)
	}
	g.due = g.phaseEnds
	for _, until := range g.pending {
		g.wakeAt(until)
	}
	for _, m := range g.members.list {
		g.wakeAt(m.expires)
	}
}
