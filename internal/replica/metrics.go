package replica

import (
	"strconv"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

var (
	partitionLabels = []string{topicLabel, partitionLabel}
	sizeDesc        = prometheus.NewDesc("klamm_log_size_bytes", "Size of a partition's segments.", partitionLabels, nil)
	startDesc       = prometheus.NewDesc("klamm_log_start_offset", "First offset of a partition that can be read.", partitionLabels, nil)
	endDesc         = prometheus.NewDesc("klamm_log_high_watermark", "End of a partition's committed records.", partitionLabels, nil)
	bytesInDesc     = prometheus.NewDesc("klamm_topic_produced_bytes_total", "Bytes of batches appended to a topic.", []string{"topic"}, nil)
	recordsInDesc   = prometheus.NewDesc("klamm_topic_produced_records_total", "Records appended to a topic.", []string{"topic"}, nil)
	bytesOutDesc    = prometheus.NewDesc("klamm_topic_fetched_bytes_total", "Bytes of batches fetched from a topic.", []string{"topic"}, nil)
	partitionsDesc  = prometheus.NewDesc("klamm_partitions", "Partitions on this node.", nil, nil)
	sessionsDesc    = prometheus.NewDesc("klamm_fetch_sessions", "Incremental fetch sessions.", nil, nil)

	lagDesc             = prometheus.NewDesc("klamm_replica_lag_records", "Committed records that a follower on this node lacks.", partitionLabels, nil)
	leadersDesc         = prometheus.NewDesc("klamm_leader_partitions", "Partitions that this node leads.", nil, nil)
	underReplicatedDesc = prometheus.NewDesc("klamm_under_replicated_partitions", "Partitions led here with a replica that is not in sync.", nil, nil)
	underMinISRDesc     = prometheus.NewDesc("klamm_under_min_isr_partitions", "Partitions led here that have too few in-sync replicas to commit.", nil, nil)
	damagedDesc         = prometheus.NewDesc("klamm_damaged_replicas", "Replicas on this node with damage that is not yet repaired.", nil, nil)
	isrChangesDesc      = prometheus.NewDesc("klamm_isr_changes_total", "Changes to the in-sync sets of partitions led here.", []string{"kind"}, nil)
	truncationsDesc     = prometheus.NewDesc("klamm_replica_truncations_total", "Times that a follower dropped records which its leader lacks.", nil, nil)
	repairsDesc         = prometheus.NewDesc("klamm_replica_repairs_total", "Times that a damaged replica was cut, to be copied again.", nil, nil)
	rebuildsDesc        = prometheus.NewDesc("klamm_replica_rebuilds_total", "Times that a compacted replica was emptied, to be copied afresh.", nil, nil)
	blockedDesc         = prometheus.NewDesc("klamm_compaction_blocking_offsets",
		"Offsets that a replica must clean before the expired tombstones and markers of a partition led here can go.", []string{"topic", "partition", "replica"}, nil)
	copiedDesc = prometheus.NewDesc("klamm_replica_copied_bytes_total", "Bytes of batches copied from leaders.", nil, nil)

	stableLagDesc  = prometheus.NewDesc("klamm_log_last_stable_offset_lag", "Committed offsets of a partition that an open transaction keeps from read_committed.", partitionLabels, nil)
	openDesc       = prometheus.NewDesc("klamm_partition_open_transactions", "Transactions open in the partitions led here, counted once for each partition.", nil, nil)
	oldestOpenDesc = prometheus.NewDesc("klamm_partition_oldest_transaction_age_seconds", "Time since the first write of the oldest of them.", nil, nil)
)

type counters struct {
	shrinks, expansions, truncations, repairs, rebuilds, copiedBytes atomic.Int64
}

// CountFetched adds to the topic's traffic the bytes that a consumer got other than by Fetch.
func (p *Partition) CountFetched(bytes int) { p.bytesOut.Add(int64(bytes)) }

// census counts replicas by their condition.
type census struct {
	all, leaders, underReplicated, underMinISR, damaged int64
	// oldestMs is when the oldest open transaction began, and starts as the time of the census.
	open, oldestMs int64
}

// add reports whether the replica is a follower.
func (c *census) add(p *Partition) (follows bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	c.all++
	if p.damaged {
		c.damaged++
	}
	if p.leader != nil {
		c.leaders++
		if count, oldestMs := p.log.OpenTransactions(); count > 0 {
			c.open, c.oldestMs = c.open+int64(count), min(c.oldestMs, oldestMs)
		}
		if len(p.state.ISR) < len(p.state.Replicas)-len(p.state.Adding) {
			c.underReplicated++
		}
		if len(p.state.ISR) < p.minISR {
			c.underMinISR++
		}
	}
	return p.fetcher != nil
}

// Describe implements prometheus.Collector.
func (m *Manager) Describe(out chan<- *prometheus.Desc) {
	for _, d := range []*prometheus.Desc{
		sizeDesc, startDesc, endDesc, bytesInDesc, recordsInDesc, bytesOutDesc, partitionsDesc, sessionsDesc,
		lagDesc, leadersDesc, underReplicatedDesc, underMinISRDesc, damagedDesc, isrChangesDesc, truncationsDesc, repairsDesc, copiedDesc,
		rebuildsDesc, blockedDesc, stableLagDesc, openDesc, oldestOpenDesc,
	} {
		out <- d
	}
	for _, d := range tierDescs {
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
	nowMs := time.Now().UnixMilli()
	count := census{oldestMs: nowMs}
	var pairs labelPairs
	for p := range m.Partitions() {
		t := topics[p.id.Topic]
		topics[p.id.Topic] = traffic{t.bytesIn + p.bytesIn.Load(), t.recordsIn + p.recordsIn.Load(), t.bytesOut + p.bytesOut.Load()}
		bounds, labels := p.Status(), pairs.of(p)
		gauge := func(d *prometheus.Desc, value int64) {
			out <- &partitionGauge{desc: d, labels: labels, value: float64(value)}
		}
		gauge(sizeDesc, p.SizeBytes())
		gauge(startDesc, bounds.Start)
		gauge(endDesc, bounds.HighWatermark)
		p.collectTier(bounds.Leads, gauge)
		if lag := bounds.HighWatermark - bounds.LastStable; lag > 0 {
			gauge(stableLagDesc, lag)
		}
		for id, offsets := range p.blockers() {
			emit(blockedDesc, prometheus.GaugeValue, offsets, p.id.Topic, strconv.Itoa(int(p.id.Partition)), strconv.Itoa(int(id)))
		}
		if count.add(p) {
			gauge(lagDesc, p.Lag())
		}
	}
	for name, t := range topics {
		emit(bytesInDesc, prometheus.CounterValue, t.bytesIn, name)
		emit(recordsInDesc, prometheus.CounterValue, t.recordsIn, name)
		emit(bytesOutDesc, prometheus.CounterValue, t.bytesOut, name)
	}
	emit(partitionsDesc, prometheus.GaugeValue, count.all)
	emit(leadersDesc, prometheus.GaugeValue, count.leaders)
	emit(underReplicatedDesc, prometheus.GaugeValue, count.underReplicated)
	emit(underMinISRDesc, prometheus.GaugeValue, count.underMinISR)
	emit(openDesc, prometheus.GaugeValue, count.open)
	out <- prometheus.MustNewConstMetric(oldestOpenDesc, prometheus.GaugeValue, float64(nowMs-count.oldestMs)/1000)
	emit(damagedDesc, prometheus.GaugeValue, count.damaged)
	emit(isrChangesDesc, prometheus.CounterValue, m.counters.shrinks.Load(), "shrink")
	emit(isrChangesDesc, prometheus.CounterValue, m.counters.expansions.Load(), "expand")
	emit(truncationsDesc, prometheus.CounterValue, m.counters.truncations.Load())
	emit(repairsDesc, prometheus.CounterValue, m.counters.repairs.Load())
	emit(rebuildsDesc, prometheus.CounterValue, m.counters.rebuilds.Load())
	emit(copiedDesc, prometheus.CounterValue, m.counters.copiedBytes.Load())
	emit(failedDesc, prometheus.CounterValue, m.tiering.failedUploads.Load())
	emit(restoresDesc, prometheus.CounterValue, m.tiering.restores.Load(), "follower")
	emit(restoresDesc, prometheus.CounterValue, m.tiering.rejoins.Load(), "leader")
	emit(sessionsDesc, prometheus.GaugeValue, int64(m.sessions.len()))
}
