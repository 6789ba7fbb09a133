package replica

import (
	"strconv"

	"github.com/prometheus/client_golang/prometheus"
)

var (
	partitionLabels = []string{"topic", "partition"}
	sizeDesc        = prometheus.NewDesc("klamm_log_size_bytes", "Size of a partition's segments.", partitionLabels, nil)
	startDesc       = prometheus.NewDesc("klamm_log_start_offset", "First offset of a partition that can be read.", partitionLabels, nil)
	endDesc         = prometheus.NewDesc("klamm_log_high_watermark", "End of a partition's committed records.", partitionLabels, nil)
	bytesInDesc     = prometheus.NewDesc("klamm_topic_produced_bytes_total", "Bytes of batches appended to a topic.", []string{"topic"}, nil)
	recordsInDesc   = prometheus.NewDesc("klamm_topic_produced_records_total", "Records appended to a topic.", []string{"topic"}, nil)
	bytesOutDesc    = prometheus.NewDesc("klamm_topic_fetched_bytes_total", "Bytes of batches fetched from a topic.", []string{"topic"}, nil)
	partitionsDesc  = prometheus.NewDesc("klamm_partitions", "Partitions on this node.", nil, nil)
	sessionsDesc    = prometheus.NewDesc("klamm_fetch_sessions", "Incremental fetch sessions.", nil, nil)
)

// Describe implements prometheus.Collector.
func (m *Manager) Describe(out chan<- *prometheus.Desc) {
	for _, d := range []*prometheus.Desc{sizeDesc, startDesc, endDesc, bytesInDesc, recordsInDesc, bytesOutDesc, partitionsDesc, sessionsDesc} {
		out <- d
	}
}

// Collect implements prometheus.Collector. Reading the partitions at each
// scrape keeps idle ones free of metric objects.
func (m *Manager) Collect(out chan<- prometheus.Metric) {
	emit := func(d *prometheus.Desc, kind prometheus.ValueType, value int64, labels ...string) {
		out <- prometheus.MustNewConstMetric(d, kind, float64(value), labels...)
	}
	type traffic struct{ bytesIn, recordsIn, bytesOut int64 }
	topics := map[string]traffic{}
	var count int64
	for p := range m.Partitions() {
		count++
		t := topics[p.id.Topic]
		topics[p.id.Topic] = traffic{t.bytesIn + p.bytesIn.Load(), t.recordsIn + p.recordsIn.Load(), t.bytesOut + p.bytesOut.Load()}
		bounds, index := p.currentBounds(), strconv.Itoa(int(p.id.Partition))
		emit(sizeDesc, prometheus.GaugeValue, p.SizeBytes(), p.id.Topic, index)
		emit(startDesc, prometheus.GaugeValue, bounds.Start, p.id.Topic, index)
		emit(endDesc, prometheus.GaugeValue, bounds.HighWatermark, p.id.Topic, index)
	}
	for name, t := range topics {
		emit(bytesInDesc, prometheus.CounterValue, t.bytesIn, name)
		emit(recordsInDesc, prometheus.CounterValue, t.recordsIn, name)
		emit(bytesOutDesc, prometheus.CounterValue, t.bytesOut, name)
	}
	emit(partitionsDesc, prometheus.GaugeValue, count)
	emit(sessionsDesc, prometheus.GaugeValue, int64(m.sessions.len()))
}
