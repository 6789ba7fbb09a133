package controller

import (
	"slices"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/klamm-io/klamm/internal/metadata"
)

type metrics struct {
	// The elections, by where the new leader came from.
	inSync, eligible, recovered prometheus.Counter
}

func newMetrics(c *Controller) metrics {
	elections := prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "klamm_controller_elections_total",
		Help: "Changes of partition leader made here: to an in_sync replica, an eligible one, or one recovered by its log's position or uncleanly.",
	}, []string{"kind"})
	gauge := func(name, help string, value func(*metadata.Image) int) prometheus.Collector {
		return prometheus.NewGaugeFunc(prometheus.GaugeOpts{Name: name, Help: help}, func() float64 {
			// Only the active controller counts, so that a sum over the nodes is right.
			if c.checkActive() != nil {
				return 0
			}
			return float64(value(c.Image()))
		})
	}
	c.cfg.Metrics.MustRegister(elections,
		gauge("klamm_controller_active", "1 on the active controller.", func(*metadata.Image) int { return 1 }),
		gauge("klamm_controller_fenced_brokers", "Brokers taken for dead, on the active controller.", countFenced),
		gauge("klamm_controller_offline_partitions", "Partitions without a leader, on the active controller.", countOffline),
	)
	return metrics{
		inSync: elections.WithLabelValues("in_sync"), eligible: elections.WithLabelValues("eligible"), recovered: elections.WithLabelValues("recovered"),
	}
}

func countFenced(image *metadata.Image) (count int) {
	for _, b := range image.Brokers() {
		if b.Fenced {
			count++
		}
	}
	return count
}

func countOffline(image *metadata.Image) (count int) {
	for topic := range image.Topics() {
		for _, p := range topic.Partitions {
			if p.Leader == metadata.NoLeader {
				count++
			}
		}
	}
	return count
}

func (m metrics) count(before *metadata.Image, change metadata.Change) {
	for _, id := range change.Topics {
		was, is := before.TopicByID(id), change.Image.TopicByID(id)
		if was == nil || is == nil {
			continue
		}
		for i, old := range was.Partitions {
			switch leader := is.Partitions[i].Leader; {
			case leader == old.Leader || leader == metadata.NoLeader:
			case slices.Contains(old.ISR, leader):
				m.inSync.Inc()
			case slices.Contains(old.Eligible, leader):
				m.eligible.Inc()
			default:
				m.recovered.Inc()
			}
		}
	}
}
