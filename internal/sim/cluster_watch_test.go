package sim_test

import (
	"context"
	"slices"
	"time"

	"github.com/klamm-io/klamm/internal/metadata"
	"github.com/klamm-io/klamm/internal/node"
	"github.com/klamm-io/klamm/internal/replica"
	"github.com/klamm-io/klamm/internal/sim"
)

// sampleEvery is how often replicas are looked at while the metadata stands still.
const sampleEvery = 300 * time.Millisecond

func (c *cluster) anyWatched() int32 { return c.rng.Int32N(int32(len(c.watched))) }

func (c *cluster) stateOf(image *metadata.Image, index int32) *metadata.Partition {
	return image.Topic(c.watched[index].Topic).Partition(c.watched[index].Index)
}

// hosted returns a node's replica of a watched partition, or nil.
func (c *cluster) hosted(n *node.Node, index int32) *replica.Partition {
	t := n.Image().Topic(c.watched[index].Topic)
	if t == nil || n.Replicas() == nil {
		return nil
	}
	return n.Replicas().Hosted(metadata.PartitionKey{Topic: t.ID, Index: c.watched[index].Index})
}

// watch writes down what a process believes and holds, for as long as it lives.
func (l *life) watch(n *node.Node) {
	seen := make([]sighting, len(l.cluster.watched))
	var term uint64
	for l.ctx.Err() == nil {
		if leader, _ := n.Quorum().Leader(); leader.Leading && leader.Term != term {
			term = leader.Term
			l.cluster.history.Add(sim.Presided{Node: l.id, Term: term})
			l.cluster.tally.add("elections of a controller", 1)
		}
		image := n.Image()
		for index := range int32(len(l.cluster.watched)) {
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
	if p := l.cluster.stateOf(image, index); p != nil && p != seen.assigned {
		if old := seen.assigned; old == nil || old.LeaderEpoch != p.LeaderEpoch || old.Leader != p.Leader {
			history.Add(sim.Assigned{Node: l.id, Partition: l.cluster.watched[index], Epoch: p.LeaderEpoch, Leader: p.Leader})
		}
		seen.assigned = p
		l.cluster.learn(index, p)
	}
	r := l.cluster.hosted(n, index)
	if r == nil {
		return
	}
	status := r.Status()
	if claim := (sim.Claimed{Node: l.id, Partition: l.cluster.watched[index], Epoch: status.LeaderEpoch}); status.Leads && claim != seen.claimed {
		seen.claimed = claim
		history.Add(claim)
	}
	if l.cluster.watched[index].Topic != steadyTopic {
		return
	}
	if !seen.reading || status.HighWatermark < seen.readTo {
		seen.readTo, seen.reading = status.HighWatermark, true
	}
	// A read fails on damage or with the process, and a repair reads everything again.
	seen.readTo, _ = l.readReplica(r, index, max(seen.readTo, heldFrom(status)), status.HighWatermark)
}

// learn keeps the newest state of a partition that any node has shown.
func (c *cluster) learn(index int32, p *metadata.Partition) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if old := c.partitions[index]; old == nil || p.PartitionEpoch > old.PartitionEpoch {
		c.partitions[index] = p
		c.note("%s is %+v", c.watched[index], *p)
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
	"klamm_replica_tier_restarts_total": tierRestarts,
	"klamm_replica_truncations_total":   "truncations",
	"klamm_replica_repairs_total":       "repairs of damaged logs",
	"klamm_controller_elections_total":  "elections",
	"klamm_compaction_cleanings_total":  "compaction: cleanings",
	"klamm_replica_rebuilds_total":      "compaction: replicas copied afresh",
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
