package streams

import (
	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/coordinator"
)

func (g *Group) settings(s *coordinator.Step) *config.StreamsGroup {
	return &s.Settings.Group(s.Image.GroupConfigs(g.id)).Streams
}

func (g *Group) renew(s *coordinator.Step, m *member) {
	g.Renew(s, m, g.settings(s).SessionTimeout)
}

func (g *Group) demand(s *coordinator.Step, m *member) { g.Demand(s, m, m.profile.rebalanceTimeout) }

// Loaded gives every member new time-outs, and drops what is left of any without a profile or a topology.
func (g *Group) Loaded(s *coordinator.Step) {
	g.Resume(s, !g.epoch.stored, g.target.number < g.epoch.number, func(m *member) bool {
		if m.profile == nil || g.topology == nil {
			return false
		}
		if g.renew(s, m); len(m.current.revoking) > 0 {
			g.demand(s, m)
		}
		return true
	})
}
