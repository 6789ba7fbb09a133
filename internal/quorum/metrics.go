package quorum

import "github.com/prometheus/client_golang/prometheus"

// registerMetrics returns how to undo it, even after an error.
func (q *Quorum) registerMetrics() (unregister func(), err error) {
	if q.cfg.Metrics == nil {
		return func() {}, nil
	}
	gauge := func(name, help string, value func(view) float64) prometheus.Collector {
		return prometheus.NewGaugeFunc(prometheus.GaugeOpts{Name: name, Help: help}, func() float64 { return value(q.board.read()) })
	}
	var registered []prometheus.Collector
	unregister = func() {
		for _, c := range registered {
			q.cfg.Metrics.Unregister(c)
		}
	}
	for _, c := range []prometheus.Collector{
		gauge("klamm_quorum_term", "The quorum's term.", func(v view) float64 { return float64(v.leader.Term) }),
		gauge("klamm_quorum_leader", "The node id of the quorum's leader, or -1.", func(v view) float64 { return float64(v.leader.NodeID) }),
		gauge("klamm_quorum_is_leader", "1 if this node leads the quorum.", func(v view) float64 {
			if v.leader.Leading {
				return 1
			}
			return 0
		}),
		gauge("klamm_quorum_commit_index", "The last metadata entry known to be committed.", func(v view) float64 { return float64(v.commit) }),
		gauge("klamm_quorum_applied_index", "The last metadata entry applied here.", func(v view) float64 { return float64(v.applied) }),
		gauge("klamm_quorum_lag_entries", "Committed metadata entries not yet applied here.", func(v view) float64 { return float64(max(v.commit, v.applied) - v.applied) }),
		gauge("klamm_quorum_voters", "The number of voters.", func(v view) float64 { return float64(len(confState(v.roster).GetVoters())) }),
		prometheus.NewCounterFunc(prometheus.CounterOpts{Name: "klamm_quorum_elections_total", Help: "Elected leaders that this node has seen."},
			func() float64 { return float64(q.board.read().elections) }),
	} {
		if err := q.cfg.Metrics.Register(c); err != nil {
			return unregister, err
		}
		registered = append(registered, c)
	}
	return unregister, nil
}
