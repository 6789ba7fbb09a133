package group

import (
	"context"
	"strconv"
	"sync"
	"sync/atomic"
	"time"
	"unicode/utf8"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/coordinator"
	"github.com/klamm-io/klamm/internal/coordinator/group/share"
	"github.com/klamm-io/klamm/internal/metadata"
)

const (
	// maxReported bounds the groups and offsets that have series of their own, on one node.
	maxReported = 50_000
	// maxLabelBytes bounds the id of such a group, which each of its series repeats.
	maxLabelBytes = 512
	// scrapePatience bounds a scrape's wait for the shards, then that for share state, and then that for the ends.
	scrapePatience = time.Second
	// maxQueueReads bounds the share groups whose state a scrape reads at once.
	maxQueueReads = 64
)

// EndFinder returns the high watermarks of those partitions whose leaders answer before ctx ends.
type EndFinder func(context.Context, []metadata.PartitionKey) map[metadata.PartitionKey]int64

// Metrics is a prometheus.Collector for the groups that a node coordinates. It
// keeps nothing between scrapes, so a group's series move with its coordinator.
type Metrics struct {
	service                                  *Service
	ends                                     EndFinder
	groups, members, committed, lag, omitted *prometheus.Desc
}

// NewMetrics returns the metrics of a service.
func NewMetrics(service *Service, ends EndFinder) *Metrics {
	desc := func(name, help string, labels ...string) *prometheus.Desc {
		return prometheus.NewDesc(name, help, labels, nil)
	}
	return &Metrics{
		service: service, ends: ends,
		groups:    desc("klamm_groups", "Groups that the node coordinates.", "type", "state"),
		members:   desc("klamm_group_members", "Members of a group.", "group"),
		committed: desc("klamm_group_committed_offset", "The offset that a group has committed.", "group", "topic", "partition"),
		lag:       desc("klamm_group_lag_records", "How far a group's committed offset is behind the high watermark, or a share group's backlog.", "group", "topic", "partition"),
		omitted:   desc("klamm_group_metrics_omitted", "Groups whose own series are left out, because of a limit or of their ids."),
	}
}

// census is what one shard tells a scrape.
type census struct {
	kinds   map[kind]int
	groups  []progress
	omitted int
}

type kind struct{ protocol, state string }

type progress struct {
	id        string
	members   int
	positions []position
	// queued has a share group's partitions as of image, and queue what the share coordinator has said of them.
	image  *metadata.Image
	queued []kmsg.DescribeShareGroupOffsetsRequestGroupTopic
	queue  *share.Progress
}

type position struct {
	topic  string
	key    metadata.PartitionKey
	offset int64
}

// census reports a group whole or not at all, so that a sum of its lags never misleads.
func (sh *Shard) census(image *metadata.Image, room *atomic.Int64) census {
	c := census{kinds: map[kind]int{}}
	for _, id := range sh.ids() {
		g := sh.groups[id]
		c.kinds[kind{g.protocol().Type(), g.protocol().State()}]++
		size := int64(1 + g.offsets.Len())
		var queued []kmsg.DescribeShareGroupOffsetsRequestGroupTopic
		if p, ok := as[*share.Group](g); ok {
			queued = p.Initialized(image)
		}
		for _, topic := range queued {
			size += int64(len(topic.Partitions))
		}
		if len(id) > maxLabelBytes || !utf8.ValidString(id) || size > room.Load() {
			c.omitted++
			continue
		}
		room.Add(-size)
		c.groups = append(c.groups, progress{id: id, members: g.protocol().Size(), positions: g.positions(image), image: image, queued: queued})
	}
	return c
}

func (g *group) positions(image *metadata.Image) (positions []position) {
	for _, name := range g.offsets.Topics() {
		topic := image.Topic(name)
		for _, index := range g.offsets.Partitions(name) {
			// A negative offset is how some clients commit that they have none.
			if c, ok := g.offsets.Get(name, index); ok && c.IsOf(topic) && c.Offset >= 0 {
				positions = append(positions, position{name, metadata.PartitionKey{Topic: topic.ID, Index: index}, c.Offset})
			}
		}
	}
	return positions
}

// Describe implements prometheus.Collector.
func (m *Metrics) Describe(out chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{m.groups, m.members, m.committed, m.lag, m.omitted} {
		out <- desc
	}
}

// Collect implements prometheus.Collector.
func (m *Metrics) Collect(out chan<- prometheus.Metric) {
	gauge := func(desc *prometheus.Desc, value int64, labels ...string) {
		out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, float64(value), labels...)
	}
	all := m.count()
	for k, count := range all.kinds {
		gauge(m.groups, int64(count), k.protocol, k.state)
	}
	gauge(m.omitted, int64(all.omitted))
	m.readQueues(all.groups)
	ends := m.findEnds(all.groups)
	for _, g := range all.groups {
		gauge(m.members, int64(g.members), g.id)
		for _, p := range g.positions {
			labels := []string{g.id, p.topic, strconv.Itoa(int(p.key.Index))}
			gauge(m.committed, p.offset, labels...)
			if end, known := ends[p.key]; known {
				gauge(m.lag, max(end-p.offset, 0), labels...)
			}
		}
		if g.queue == nil {
			continue
		}
		for _, topic := range g.queue.Show(ends) {
			for _, p := range topic.Partitions {
				if p.Lag >= 0 {
					gauge(m.lag, p.Lag, g.id, topic.Topic, strconv.Itoa(int(p.Partition)))
				}
			}
		}
	}
}

// readQueues lets a share group have a lag while it has no members, when no leader has its partitions open.
func (m *Metrics) readQueues(groups []progress) {
	ctx, cancel := context.WithTimeout(context.Background(), scrapePatience)
	defer cancel()
	turns := make(chan struct{}, maxQueueReads)
	var reads sync.WaitGroup
	for i := range groups {
		if g := &groups[i]; len(g.queued) > 0 && ctx.Err() == nil {
			turns <- struct{}{}
			reads.Go(func() {
				g.queue = share.ReadProgress(ctx, m.service.queues.Store, g.image, g.id, g.queued)
				<-turns
			})
		}
	}
	reads.Wait()
}

// count sums up the shards that answer. One that is loading has no series for now.
func (m *Metrics) count() census {
	ctx, cancel := context.WithTimeout(context.Background(), scrapePatience)
	defer cancel()
	var room atomic.Int64
	room.Store(maxReported)
	parts, _ := coordinator.AskAll(ctx, m.service.Runtime, func(sh *Shard, s *coordinator.Step) census {
		return sh.census(s.Image, &room)
	})
	all, seen := census{kinds: map[kind]int{}}, map[string]bool{}
	for _, part := range parts {
		for k, count := range part.kinds {
			all.kinds[k] += count
		}
		all.omitted += part.omitted
		// Two shards can hold one id once their topic has gained partitions, and a repeated series fails the scrape.
		for _, g := range part.groups {
			if !seen[g.id] {
				seen[g.id], all.groups = true, append(all.groups, g)
			}
		}
	}
	return all
}

func (m *Metrics) findEnds(groups []progress) map[metadata.PartitionKey]int64 {
	var keys []metadata.PartitionKey
	seen := map[metadata.PartitionKey]bool{}
	add := func(more ...metadata.PartitionKey) {
		for _, key := range more {
			if !seen[key] {
				seen[key], keys = true, append(keys, key)
			}
		}
	}
	for _, g := range groups {
		for _, p := range g.positions {
			add(p.key)
		}
		if g.queue != nil {
			add(g.queue.Started...)
		}
	}
	if len(keys) == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), scrapePatience)
	defer cancel()
	return m.ends(ctx, keys)
}
