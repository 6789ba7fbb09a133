package consumer

import (
	"time"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/coordinator"
)

func (g *Group) settings(s *coordinator.Step) *config.Group {
	return s.Settings.Group(s.Image.GroupConfigs(g.id))
}

// renew begins a member's session anew.
func (g *Group) renew(s *coordinator.Step, m *member) {
	if c := m.profile.classic; c != nil {
		m.expires = g.wakeAt(s.Now.Add(c.sessionTimeout))
	} else {
		m.expires = g.wakeAt(s.Now.Add(g.settings(s).SessionTimeout))
	}
}

// demand starts a member's rebalance time-out, unless that is running.
func (g *Group) demand(s *coordinator.Step, m *member) {
	if m.actBy.IsZero() {
		m.actBy = g.wakeAt(s.Now.Add(m.profile.rebalanceTimeout))
	}
}

func (g *Group) wakeAt(deadline time.Time) time.Time {
	g.expireAt = coordinator.Earlier(g.expireAt, deadline)
	return deadline
}

// Loaded gives every member new time-outs, and drops what is left of any without a profile.
func (g *Group) Loaded(s *coordinator.Step) {
	mended := !g.epoch.stored
	for _, m := range g.sorted() {
		if m.profile == nil {
			g.eraseMember(s, m)
			mended = true
			continue
		}
		if g.renew(s, m); len(m.current.revoking) > 0 {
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
				g.remove(s, m, "it did not follow a rebalance in time")
			default:
				g.wakeAt(coordinator.Earlier(m.expires, m.actBy))
			}
		}
	}
	if len(g.members) < before || passed(g.advanceAt) {
		g.advance(s, len(g.members) < before)
	}
}
