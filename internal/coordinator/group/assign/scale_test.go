package assign

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
)

type shape struct {
	name string
	input
}

// usual returns groups with ten partitions a member.
func usual(members int) []shape {
	var shapes []shape
	for _, racks := range []bool{false, true} {
		for _, s := range []struct{ topics, subscriptions int }{{1, 1}, {100, 1}, {100, 10}, {100, members}} {
			r := rand.New(rand.NewPCG(1, 3))
			in := even(members, s.topics, 10*members/s.topics)
			if s.subscriptions > 1 {
				in = in.mixed(r, s.subscriptions)
			}
			if racks {
				in = in.withRacks(r, []string{"a", "b", "c"}, 2)
			}
			shapes = append(shapes, shape{fmt.Sprintf("topics=%d,subscriptions=%d,racks=%v", s.topics, s.subscriptions, racks), in})
		}
	}
	return shapes
}

// awkward returns groups that make for long paths, many tiers or many kinds.
func awkward(members int) []shape {
	r := rand.New(rand.NewPCG(1, 4))
	chain, slope, stairs := even(members, members, 10), even(members, members, 0), even(members, members/10, 0)
	for m := range members {
		chain.members[m].Topics = []int{m, m + 1}[:min(2, members-m)]
		slope.members[m].Topics = chain.members[m].Topics
		// The first half are one short and the second half one over, so partitions shift a long way.
		chain.members[m].Current = Assignment{chain.topics[m].ID: {0, 1, 2, 3, 4, 5, 6, 7, 8, 9}}
		chain.topics[m].Partitions = int32(9 + 2*(2*m/members))
		slope.topics[m].Partitions = int32(1 + 20*m/members)
		stairs.members[m].Topics = upTo(1 + m/10)
		stairs.topics[m/10].Partitions = int32(1 + 200*m/members)
	}
	var racks []string
	for i := range members {
		racks = append(racks, fmt.Sprint(i))
	}
	return []shape{
		{"chain", chain},
		{"chain with racks", input{slices.Clone(chain.topics), slices.Clone(chain.members)}.withRacks(r, racks[:3], 1)},
		{"slope", slope.withRacks(r, racks[:3], 1)},
		{"stairs", stairs.withRacks(r, racks[:3], 1)},
		{"many racks", even(members, 10, members).withRacks(r, racks, 3)},
		{"many topics", even(members, 5*members, 2).mixed(r, 3)},
	}
}

func TestLargeGroups(t *testing.T) {
	for _, s := range append(usual(600), awkward(600)...) {
		t.Run(s.name, func(t *testing.T) {
			s.owners(t, ranges(s.topics, s.members))
			joined := s.after(uniform(s.topics, s.members[1:]))
			joined.checkBalance(t, joined.owners(t, uniform(joined.topics, joined.members)))
		})
	}
}

func TestFlowIsCompleteWhenTheRoundsRunOut(t *testing.T) {
	const paths = 4000 // each at a cost of its own, and so a round of its own
	var n network
	n.reset()
	for cost := range paths {
		n.link(source, sink, 1, cost)
	}
	if searchArcs/(2*paths) >= paths {
		t.Fatal("too few paths to use up the rounds")
	}
	n.seal()
	n.cheapest(paths)
	for link := range paths {
		if n.flow(link) != 1 {
			t.Fatalf("link %d carries %d", link, n.flow(link))
		}
	}
}

func benchmark(b *testing.B, shapes func(int) []shape, prepare func(Assignor, input) input) {
	for _, members := range []int{1000, 10_000} {
		b.Run(fmt.Sprint("members=", members), func(b *testing.B) {
			for _, s := range shapes(members) {
				for _, name := range []string{"uniform", "range"} {
					b.Run(name+"/"+s.name, func(b *testing.B) {
						assign, _ := ByName(name)
						in := prepare(assign, s.input)
						for b.Loop() {
							assign(in.topics, in.members)
						}
					})
				}
			}
		})
	}
}

func asGiven(_ Assignor, in input) input { return in }

func BenchmarkJoin(b *testing.B) {
	benchmark(b, usual, func(assign Assignor, in input) input {
		return in.after(assign(in.topics, in.members[:len(in.members)-1]))
	})
}

func BenchmarkFirst(b *testing.B)   { benchmark(b, usual, asGiven) }
func BenchmarkAwkward(b *testing.B) { benchmark(b, awkward, asGiven) }
