// Package balance plans where replicas should be.
//
// # Contract
//
// Make is a pure function, and equal clusters give equal plans. In order of
// rank it empties the brokers that are leaving, spreads each partition over
// the racks, and evens bytes, then replicas, then preferred leaders. No aim is
// served at the cost of an earlier one, and no partition's factor changes.
//
// A plan is a fixed point: for the cluster that results, with the room that is
// left, Make finds no move. It does not count on room that its own moves free,
// so they can run in any order.
package balance

import "slices"

// Role says what a plan may do with a broker.
type Role uint8

const (
	// Open brokers give and take replicas.
	Open Role = iota
	// Closed brokers keep what they have, and take nothing.
	Closed
	// Leaving brokers lose all their replicas.
	Leaving
)

// Broker is a place for replicas.
type Broker struct {
	ID   int32
	Rack string
	Role Role
	// Room is the bytes that it can take.
	Room int64
}

// Partition is a partition's placement.
type Partition struct {
	Topic string
	// Replicas has the preferred leader first. One on a broker that the cluster does not list is leaving.
	Replicas []int32
	// Lost replicas are replaced, though their brokers stay.
	Lost []int32
	// Bytes is the size of one replica.
	Bytes int64
	// Fixed is set if the partition must stay as it is.
	Fixed bool
}

// Cluster is what a plan starts from.
type Cluster struct {
	Brokers    []Broker
	Partitions []Partition
}

// Goal says how far a plan goes.
type Goal struct {
	// Even asks for more than to replace the replicas that are leaving or lost.
	Even bool
	// Tolerance is the dead band: two brokers may differ by this share of the mean,
	// and always by ToleratedBytes. Once that is exceeded, a plan aims at half of it.
	Tolerance      float64
	ToleratedBytes int64
}

// Move gives a partition other replicas, or the same in another order.
type Move struct {
	// Partition is an index of Cluster.Partitions.
	Partition int
	To        []int32
	// Bytes is what must be copied.
	Bytes int64
}

// Obstacle is why a replica cannot leave.
type Obstacle uint8

// The obstacles.
const (
	IsFixed Obstacle = iota
	NoBroker
	NoRoom
)

// Stuck is a replica that should leave its broker, and cannot.
type Stuck struct {
	Partition int
	Broker    int32
	Why       Obstacle
}

// Plan lists its moves and its stuck replicas in order of partition.
type Plan struct {
	Moves []Move
	Stuck []Stuck
}

// Make plans. It changes nothing in c.
func Make(c Cluster, goal Goal) Plan {
	p := newPlanner(c, goal)
	// Every step lowers a measure and raises none of higher rank, so this ends.
	for moved := true; moved; {
		moved = p.evacuate() || goal.Even && (p.mendRacks() || p.evenBytes() || p.evenReplicas() || p.evenLeaders())
	}
	plan := Plan{Stuck: p.stuck()}
	for i, part := range p.parts {
		if slices.Equal(part.on, part.began) {
			continue
		}
		move := Move{Partition: i}
		for _, b := range part.on {
			if move.To = append(move.To, b.ID); !slices.Contains(part.began, b) {
				move.Bytes += part.Bytes
			}
		}
		plan.Moves = append(plan.Moves, move)
	}
	return plan
}

// Load is what one broker holds.
type Load struct {
	Bytes    int64 `json:"bytes"`
	Replicas int   `json:"replicas"`
	// Leaders counts the partitions that prefer the broker.
	Leaders int `json:"leaders"`
}

// After returns the cluster as some moves leave it.
func (c Cluster) After(moves []Move) Cluster {
	c.Partitions = slices.Clone(c.Partitions)
	for _, m := range moves {
		c.Partitions[m.Partition].Replicas = m.To
	}
	return c
}

// Loads returns the load of each broker that has a replica.
func (c Cluster) Loads() map[int32]Load {
	loads := map[int32]Load{}
	for _, p := range c.Partitions {
		for i, id := range p.Replicas {
			load := loads[id]
			load.Bytes += p.Bytes
			if load.Replicas++; i == 0 {
				load.Leaders++
			}
			loads[id] = load
		}
	}
	return loads
}
