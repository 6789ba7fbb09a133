package assign

import (
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
)

// score is what uniform minimizes, in order: the sum of the squared counts, moves,
// partitions outside their member's rack, and the sum of the squared counts by topic.
func (in input) score(owners map[partition]int) []int {
	score := make([]int, 4)
	load, byTopic := make([]int, len(in.members)), make([]int, len(in.members)*len(in.topics))
	for p, m := range owners {
		score[0] += 2*load[m] + 1
		load[m]++
		if !slices.Contains(in.members[m].Current[in.topics[p.topic].ID], p.number) {
			score[1]++
		}
		if !in.local(p, m) {
			score[2]++
		}
		score[3] += 2*byTopic[m*len(in.topics)+p.topic] + 1
		byTopic[m*len(in.topics)+p.topic]++
	}
	return score
}

// everyWay calls visit with owners set to each way of giving the partitions to subscribers.
func (in input) everyWay(partitions []partition, owners map[partition]int, visit func()) {
	if len(partitions) == 0 {
		visit()
		return
	}
	for _, m := range in.subscribers(partitions[0].topic) {
		owners[partitions[0]] = m
		in.everyWay(partitions[1:], owners, visit)
	}
}

func TestUniformMatchesBruteForce(t *testing.T) {
	for seed := range uint64(4000) {
		in, _ := arbitrary(seed, 4, 3, 4)
		owners := in.owners(t, uniform(in.topics, in.members))
		if len(owners) > 7 {
			continue
		}
		got := in.score(owners)[:3]
		in.everyWay(slices.Collect(maps.Keys(owners)), owners, func() {
			if other := in.score(owners)[:3]; slices.Compare(other, got) < 0 {
				t.Fatalf("seed %d: scored %v, but %v scores %v", seed, got, owners, other)
			}
		})
	}
}

func TestUniformLeavesNoBetterMoveOrExchange(t *testing.T) {
	for seed := range uint64(600) {
		in, _ := arbitrary(seed, 6, 4, 8)
		owners := in.owners(t, uniform(in.topics, in.members))
		got := in.score(owners)
		try := func(p, q partition, a, b int) {
			if !slices.Contains(in.members[a].Topics, p.topic) || !slices.Contains(in.members[b].Topics, q.topic) {
				return
			}
			other := maps.Clone(owners)
			other[p], other[q] = a, b
			if score := in.score(other); slices.Compare(score, got) < 0 {
				t.Fatalf("seed %d: scored %v, but %v to %d and %v to %d scores %v", seed, got, p, a, q, b, score)
			}
		}
		for p, a := range owners {
			for m := range in.members {
				try(p, p, m, m)
			}
			for q, b := range owners {
				try(p, q, b, a)
			}
		}
	}
}

// checkBalance fails if a chain of moves leads from a member to one with two partitions fewer.
func (in input) checkBalance(t *testing.T, owners map[partition]int) {
	t.Helper()
	load, holders := make([]int, len(in.members)), make([][]int, len(in.topics))
	for p, m := range owners {
		load[m]++
		holders[p.topic] = append(holders[p.topic], m)
	}
	order := upTo(len(in.members))
	slices.SortFunc(order, func(a, b int) int { return load[a] - load[b] })
	for _, light := range order {
		for queue := []int{light}; len(queue) > 0; queue = queue[1:] {
			if load[queue[0]] > load[light]+1 {
				t.Fatalf("member %d with %d could relieve member %d with %d", light, load[light], queue[0], load[queue[0]])
			}
			for _, topic := range in.members[queue[0]].Topics {
				queue, holders[topic] = append(queue, holders[topic]...), nil
			}
		}
	}
}

func TestUniformLeavesNoBetterChain(t *testing.T) {
	for seed := range uint64(150) {
		in, r := arbitrary(seed, 40, 30, 40)
		for m := range in.members {
			in.members[m].Topics = slices.DeleteFunc(slices.Clone(in.members[m].Topics), func(int) bool { return r.IntN(4) > 0 })
		}
		in.checkBalance(t, in.owners(t, uniform(in.topics, in.members)))
	}
}

func TestUniformMovesOnlyTheShareOfWhoJoinsOrLeaves(t *testing.T) {
	for seed := range uint64(300) {
		r := rand.New(rand.NewPCG(seed, 2))
		in := even(2+r.IntN(30), 1+r.IntN(5), 1+r.IntN(50))
		if seed%2 == 0 {
			in = in.withRacks(r, []string{"a", "b", "c"}, 2)
		}
		in = in.after(uniform(in.topics, in.members[:len(in.members)-1]))
		result := uniform(in.topics, in.members)
		owners := in.owners(t, result)
		if moves, share := in.score(owners)[1], len(owners)/len(in.members); moves != share {
			t.Fatalf("seed %d: a join moved %d, want %d", seed, moves, share)
		}
		in = in.after(result)
		leaver, own := r.IntN(len(in.members)), 0
		for _, numbers := range result[leaver] {
			own += len(numbers)
		}
		in.members = slices.Delete(in.members, leaver, leaver+1)
		if moves := in.score(in.owners(t, uniform(in.topics, in.members)))[1]; moves != own {
			t.Fatalf("seed %d: a leave moved %d, want %d", seed, moves, own)
		}
	}
}

func TestUniformSpreadsTopics(t *testing.T) {
	check := func(in input, result []Assignment, slack int) {
		t.Helper()
		for _, topic := range in.topics {
			var counts []int
			for _, a := range result {
				counts = append(counts, len(a[topic.ID]))
			}
			if slices.Max(counts)-slices.Min(counts) > slack {
				t.Fatalf("topic %s of %d is shared as %v", topic.Name, len(in.topics), counts)
			}
		}
	}
	for _, in := range []input{even(7, 5, 10), even(3, 20, 12), even(6, 100, 100), even(12, 4, 30)} {
		check(in, uniform(in.topics, in.members), 1)
		var result []Assignment
		for size := range in.members { // groups grow one member at a time
			result = uniform(in.topics, in.after(result).members[:size+1])
			check(in, result, 2)
		}
	}
}
