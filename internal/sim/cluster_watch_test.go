package sim_test

import (
	"context"
	"slices"
	"time"

	"github.com/klamm-io/klamm/internal/coordinator/group"
	"github.com/klamm-io/klamm/internal/metadata"
	"github.com/klamm-io/klamm/internal/node"
	"github.com/klamm-io/klamm/internal/replica"
	"github.com/klamm-io/klamm/internal/sim"
)

// sampleEvery is how often replicas are looked at while the metadata stands still.
const sampleEvery = 300 * time.Millisecond

// watched is the partitions that are looked at and aimed at. An index is a place in it, which for steadyTopic is the partition's own.
var watched = [steadyPartitions + tablePartitions + offsetsPartitions]sim.Partition{
	{Topic: steadyTopic}, {Topic: steadyTopic, Index: 1}, {Topic: steadyTopic, Index: 2},
	{Topic: tableTopic}, {Topic: tableTopic, Index: 1},
	{Topic: group.Topic}, {Topic: group.Topic, Index: 1},
}

func (c *cluster) anyWatched() int32 { return c.rng.Int32N(int32(len(watched))) }

func stateOf(image *metadata.Image, index int32) *metadata.Partition {
	return image.Topic(watched[index].Topic).Partition(watched[index].Index)
}

// hosted returns a node's replica of a watched partition, or nil.
func hosted(n *node.Node, index int32) *replica.Partition {
	t := n.Image().Topic(watched[index].Topic)
	if t == nil || n.Replicas() == nil {
		return nil
	}
	return n.Replicas().Hosted(metadata.PartitionKey{Topic: t.ID, Index: watched[index].Index})
}

// watch writes down what a process believes and holds, for as long as it lives.
func (l *life) watch(n *node.Node) {
	var seen [len(watched)]sighting
	var term uint64
	for l.ctx.Err() == nil {
		if leader, _ := n.Quorum().Leader(); leader.Leading && leader.Term != term {
			term = leader.Term
			l.cluster.history.Add(sim.Presided{Node: l.id, Term: term})
			l.cluster.tally.add("elections of a controller", 1)
		}
		image := n.Image()
		for index := range int32(len(watched)) {
			l.sample(n, image, index, &seen[index])
		}
		ctx, cancel := context.WithTimeout(l.ctx, sampleEvery)
		if _, err := n.Await(ctx, func(m *metadata.Image) bool { return m != image }); err != nil {
			<-ctx.Done() // A node that is stopping answers at once.
		}
		cancel()
	}
}

// sighting is what has been written down of one replica.
type sighting struct {
	assigned *metadata.Partition
	claimed  sim.Claimed
	// readTo starts at the first high watermark seen: reading older records
	// would find damage for the node before a follower or a consumer met it.
	readTo  int64
	reading bool
}

func (l *life) sample(n *node.Node, image *metadata.Image, index int32, seen *sighting) {
	history := l.cluster.history
	if p := stateOf(image, index); p != nil && p != seen.assigned {
		if old := seen.assigned; old == nil || old.LeaderEpoch != p.LeaderEpoch || old.Leader != p.Leader {
			history.Add(sim.Assigned{Node: l.id, Partition: watched[index], Epoch: p.LeaderEpoch, Leader: p.Leader})
		}
		seen.assigned = p
		l.cluster.learn(index, p)
	}
	r := hosted(n, index)
	if r == nil {
		return
	}
	status := r.Status()
	if claim := (sim.Claimed{Node: l.id, Partition: watched[index], Epoch: status.LeaderEpoch}); status.Leads && claim != seen.claimed {
		seen.claimed = claim
		history.Add(claim)
	}
	if watched[index].Topic != steadyTopic {
		return
	}
	if !seen.reading || status.HighWatermark < seen.readTo {
		seen.readTo, seen.reading = status.HighWatermark, true
	}
	// A read fails on damage or with the process, and a repair reads everything again.
	seen.readTo, _ = l.readReplica(r, index, max(seen.readTo, status.Start), status.HighWatermark)
}

// learn keeps the newest state of a partition that any node has shown.
func (c *cluster) learn(index int32, p *metadata.Partition) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if old := c.partitions[index]; old == nil || p.PartitionEpoch > old.PartitionEpoch {
		c.partitions[index] = p
		c.note("%s is %+v", watched[index], *p)
	}
}

// replicasOf returns the machines of a partition: the leader or else the preferred one, then those in sync, then the rest.
func (c *cluster) replicasOf(index int32) (members []*member) {
	c.mu.Lock()
	defer c.mu.Unlock()
	p := c.partitions[index]
	for _, id := range slices.Concat([]int32{p.Leader}, p.ISR, p.Replicas) {
		if id != metadata.NoLeader && !slices.Contains(members, c.member(id)) {
			members = append(members, c.member(id))
		}
	}
	return members
}

// workCounters names the metrics that are added up over all processes.
var workCounters = map[string]string{
	"klamm_replica_truncations_total":  "truncations",
	"klamm_replica_repairs_total":      "repairs of damaged logs",
	"klamm_controller_elections_total": "elections",
	"klamm_compaction_cleanings_total": "compaction: cleanings",
	"klamm_replica_rebuilds_total":     "compaction: replicas copied afresh",
}

func (c *cluster) countWork(n *node.Node) {
	families, err := n.Metrics().Gather()
	if err != nil {
		c.clients.stuck("gathering metrics: %v", err)
	}
	for _, f := range families {
		what, ok := workCounters[f.GetName()]
		if !ok {
			continue
		}
		for _, metric := range f.GetMetric() {
			count := int(metric.GetCounter().GetValue())
			c.tally.add(what, count)
			for _, label := range metric.GetLabel() {
				c.tally.add(what+": "+label.GetValue(), count)
			}
		}
	}
}
