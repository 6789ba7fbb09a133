package assign

import (
	"slices"

	"github.com/klamm-io/klamm/internal/metadata"
)

// uniform settles balance first, by finding the tiers; then stickiness and
// locality together, as the cheapest flow in each tier; and then spread.
func uniform(topics []Topic, members []Member) []Assignment {
	g := newGroup(topics, members)
	n := newNetwork(g.links())
	tiers := g.tiers(n)
	before := g.claims(tiers)
	copy(g.owner, before)
	held := g.byMember(before)
	p := newPlacer(g, n)
	for _, t := range tiers {
		if !g.settled(t, held) {
			p.place(t, held)
		}
	}
	g.spread(before)
	return g.result()
}

// claims returns, by partition, the first member that has it and could keep it in
// a balanced assignment, or none.
func (g *group) claims(tiers []tier) []int {
	claims := slices.Repeat([]int{none}, len(g.owner))
	for _, t := range tiers {
		index := make(map[metadata.ID]int, len(t.topics))
		for _, topic := range t.topics {
			index[g.topics[topic].ID] = topic
		}
		for _, c := range t.classes {
			for _, m := range g.classes[c].members {
				g.claim(m, index, claims)
			}
		}
	}
	return claims
}

func (g *group) claim(m int, index map[metadata.ID]int, claims []int) {
	for id, numbers := range g.members[m].Current {
		topic, ok := index[id]
		if !ok || !g.subscribes(m, topic) {
			continue
		}
		for _, i := range numbers {
			if i < 0 || int(i) >= g.size(topic) {
				continue
			}
			if p := g.first[topic] + int(i); claims[p] == none || m < claims[p] {
				claims[p] = m
			}
		}
	}
}

// settled reports whether what the tier's members hold is complete and balanced.
func (g *group) settled(t tier, held [][]int) bool {
	total := 0
	for _, c := range t.classes {
		for _, m := range g.classes[c].members {
			if extra := len(held[m]) - t.share(); extra != 0 && extra != 1 {
				return false
			}
			total += len(held[m])
		}
	}
	return total == t.partitions
}

// links estimates the size of the largest network, so that one allocation serves them all.
func (g *group) links() int {
	pairs := 0
	for _, c := range g.classes {
		pairs += len(c.topics)
	}
	kinds := min(len(g.topics)*len(g.racks.sets), len(g.owner))
	return min(g.racks.count+1, 2)*pairs + len(g.owner) + 4*(len(g.members)+kinds)
}
