package txn

import (
	"context"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/klamm-io/klamm/internal/coordinator"
)

// scrapePatience bounds a scrape's wait for the shards.
const scrapePatience = time.Second

// metrics is a prometheus.Collector for the transactions that a node coordinates.
type metrics struct {
	runtime                   *coordinator.Runtime[*Shard]
	ended                     *prometheus.CounterVec
	ids, open, ending, oldest *prometheus.Desc
}

func newMetrics(runtime *coordinator.Runtime[*Shard]) *metrics {
	desc := func(name, help string) *prometheus.Desc { return prometheus.NewDesc(name, help, nil, nil) }
	m := &metrics{
		runtime: runtime,
		ended: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "klamm_transactions_ended_total", Help: "Transactions whose outcome the node has decided.",
		}, []string{"outcome"}),
		ids:    desc("klamm_transactional_ids", "Transactional ids that the node coordinates."),
		open:   desc("klamm_transactions_open", "Transactions that the node coordinates and that are under way or ending."),
		ending: desc("klamm_transactions_ending", "Those of them that are decided and wait for their markers."),
		oldest: desc("klamm_transactions_oldest_open_seconds", "The age of the oldest of them."),
	}
	for _, why := range []outcome{committed, aborted, timedOut, takenOver} {
		m.ended.WithLabelValues(string(why))
	}
	return m
}

func (m *metrics) Describe(out chan<- *prometheus.Desc) {
	m.ended.Describe(out)
	for _, desc := range []*prometheus.Desc{m.ids, m.open, m.ending, m.oldest} {
		out <- desc
	}
}

type census struct {
	ids, open, ending int
	oldest            time.Duration
}

func (sh *Shard) census(s *coordinator.Step) census {
	c := census{ids: len(sh.ids), open: len(sh.open)}
	for _, t := range sh.open {
		if c.oldest = max(c.oldest, s.Now.Sub(time.UnixMilli(t.startedMs))); t.isEnding() {
			c.ending++
		}
	}
	return c
}

func (m *metrics) Collect(out chan<- prometheus.Metric) {
	m.ended.Collect(out)
	ctx, cancel := context.WithTimeout(context.Background(), scrapePatience)
	defer cancel()
	shards, _ := coordinator.AskAll(ctx, m.runtime, (*Shard).census) // One that is loading is missing from this scrape.
	var all census
	for _, c := range shards {
		all = census{all.ids + c.ids, all.open + c.open, all.ending + c.ending, max(all.oldest, c.oldest)}
	}
	out <- prometheus.MustNewConstMetric(m.ids, prometheus.GaugeValue, float64(all.ids))
	out <- prometheus.MustNewConstMetric(m.open, prometheus.GaugeValue, float64(all.open))
	out <- prometheus.MustNewConstMetric(m.ending, prometheus.GaugeValue, float64(all.ending))
	out <- prometheus.MustNewConstMetric(m.oldest, prometheus.GaugeValue, all.oldest.Seconds())
}
