package sim_test

import (
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/internal/sim"
)

// station is an input partition, and the transactional id and group under which one processor after another works on it.
type station struct {
	*pipeline
	id    string
	input sim.Partition
	// shard and groupShard are the partitions of its two coordinators.
	shard, groupShard sim.Partition
	// v2 is what each processor draws its version from. It is empty if they are franz-go's.
	v2 []bool
	// zombies are closed to wake the paused processors.
	zombies []chan struct{}
	// release lets one delayed request go.
	release chan struct{}
}

func (w *pipeline) addStation(name string, v2 ...bool) {
	id := fmt.Sprint(name, w.rng.IntN(10))
	w.stations = append(w.stations, &station{
		pipeline: w, id: id, v2: v2, input: sim.Partition{Topic: inputTopic, Index: int32(len(w.stations))}, release: make(chan struct{}),
		shard: txnShard(id), groupShard: groupShard(id),
	})
}

// appetite is how many inputs a transaction takes. Once the faults are over, what is left goes quickly.
func (w *pipeline) appetite(rng *rand.Rand) int {
	if isClosed(w.clients.winding) {
		return inputBatch
	}
	return 1 + rng.IntN(2)
}

// plan writes down a transaction with a plain output for each input, and for most a keyed one. Keys are
// soon left alone, so that no later write covers up a value that is lost or a key that comes back.
func (s *station) plan(rng *rand.Rand, instance int, inputs []*kgo.Record) sim.Begun {
	t := s.newTransaction(instance, inputs[0].Offset, inputs[len(inputs)-1].Offset+1)
	for _, r := range inputs {
		addOutput(&t, sim.Output{Partition: outputPartitions[r.Offset%2]})
		if rng.IntN(4) > 0 {
			addOutput(&t, sim.Output{Partition: keyedOutput, Key: fmt.Sprint(s.id, ".", r.Offset/4+rng.Int64N(2)), Tombstone: rng.IntN(4) == 0})
		}
	}
	s.history.Add(t)
	return t
}

// planFarewell writes down a transaction that would spoil every partition and the offset if it were committed.
func (s *station) planFarewell(instance int) sim.Begun {
	t := s.newTransaction(instance, inputRecords, inputRecords+1)
	addOutput(&t, sim.Output{Partition: outputPartitions[0]})
	addOutput(&t, sim.Output{Partition: outputPartitions[1]})
	addOutput(&t, sim.Output{Partition: keyedOutput, Key: s.id + ".1"})
	s.history.Add(t)
	return t
}

func (s *station) newTransaction(instance int, from, to int64) sim.Begun {
	return sim.Begun{Transaction: int(s.transactions.Add(1)), Instance: instance, Input: s.input, From: from, To: to}
}

func addOutput(t *sim.Begun, o sim.Output) {
	o.Transaction, o.Serial = t.Transaction, len(t.Outputs)
	t.Outputs = append(t.Outputs, o)
}

// announceEnding tells a plot that waits for it that a decision is near.
func (s *station) announceEnding() {
	select {
	case s.endings <- s:
	default:
	}
}

// acknowledged tells a plot that waits for it of a write.
func (c *cluster) acknowledged(p sim.Partition) {
	select {
	case c.clients.acks <- c.indexOf(p):
	default:
	}
}

func (c *cluster) indexOf(p sim.Partition) int32 { return int32(slices.Index(c.watched, p)) }

func (c *cluster) leaderEpoch(p sim.Partition) int32 {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.partitions[c.indexOf(p)].LeaderEpoch
}

// countFailovers returns a function that counts those of the station's coordinators since.
func (s *station) countFailovers() func() {
	own, groups := s.leaderEpoch(s.shard), s.leaderEpoch(s.groupShard)
	return func() {
		if s.leaderEpoch(s.shard) != own {
			s.tally.add(midFailovers, 1)
		}
		if s.leaderEpoch(s.groupShard) != groups {
			s.tally.add(midGroupFailovers, 1)
		}
	}
}
