package streams

import (
	"time"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/coordinator"
)

func (g *Group) settings(s *coordinator.Step) *config.StreamsGroup {
	return &s.Settings.Group(s.Image.GroupConfigs(g.id)).Streams
}

// renew begins a member's session anew.
func (g *Group) renew(s *coordinator.Step, m *member) {
	m.expires = s.Now.Add(g.settings(s).SessionTimeout)
	g.expireAt = coordinator.Earlier(g.expireAt, m.expires)
}

// demand starts a member's rebalance time-out.
func (g *Group) demand(s *coordinator.Step, m *member) {
	m.actBy = s.Now.Add(m.profile.rebalanceTimeout)
	g.expireAt = coordinator.Earlier(g.expireAt, m.actBy)
}

// remove must be followed by advance.
func (g *Group) remove(s *coordinator.Step, m *member, reason string) {
	s.Logger.Info("a member is out of its group", "group", g.id, "member", m.id, "reason", reason)
	g.eraseMember(s, m)
}

// Loaded gives every member new time-outs, and drops what is left of any without a profile or a topology.
func (g *Group) Loaded(s *coordinator.Step) {
	mended := !g.epoch.stored
	for _, m := range g.sorted() {
		if m.profile == nil || g.topology == nil {
			g.eraseMember(s, m)
			mended = true
		} else if g.renew(s, m); len(m.current.revoking) > 0 {
			g.demand(s, m)
		}
	}
	if mended {
		g.advance(s, true)
	} else if !g.IsEmpty() && g.target.number < g.epoch.number {
		g.advanceAt = s.Now
	}
}

// Deadline returns a time by which Tick is due, or the zero time.
func (g *Group) Deadline() time.Time { return coordinator.Earlier(g.expireAt, g.advanceAt) }

// Tick acts on the deadlines that have passed.
func (g *Group) Tick(s *coordinator.Step) {
	passed := func(deadline time.Time) bool { return !deadline.IsZero() && !deadline.After(s.Now) }
	before := len(g.members)
	if passed(g.expireAt) {
		g.expireAt = time.Time{}
		for _, m := range g.sorted() {
			switch {
			case passed(m.expires):
				g.remove(s, m, "its session timed out")
			case passed(m.actBy):
				g.remove(s, m, "it did not revoke its tasks in time")
			default:
				g.expireAt = coordinator.Earlier(g.expireAt, coordinator.Earlier(m.expires, m.actBy))
			}
		}
	}
	if len(g.members) < before || passed(g.advanceAt) {
		g.advance(s, len(g.members) < before)
	}
}
