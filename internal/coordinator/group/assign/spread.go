package assign

import (
	"iter"
	"math/rand/v2"
)

const (
	// The search for a better spread passes over the moving partitions at most
	// spreadPasses times. A pass divides spreadTries partners of each sort among
	// them, but tries from minTries to maxTries for each.
	spreadPasses       = 8
	spreadTries        = 16_384
	minTries, maxTries = 2, 64

	// maxDense is the most pairs of a member and a topic that are counted in a slice.
	maxDense = 1 << 20
)

// spreader evens out each topic among the members, by changes that cost no
// balance, stickiness or locality. Each involves a partition that moves anyway.
type spreader struct {
	*group
	before []int   // by partition: who could have kept it, or none
	had    [][]int // the same by member
	moving []int
	load   []int // by member
	dense  []int32
	sparse map[int]int32 // by member and topic, like dense, if that would be too large
	tries  int
	random *rand.Rand
}

func (g *group) spread(before []int) {
	s := spreader{group: g, before: before}
	for p, m := range g.owner {
		if m != before[p] {
			s.moving = append(s.moving, p)
		}
	}
	if len(s.moving) == 0 || len(g.topics) == 1 {
		return
	}
	if pairs := len(g.members) * len(g.topics); pairs <= maxDense {
		s.dense = make([]int32, pairs)
	} else {
		s.sparse = map[int]int32{}
	}
	s.had, s.load = g.byMember(before), make([]int, len(g.members))
	for p, m := range g.owner {
		if m != none {
			s.add(m, g.topicOf[p], 1)
		}
	}
	s.tries = min(max(spreadTries/len(s.moving), minTries), maxTries)
	s.random = rand.New(rand.NewPCG(0, 0)) // a fixed seed keeps the assignor pure
	for range spreadPasses {
		improved := false
		for i := range s.moving {
			improved = s.improve(i) || improved
		}
		if !improved {
			return
		}
	}
}

// improve makes at most one change that involves the i-th moving partition.
func (s *spreader) improve(i int) bool {
	p := s.moving[i]
	a, topic := s.owner[p], s.topicOf[p]
	if from := s.before[p]; from != none { // it could give up another partition instead
		for j := range s.sample(len(s.had[from])) {
			if q := s.had[from][j]; s.owner[q] == from && s.exchange(p, q) {
				s.moving[i] = q
				return true
			}
		}
	}
	if s.count(a, topic) < 2 {
		return false
	}
	for j := range s.sample(len(s.moving)) {
		if s.exchange(p, s.moving[j]) {
			return true
		}
	}
	for b := range s.sample(len(s.members)) {
		if s.load[b] == s.load[a]-1 && s.gain(p, b) > 0 && s.cost(p, b) == s.cost(p, a) && s.subscribes(b, topic) {
			s.give(p, b)
			return true
		}
	}
	return false
}

// sample yields every number below n if they are few, and otherwise some of them.
func (s *spreader) sample(n int) iter.Seq[int] {
	return func(yield func(int) bool) {
		for i := range min(n, s.tries) {
			if n > s.tries {
				i = s.random.IntN(n)
			}
			if !yield(i) {
				return
			}
		}
	}
}

// exchange swaps the owners of two partitions if that is free and spreads them better.
func (s *spreader) exchange(p, q int) bool {
	a, b := s.owner[p], s.owner[q]
	if s.topicOf[p] == s.topicOf[q] || s.gain(p, b)+s.gain(q, a) <= 0 ||
		s.cost(p, b)+s.cost(q, a) != s.cost(p, a)+s.cost(q, b) ||
		!s.subscribes(b, s.topicOf[p]) || !s.subscribes(a, s.topicOf[q]) {
		return false
	}
	s.give(p, b)
	s.give(q, a)
	return true
}

// gain is half of what giving p to m takes off the sum of the squared counts.
func (s *spreader) gain(p, m int) int32 {
	return s.count(s.owner[p], s.topicOf[p]) - s.count(m, s.topicOf[p]) - 1
}

// cost weighs a move above the two misses that an exchange can save.
func (s *spreader) cost(p, m int) int {
	cost := s.racks.miss(s.racks.setOf[p], m)
	if m != s.before[p] {
		cost += 3
	}
	return cost
}

func (s *spreader) give(p, m int) {
	s.add(s.owner[p], s.topicOf[p], -1)
	s.add(m, s.topicOf[p], 1)
	s.owner[p] = m
}

func (s *spreader) count(m, topic int) int32 {
	if s.dense != nil {
		return s.dense[m*len(s.topics)+topic]
	}
	return s.sparse[m*len(s.topics)+topic]
}

func (s *spreader) add(m, topic int, n int32) {
	s.load[m] += int(n)
	if s.dense != nil {
		s.dense[m*len(s.topics)+topic] += n
	} else {
		s.sparse[m*len(s.topics)+topic] += n
	}
}
