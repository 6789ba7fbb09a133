package controller

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/controller/balance"
	"github.com/klamm-io/klamm/internal/metadata"
)

// terrain is an image as a job of balancing sees it.
type terrain struct {
	*metadata.Image
	job      metadata.BalanceJob
	settings config.BalanceSettings
}

func newTerrain(s State) terrain {
	return terrain{s.Image, s.Image.Balance, s.Settings.Broker().Balance}
}

func (c *Controller) terrainOf(image *metadata.Image) terrain {
	return newTerrain(State{Image: image, Settings: c.settingsOf(image)})
}

// isGone reports whether a broker is down, and nobody waits for it.
func (t terrain) isGone(id int32) bool {
	b := t.Broker(id)
	return b == nil || !b.Active() && (t.IsDrained(id) || slices.Contains(t.job.Dead, id))
}

// isLost reports whether a replica is to be rebuilt from the others.
func (t terrain) isLost(p *metadata.Partition, id int32) bool {
	return t.isGone(id) || slices.Contains(p.Offline, id)
}

func (t terrain) role(id int32) balance.Role {
	switch {
	case t.IsDrained(id) || t.isGone(id):
		return balance.Leaving
	case !t.Broker(id).Active() || !t.TakesReplicas(id):
		return balance.Closed
	}
	return balance.Open
}

// trouble says why only lost replicas may be replaced now. It is empty if the cluster is healthy.
func (t terrain) trouble() string {
	for _, b := range t.Brokers() {
		if !b.Active() && !t.isGone(b.ID) {
			return fmt.Sprintf("broker %d is down; drain it if it will not be back", b.ID)
		}
	}
	for topic := range t.Topics() {
		for i, p := range topic.Partitions {
			if len(p.ISR) == len(p.Replicas) {
				continue
			}
			for _, id := range p.Replicas {
				if !slices.Contains(p.ISR, id) && !slices.Contains(p.Adding, id) && !t.isLost(p, id) && (p.Leader != metadata.NoLeader || len(p.Eligible) == 0) {
					return fmt.Sprintf("the replica of %s-%d on broker %d is not in sync", topic.Name, i, id)
				}
			}
		}
	}
	return ""
}

// rebuilds reports whether a move replaces a lost replica.
func (t terrain) rebuilds(m metadata.BalanceMove) bool {
	p := t.TopicByID(m.Partition.Topic).Partition(m.Partition.Index)
	return p != nil && slices.ContainsFunc(without(m.From, m.To...), func(id int32) bool { return t.isLost(p, id) })
}

// chart is a terrain with its sizes, for the planner.
type chart struct {
	terrain
	cluster balance.Cluster
	// keys names the cluster's partitions.
	keys []metadata.PartitionKey
}

// chart counts a partition that is being reassigned as having arrived. Neither that
// may move, nor one that is spared, nor one without a leader to copy from.
func (t terrain) chart(sizes map[int32]*Sizes, spared map[metadata.PartitionKey]bool) chart {
	c, owed := chart{terrain: t}, map[int32]int64{}
	sizeOn := func(id int32, key metadata.PartitionKey) int64 {
		if s := sizes[id]; s != nil {
			return s.Bytes[key]
		}
		return 0
	}
	for topic := range t.Topics() {
		for i, p := range topic.Partitions {
			key := metadata.PartitionKey{Topic: topic.ID, Index: int32(i)}
			part := balance.Partition{
				Topic: topic.Name, Replicas: without(p.Replicas, p.Removing...), Fixed: p.Reassigning() || p.Leader == metadata.NoLeader || spared[key],
				Lost: filter(p.Replicas, func(id int32) bool { return t.isLost(p, id) }),
			}
			for _, id := range p.Replicas {
				part.Bytes = max(part.Bytes, sizeOn(id, key))
			}
			for _, id := range p.Adding {
				owed[id] += part.Bytes - sizeOn(id, key)
			}
			c.cluster.Partitions, c.keys = append(c.cluster.Partitions, part), append(c.keys, key)
		}
	}
	for _, b := range t.Brokers() {
		room := max(cmp.Or(sizes[b.ID], &Sizes{}).Room-owed[b.ID], 0)
		c.cluster.Brokers = append(c.cluster.Brokers, balance.Broker{ID: b.ID, Rack: b.Rack, Role: t.role(b.ID), Room: room})
	}
	return c
}

func (c chart) plan(even bool) balance.Plan {
	return balance.Make(c.cluster, balance.Goal{Even: even, Tolerance: c.settings.Tolerance, ToleratedBytes: c.settings.ToleratedBytes})
}

// queue has the moves that restore lost replicas first, since a pause does not hold those up.
func (c chart) queue(plan balance.Plan) []metadata.BalanceMove {
	var first, rest []metadata.BalanceMove
	for _, m := range plan.Moves {
		move := metadata.BalanceMove{Partition: c.keys[m.Partition], From: c.cluster.Partitions[m.Partition].Replicas, To: m.To, Bytes: m.Bytes}
		if c.rebuilds(move) {
			first = append(first, move)
		} else {
			rest = append(rest, move)
		}
	}
	return append(first, rest...)
}

// obstacle words why the first of some replicas cannot leave.
func (c chart) obstacle(stuck []balance.Stuck) string {
	s := stuck[0]
	why := map[balance.Obstacle]string{
		balance.NoBroker: "every other broker that is running and takes replicas has one already; add a broker, or lower the replication factor",
		balance.NoRoom:   "no other broker has room for it beyond klamm.balance.reserve.percent",
		balance.IsFixed:  "it has no leader, or an operator has reassigned it",
	}[s.Why]
	text := fmt.Sprintf("%s-%d cannot leave broker %d: %s", c.cluster.Partitions[s.Partition].Topic, c.keys[s.Partition].Index, s.Broker, why)
	if len(stuck) > 1 {
		text += fmt.Sprintf(" (%d more replicas are stuck)", len(stuck)-1)
	}
	return text
}

// undrained says why a drained broker still has replicas. It is empty if none has.
func (c chart) undrained(plan balance.Plan) string {
	if stuck := slices.DeleteFunc(slices.Clone(plan.Stuck), func(s balance.Stuck) bool { return !c.IsDrained(s.Broker) }); len(stuck) > 0 {
		return c.obstacle(stuck)
	}
	for topic := range c.Topics() {
		if i := slices.IndexFunc(topic.Partitions, func(p *metadata.Partition) bool { return slices.ContainsFunc(p.Removing, c.IsDrained) }); i >= 0 {
			return fmt.Sprintf("%s-%d is still being reassigned", topic.Name, i)
		}
	}
	return ""
}
