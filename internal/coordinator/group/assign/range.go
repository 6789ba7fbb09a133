package assign

import "slices"

// cohort is topics with the same subscribers and as many partitions. A member gets
// the same numbers of each.
type cohort struct{ topics, classes []int }

func ranges(topics []Topic, members []Member) []Assignment {
	g := newGroup(topics, members)
	var n network
	var subscribers []int
	for _, c := range g.cohorts() {
		subscribers = subscribers[:0]
		for _, class := range c.classes {
			subscribers = append(subscribers, g.classes[class].members...)
		}
		slices.Sort(subscribers)
		owners := g.owner[g.first[c.topics[0]]:g.first[c.topics[0]+1]]
		cut(upTo(len(owners)), subscribers, owners)
		if len(g.racks.sets) > 1 {
			g.localize(&n, g.commonRacks(c.topics), subscribers, owners)
		}
		for _, t := range c.topics[1:] {
			copy(g.owner[g.first[t]:], owners)
		}
	}
	return g.result()
}

func (g *group) cohorts() []cohort {
	classes := make([][]int, len(g.topics))
	for c, class := range g.classes {
		for _, t := range class.topics {
			classes[t] = append(classes[t], c)
		}
	}
	var cohorts []cohort
	var seen lists
	for t := range g.topics {
		if len(classes[t]) == 0 {
			continue
		}
		i := seen.number(append(classes[t], g.size(t)))
		if i == len(cohorts) {
			cohorts = append(cohorts, cohort{classes: classes[t]})
		}
		cohorts[i].topics = append(cohorts[i].topics, t)
	}
	return cohorts
}

// cut gives each member a run of the numbers; the first members get the longer runs.
func cut(numbers, members, owners []int) {
	for i := 0; len(numbers) > 0; i++ {
		left := len(members) - i
		size := (len(numbers) + left - 1) / left
		for _, number := range numbers[:size] {
			owners[number] = members[i]
		}
		numbers = numbers[size:]
	}
}

// commonRacks returns, by number, the set of racks that have that partition of all the topics.
func (g *group) commonRacks(topics []int) []int {
	r := &g.racks
	sets := make([]int, g.size(topics[0]))
	var common []int
	for i := range sets {
		common = append(common[:0], r.sets[r.setOf[g.first[topics[0]]+i]]...)
		for _, t := range topics[1:] {
			set := r.sets[r.setOf[g.first[t]+i]]
			common = slices.DeleteFunc(common, func(rack int) bool { return !slices.Contains(set, rack) })
		}
		sets[i] = r.intern(common)
	}
	return sets
}

// localize replaces the owners if even shares can leave fewer numbers outside their
// member's rack. It divides the numbers among the racks, as the cheapest flow from
// sets of racks to racks, and then cuts each rack's numbers among its members.
func (g *group) localize(n *network, sets, subscribers, owners []int) {
	misses := 0
	for i, m := range owners {
		if len(g.racks.preferred(sets[i])) > 0 {
			misses += g.racks.miss(sets[i], m)
		}
	}
	if misses == 0 {
		return
	}
	racks, members := gather(subscribers, func(m int) int { return g.racks.ofMember[m] })
	kinds, numbers := gather(upTo(len(sets)), func(i int) int { return sets[i] })
	n.reset()
	extra, kind0, anywhere, rack0 := n.node(1), n.node(len(kinds)), n.node(1), n.node(len(racks))
	n.link(extra, sink, len(sets)%len(subscribers), 0)
	nodeOf := make(map[int]int, len(racks))
	for i, rack := range racks {
		nodeOf[rack] = rack0 + i
		n.link(rack0+i, sink, len(sets)/len(subscribers)*len(members[i]), 0)
		n.link(rack0+i, extra, len(members[i]), 0)
	}
	for i := range kinds {
		n.link(source, kind0+i, len(numbers[i]), 0)
	}
	moves := len(n.links)
	for i, set := range kinds {
		for _, rack := range g.racks.preferred(set) {
			if node, ok := nodeOf[rack]; ok {
				n.link(kind0+i, node, unlimited, 0)
			}
		}
		n.link(kind0+i, anywhere, unlimited, min(len(g.racks.preferred(set)), 1))
	}
	for i := range racks {
		n.link(anywhere, rack0+i, unlimited, 0)
	}
	n.seal()
	n.cheapest(len(sets))

	at := make([][]int, n.nodes)
	copy(at[kind0:], numbers)
	for i := moves; i < len(n.links); i++ {
		l, flow := n.links[i], n.flow(i)
		at[l.to], at[l.from] = append(at[l.to], at[l.from][:flow]...), at[l.from][flow:]
		misses -= flow * int(l.cost)
	}
	if misses <= 0 {
		return
	}
	for i := range racks {
		slices.Sort(at[rack0+i])
		cut(at[rack0+i], members[i], owners)
	}
}

// gather groups items by key, with the keys in the order in which they first appear.
func gather(items []int, key func(int) int) (keys []int, groups [][]int) {
	index := map[int]int{}
	for _, item := range items {
		k := key(item)
		i, ok := index[k]
		if !ok {
			i, index[k] = len(keys), len(keys)
			keys, groups = append(keys, k), append(groups, nil)
		}
		groups[i] = append(groups[i], item)
	}
	return keys, groups
}
