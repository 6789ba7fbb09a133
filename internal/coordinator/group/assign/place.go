package assign

import (
	"cmp"
	"slices"
)

// placer chooses the owners in one tier at a time, as the cheapest flow through
//
//	source → kind → outlet → pool → member → sink
//	            ╰──── what it keeps ───╯
//
// A kind is the partitions of one topic that are in the same racks. A topic has an
// outlet for each of those racks and one for anywhere; a class has a pool for each
// rack of its members and one for all of them. They stand in for a link from every
// partition to every subscriber. A partition outside its member's rack costs one,
// and a move costs more than all of those together.
type placer struct {
	*group
	net      *network
	nodeOf   []int     // by partition: its kind, until follow finds that it is kept
	outlets  [][]place // by topic; empty outside the tier in hand
	memberAt []int     // by member: its node
	keeps    []keep
}

// place is the node of an outlet or a pool, and its rack or none.
type place struct{ rack, node int }

// keep is a link by which a member may keep the partitions that it has of one kind.
type keep struct {
	link       int
	partitions []int
}

func newPlacer(g *group, n *network) *placer {
	return &placer{
		group: g, net: n, nodeOf: make([]int, len(g.owner)),
		outlets: make([][]place, len(g.topics)), memberAt: make([]int, len(g.members)),
	}
}

// place gives the tier's partitions their owners. It reorders the lists in held,
// which are what each member may keep.
func (p *placer) place(t tier, held [][]int) {
	n := p.net
	n.reset()
	p.keeps = p.keeps[:0]
	extra := n.node(1)
	n.link(extra, sink, t.partitions%t.members, 0)
	kinds := p.addKinds(t)
	for _, c := range t.classes {
		for _, m := range p.classes[c].members {
			p.memberAt[m] = n.node(1)
			n.link(p.memberAt[m], sink, t.share(), 0)
			n.link(p.memberAt[m], extra, 1, 0)
			p.addKeeps(m, held[m])
		}
	}
	moves := len(n.links)
	for _, k := range kinds {
		n.link(k.node, p.outlet(k.topic, none), unlimited, t.partitions+2)
		for _, rack := range p.racks.preferred(k.set) {
			n.link(k.node, p.outlet(k.topic, rack), unlimited, t.partitions+1)
		}
	}
	poolIn := make([]int, p.racks.count+1)
	for _, c := range t.classes {
		p.addPools(p.classes[c], poolIn)
	}
	n.seal()
	n.cheapest(t.partitions)
	p.follow(t, moves)
	for _, topic := range t.topics {
		p.outlets[topic] = nil
	}
}

type kind struct{ topic, set, node, size int }

func (p *placer) addKinds(t tier) []kind {
	var kinds []kind
	latest := map[int]int{} // by set: an index into kinds
	for _, topic := range t.topics {
		for q := p.first[topic]; q < p.first[topic+1]; q++ {
			set := p.racks.setOf[q]
			k, ok := latest[set]
			if !ok || kinds[k].topic != topic {
				k, latest[set] = len(kinds), len(kinds)
				kinds = append(kinds, kind{topic: topic, set: set, node: p.net.node(1)})
			}
			kinds[k].size++
			p.nodeOf[q], p.owner[q] = kinds[k].node, none
		}
	}
	for _, k := range kinds {
		p.net.link(source, k.node, k.size, 0)
	}
	return kinds
}

func (p *placer) addKeeps(m int, held []int) {
	slices.SortFunc(held, func(a, b int) int { return cmp.Or(p.nodeOf[a]-p.nodeOf[b], a-b) })
	for len(held) > 0 {
		size := 1
		for size < len(held) && p.nodeOf[held[size]] == p.nodeOf[held[0]] {
			size++
		}
		link := p.net.link(p.nodeOf[held[0]], p.memberAt[m], size, p.racks.miss(p.racks.setOf[held[0]], m))
		p.keeps, held = append(p.keeps, keep{link, held[:size]}), held[size:]
	}
}

func (p *placer) outlet(topic, rack int) int {
	i, ok := slices.BinarySearchFunc(p.outlets[topic], rack, func(o place, rack int) int { return o.rack - rack })
	if !ok {
		p.outlets[topic] = slices.Insert(p.outlets[topic], i, place{rack, p.net.node(1)})
	}
	return p.outlets[topic][i].node
}

// addPools links a class to its topics. poolIn is scratch space by rack plus one,
// zero before and after.
func (p *placer) addPools(c class, poolIn []int) {
	n := p.net
	poolIn[0] = n.node(1)
	for _, m := range c.members {
		n.link(poolIn[0], p.memberAt[m], unlimited, 0)
		if i := p.racks.ofMember[m] + 1; i > 0 {
			if poolIn[i] == 0 {
				poolIn[i] = n.node(1)
			}
			n.link(poolIn[i], p.memberAt[m], unlimited, 0)
		}
	}
	for _, topic := range c.topics {
		for _, o := range p.outlets[topic] {
			if pool := poolIn[o.rack+1]; pool != 0 {
				n.link(o.node, pool, unlimited, 0)
			}
		}
	}
	for _, m := range c.members {
		poolIn[p.racks.ofMember[m]+1] = 0
	}
}

// follow sends the partitions along the flow. The links from moves on are those
// from kinds, outlets and pools, whose nodes were added in that order.
func (p *placer) follow(t tier, moves int) {
	n := p.net
	at := make([][]int, n.nodes)
	for _, k := range p.keeps {
		for _, q := range k.partitions[:n.flow(k.link)] {
			p.nodeOf[q] = int(n.links[k.link].to)
		}
	}
	for _, topic := range t.topics {
		for q := p.first[topic]; q < p.first[topic+1]; q++ {
			at[p.nodeOf[q]] = append(at[p.nodeOf[q]], q)
		}
	}
	ways := make([][]way, n.nodes)
	for i := moves; i < len(n.links); i++ {
		if l, flow := n.links[i], n.flow(i); flow > 0 {
			ways[l.from] = append(ways[l.from], way{int(l.to), flow})
		}
	}
	for node := range ways {
		deal(at[node], ways[node], at)
	}
	for _, c := range t.classes {
		for _, m := range p.classes[c].members {
			for _, q := range at[p.memberAt[m]] {
				p.owner[q] = m
			}
		}
	}
}

// way is a node, and how many partitions go to it.
type way struct{ to, count int }

// deal hands out partitions one to each way in turn, which spreads their topics.
func deal(partitions []int, ways []way, at [][]int) {
	slices.SortStableFunc(ways, func(a, b way) int { return b.count - a.count })
	for round := 0; len(ways) > 0; round++ {
		for _, w := range ways {
			at[w.to], partitions = append(at[w.to], partitions[0]), partitions[1:]
		}
		for len(ways) > 0 && ways[len(ways)-1].count == round+1 {
			ways = ways[:len(ways)-1]
		}
	}
}
