package balance

import (
	"fmt"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
)

var even = Goal{Even: true, Tolerance: 0.1}

// striped has partitions on the first of some brokers only.
func striped(brokers, used, partitions, factor int, size func() int64) (c Cluster) {
	for id := range int32(brokers) {
		c.Brokers = append(c.Brokers, Broker{ID: id, Room: math.MaxInt64})
	}
	for i := range partitions {
		p := Partition{Topic: fmt.Sprint(i / 10), Bytes: size()}
		for r := range factor {
			p.Replicas = append(p.Replicas, int32((i+r)%used))
		}
		c.Partitions = append(c.Partitions, p)
	}
	return c
}

func drawCluster(rng *rand.Rand) (c Cluster) {
	brokers, racks := 1+rng.IntN(8), 1+rng.IntN(4)
	for id := range int32(brokers) {
		b := Broker{ID: id, Rack: fmt.Sprint(rng.IntN(racks)), Role: []Role{Open, Open, Open, Open, Closed, Leaving}[rng.IntN(6)], Room: math.MaxInt64}
		if rng.IntN(4) == 0 {
			b.Room = rng.Int64N(3000)
		}
		c.Brokers = append(c.Brokers, b)
	}
	used := 1 + rng.IntN(brokers+1)
	for range rng.IntN(60) {
		p := Partition{Topic: fmt.Sprint(rng.IntN(4)), Bytes: rng.Int64N(1 << rng.IntN(12)), Fixed: rng.IntN(10) == 0}
		for _, id := range rng.Perm(used)[:1+rng.IntN(min(used, 3))] {
			p.Replicas = append(p.Replicas, int32(id))
		}
		if rng.IntN(20) == 0 {
			p.Lost = p.Replicas[:1]
		}
		c.Partitions = append(c.Partitions, p)
	}
	return c
}

func TestPlansAreLawfulDeterministicAndFinal(t *testing.T) {
	for seed := range uint64(1500) {
		rng := rand.New(rand.NewPCG(seed, 0))
		c, goal := drawCluster(rng), Goal{Even: rng.IntN(5) > 0, Tolerance: rng.Float64() / 4, ToleratedBytes: rng.Int64N(200)}
		plan := Make(c, goal)
		if again := Make(c, goal); !reflect.DeepEqual(plan, again) {
			t.Fatalf("seed %d: the plans differ: %v and %v", seed, plan, again)
		}
		after := c.After(plan.Moves)
		after.Brokers = slices.Clone(c.Brokers)
		for _, m := range plan.Moves {
			if fault := judge(after.Brokers, c.Partitions[m.Partition], m); fault != "" {
				t.Fatalf("seed %d: %+v %s: %+v", seed, m, fault, c.Partitions[m.Partition])
			}
		}
		for i, p := range after.Partitions {
			for _, id := range p.Replicas {
				leaving := int(id) == len(c.Brokers) || c.Brokers[id].Role == Leaving || slices.Contains(p.Lost, id)
				if leaving != slices.ContainsFunc(plan.Stuck, func(s Stuck) bool { return s.Partition == i && s.Broker == id }) {
					t.Fatalf("seed %d: %+v, and stuck are %v", seed, p, plan.Stuck)
				}
			}
		}
		if next := Make(after, goal); len(next.Moves) > 0 {
			t.Fatalf("seed %d: after %v come %v", seed, plan.Moves, next.Moves)
		}
	}
}

// judge also takes the room that a move uses.
func judge(brokers []Broker, p Partition, m Move) string {
	if p.Fixed || len(slices.Compact(slices.Sorted(slices.Values(m.To)))) != len(p.Replicas) {
		return "moves a fixed partition or changes the factor"
	}
	racks := func(ids []int32) int {
		seen := map[string]bool{}
		for _, id := range ids {
			if int(id) < len(brokers) && brokers[id].Role != Leaving && !slices.Contains(p.Lost, id) {
				seen[brokers[id].Rack] = true
			}
		}
		return len(seen)
	}
	if racks(m.To) < racks(p.Replicas) {
		return "loses a rack"
	}
	for _, id := range m.To {
		if !slices.Contains(p.Replicas, id) {
			if brokers[id].Room -= p.Bytes; brokers[id].Role != Open || brokers[id].Room < 0 {
				return "uses a broker that is closed or full"
			}
		}
	}
	return ""
}

func TestANewBrokerGetsItsShareAndLittleElseMoves(t *testing.T) {
	for seed, partitions := range []int{24, 30, 50, 100, 300, 100_000} {
		rng := rand.New(rand.NewPCG(uint64(seed), 0))
		c := striped(4, 3, partitions, 2+seed%2, func() int64 { return 500 + rng.Int64N(1000) })
		plan := Make(c, even)
		var copied int64
		for _, m := range plan.Moves {
			copied += m.Bytes
		}
		loads := c.After(plan.Moves).Loads()
		for id, l := range loads {
			if ratio := float64(loads[3].Bytes) / float64(l.Bytes); ratio < 0.9 || ratio > 1.1 || math.Abs(float64(l.Leaders-loads[3].Leaders)) > max(1, float64(partitions)/40) {
				t.Errorf("of %d partitions, broker %d has %+v and the new one %+v", partitions, id, l, loads[3])
			}
		}
		if copied > loads[3].Bytes*11/10 {
			t.Errorf("of %d partitions, %d bytes are copied to place %d", partitions, copied, loads[3].Bytes)
		}
	}
}

func TestEmptyPartitionsAreEvenedByCount(t *testing.T) {
	c := striped(4, 3, 12, 3, func() int64 { return 0 })
	for id, load := range c.After(Make(c, even).Moves).Loads() {
		if load != (Load{Replicas: 9, Leaders: 3}) {
			t.Errorf("broker %d has %+v", id, load)
		}
	}
}

func TestRacksAreMended(t *testing.T) {
	c := striped(4, 2, 8, 2, func() int64 { return 100 })
	c.Brokers[2].Rack, c.Brokers[3].Rack = "b", "b"
	for _, p := range c.After(Make(c, even).Moves).Partitions {
		if c.Brokers[p.Replicas[0]].Rack == c.Brokers[p.Replicas[1]].Rack {
			t.Errorf("%v share a rack", p.Replicas)
		}
	}
}

func TestASmallDifferenceMovesNothing(t *testing.T) {
	c := striped(3, 3, 300, 1, func() int64 { return 100 })
	c.Partitions[0].Bytes += 900
	if plan := Make(c, even); len(plan.Moves) > 0 {
		t.Errorf("a difference of 9%% gave %v", plan.Moves)
	}
	c.Partitions[0].Bytes += 300
	if plan := Make(c, even); len(plan.Moves) == 0 {
		t.Error("a difference of 12% gave no move")
	}
	if plan := Make(c, Goal{Even: true, Tolerance: 0.1, ToleratedBytes: 1200}); len(plan.Moves) > 0 {
		t.Errorf("a difference of tolerated bytes gave %v", plan.Moves)
	}
}

func TestSteadyUnevenGrowthComesToRest(t *testing.T) {
	for seed := range uint64(20) {
		rng := rand.New(rand.NewPCG(seed, 0))
		c := striped(5, 5, 40, 2, func() int64 { return 1000 })
		rates := make([]int64, len(c.Partitions))
		for i := range rates {
			rates[i] = rng.Int64N(1 << rng.IntN(10))
		}
		var late int
		for round := range 200 {
			for i, rate := range rates {
				c.Partitions[i].Bytes += rate + rng.Int64N(rate/4+1)
			}
			plan := Make(c, even)
			if c = c.After(plan.Moves); round >= 100 && len(plan.Moves) > 0 {
				late++
			}
		}
		if late > 3 {
			t.Errorf("seed %d: %d of the last 100 rounds had moves", seed, late)
		}
	}
}
