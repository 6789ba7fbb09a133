package queue

import (
	"unicode/utf8"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/klamm-io/klamm/internal/queue/delivery"
)

const (
	// A scrape reports at most maxSeries pairs of group and topic, and no group whose id is over maxLabelBytes.
	maxSeries     = 5000
	maxLabelBytes = 512
)

type measure struct {
	desc *prometheus.Desc
	kind prometheus.ValueType
	of   func(delivery.Stats) int64
}

func newMeasure(kind prometheus.ValueType, name, help string, of func(delivery.Stats) int64) measure {
	return measure{prometheus.NewDesc(name, help, []string{"group", "topic"}, nil), kind, of}
}

const gauge, counter = prometheus.GaugeValue, prometheus.CounterValue

var (
	measures = [...]measure{
		newMeasure(gauge, "klamm_queue_backlog_records", "Offsets that a share group has not settled.", func(s delivery.Stats) int64 { return s.Backlog }),
		newMeasure(gauge, "klamm_queue_in_flight_records", "Records that share consumers hold.", func(s delivery.Stats) int64 { return s.InFlight }),
		newMeasure(gauge, "klamm_queue_delayed_records", "Records that wait out a back-off.", func(s delivery.Stats) int64 { return s.Delayed }),
		newMeasure(gauge, "klamm_queue_archiving_records", "Records whose dead letter is not yet written.", func(s delivery.Stats) int64 { return s.Archiving }),
		newMeasure(counter, "klamm_queue_accepted_total", "Records accepted.", func(s delivery.Stats) int64 { return s.Accepted }),
		newMeasure(counter, "klamm_queue_released_total", "Records released, by their holder or its leaving.", func(s delivery.Stats) int64 { return s.Released }),
		newMeasure(counter, "klamm_queue_rejected_total", "Records rejected.", func(s delivery.Stats) int64 { return s.Rejected }),
		newMeasure(counter, "klamm_queue_expired_total", "Locks of records that ran out.", func(s delivery.Stats) int64 { return s.Expired }),
		newMeasure(counter, "klamm_queue_redelivered_total", "Deliveries of a record after its first.", func(s delivery.Stats) int64 { return s.Redelivered }),
		newMeasure(counter, "klamm_queue_archived_total", "Records given up, as rejected or out of deliveries.", func(s delivery.Stats) int64 { return s.Archived }),
		newMeasure(counter, "klamm_queue_dead_letters_total", "Records written to a dead-letter topic.", func(s delivery.Stats) int64 { return s.DeadLettered }),
	}
	sessionsDesc = prometheus.NewDesc("klamm_queue_sessions", "Share sessions.", nil, nil)
	lanesDesc    = prometheus.NewDesc("klamm_queue_partitions", "Pairs of share group and partition that are open on this node.", nil, nil)
	omittedDesc  = prometheus.NewDesc("klamm_queue_metrics_omitted", "Pairs of share group and topic that are left out of the other series.", nil, nil)
)

type series struct{ group, topic string }

// readings has a value for each of the measures.
type readings [len(measures)]int64

// A tally keeps a series' counters from falling when one of its lanes closes.
type tally struct {
	open   int
	closed readings
}

func (l *lane) series() series { return series{l.key.Group, l.topic} }

func (s *Service) countOpenedLocked(l *lane) {
	if s.tallies[l.series()] == nil {
		s.tallies[l.series()] = new(tally)
	}
	s.tallies[l.series()].open++
}

func (s *Service) countClosedLocked(l *lane) {
	t := s.tallies[l.series()]
	if t.open--; t.open == 0 {
		delete(s.tallies, l.series())
		return
	}
	stats := l.Stats()
	for i, m := range measures {
		if m.kind == counter {
			t.closed[i] += m.of(stats)
		}
	}
}

// Describe implements prometheus.Collector.
func (s *Service) Describe(out chan<- *prometheus.Desc) {
	for _, m := range measures {
		out <- m.desc
	}
	out <- sessionsDesc
	out <- lanesDesc
	out <- omittedDesc
}

// Collect implements prometheus.Collector.
func (s *Service) Collect(out chan<- prometheus.Metric) {
	sums := map[series]*readings{}
	s.mu.Lock()
	for key, t := range s.tallies {
		if len(sums) < maxSeries && len(key.group) <= maxLabelBytes && utf8.ValidString(key.group) {
			sums[key] = new(t.closed)
		}
	}
	sessions, omitted, open := len(s.sessions), len(s.tallies)-len(sums), s.lanesLocked()
	s.mu.Unlock()
	for _, l := range open {
		if sum := sums[l.series()]; sum != nil {
			stats := l.Stats()
			for i, m := range measures {
				sum[i] += m.of(stats)
			}
		}
	}
	for key, sum := range sums {
		for i, m := range measures {
			out <- prometheus.MustNewConstMetric(m.desc, m.kind, float64(sum[i]), key.group, key.topic)
		}
	}
	out <- prometheus.MustNewConstMetric(sessionsDesc, gauge, float64(sessions))
	out <- prometheus.MustNewConstMetric(lanesDesc, gauge, float64(len(open)))
	out <- prometheus.MustNewConstMetric(omittedDesc, gauge, float64(omitted))
}
