package consumer

import (
	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/coordinator"
)

func (g *Group) settings(s *coordinator.Step) *config.Group {
	return s.Settings.Group(s.Image.GroupConfigs(g.id))
}

func (g *Group) renew(s *coordinator.Step, m *member) {
	timeout := g.settings(s).SessionTimeout
	if c := m.profile.classic; c != nil {
		timeout = c.sessionTimeout
	}
	g.Renew(s, m, timeout)
}

func (g *Group) demand(s *coordinator.Step, m *member) { g.Demand(s, m, m.profile.rebalanceTimeout) }

// Loaded gives every member new time-outs, and drops what is left of any without a profile.
func (g *Group) Loaded(s *coordinator.Step) {
	g.Resume(s, !g.epoch.stored, g.target.number < g.epoch.number, func(m *member) bool {
		if m.profile == nil {
			return false
		}
		if g.renew(s, m); len(m.current.revoking) > 0 {
			g.demand(s, m)
		}
		return true
	})
}
