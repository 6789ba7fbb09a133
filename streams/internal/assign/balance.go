package assign

import (
	"maps"
	"slices"
)

// What it costs to want a task at a member. Each scale outweighs any sum of the one before.
const (
	costFresh int64 = iota
	costCaughtUp
	costFollowing
	costStale
	costCold

	costMove      int64 = 1 << 20
	costRoundedUp int64 = 1 << 42
)

// coldness ranks how much a member, or one without state if it is nobody, has to do before it can run the task.
func (p *placement) coldness(member int) int64 {
	_, hasState := p.lags[member]
	switch ready := p.lag(member) <= p.tolerated; {
	case ready && hasState:
		return costFresh
	case ready:
		return costCaughtUp
	case slices.Contains(p.followers, member):
		return costFollowing
	case hasState:
		return costStale
	}
	return costCold
}

// cost counts a move also for a task that must first run elsewhere. So no step
// toward a layout makes that layout dearer, and rounds cannot go in circles.
func (p *placement) cost(member int) int64 {
	switch coldness := p.coldness(member); {
	case p.heldBy(member):
		return 0
	case len(p.holders) == 1 || coldness > costCaughtUp:
		return costMove + coldness
	default:
		return coldness
	}
}

// balance sets where each task is wanted, by the cheapest flow of one unit from each task,
// through a member's quota of its part and that member's quota of all tasks, to a sink.
func (r *round) balance() {
	var net network
	sink, total := net.node(), int64(0)
	for _, c := range r.capacities {
		total += int64(c)
	}
	// quota lets a member's share through for nothing, and the task that rounds it up only when all shares are full.
	quota := func(to, member, tasks int) (from int) {
		from, share := net.node(), int64(tasks)*int64(r.capacities[member])
		net.link(from, to, int(share/total), 0)
		if share%total != 0 {
			net.link(from, to, 1, costRoundedUp)
		}
		return from
	}
	members := make([]int, len(r.capacities))
	for m := range members {
		members[m] = quota(sink, m, len(r.tasks))
	}

	// A part's pool leads to every member, which saves a link from each task to each member that knows nothing of it.
	type pool struct {
		node          int
		quotas, links []int
	}
	sizes, pools := map[int]int{}, map[int]*pool{}
	for _, p := range r.tasks {
		sizes[p.ID.Part]++
	}
	direct := make([]map[int]int, len(r.tasks))
	for i, p := range r.tasks {
		part, size := pools[p.ID.Part], sizes[p.ID.Part]
		if part == nil {
			part = &pool{node: net.node()}
			pools[p.ID.Part] = part
			for m, node := range members {
				part.quotas = append(part.quotas, quota(node, m, size))
				part.links = append(part.links, net.link(part.node, part.quotas[m], size, 0))
			}
		}
		source := net.node()
		known := slices.Concat(p.holders, p.followers, slices.Collect(maps.Keys(p.lags)))
		slices.Sort(known)
		direct[i] = map[int]int{}
		for _, m := range slices.Compact(known) {
			direct[i][m] = net.link(source, part.quotas[m], 1, p.cost(m))
		}
		net.link(source, part.node, 1, p.cost(nobody))
		net.push(source, sink)
	}

	for i, p := range r.tasks {
		p.wanted = nobody
		for m, link := range direct[i] {
			if net.take(link) {
				p.wanted = m
			}
		}
		if p.wanted == nobody {
			p.wanted = slices.IndexFunc(pools[p.ID.Part].links, net.take)
		}
	}
}

// network is a flow network. Link i^1 is the way back of link i, and its room is i's flow.
type network struct {
	links []link
	nodes []node
	queue []int
}

type link struct {
	to, room int
	cost     int64
}

type node struct {
	out []int
	// The rest is one search's: the cheapest way here, and its last link.
	cost            int64
	via             int
	reached, queued bool
}

func (n *network) node() int {
	n.nodes = append(n.nodes, node{})
	return len(n.nodes) - 1
}

func (n *network) link(from, to, room int, cost int64) int {
	i := len(n.links)
	n.links = append(n.links, link{to, room, cost}, link{from, 0, -cost})
	n.nodes[from].out = append(n.nodes[from].out, i)
	n.nodes[to].out = append(n.nodes[to].out, i^1)
	return i
}

// push sends one unit the cheapest way, which may reroute earlier ones. There
// always is a way: the exact shares are a flow, so some rounding of them is too.
func (n *network) push(source, sink int) {
	n.nodes[source].reached, n.nodes[source].cost = true, 0
	n.queue = append(n.queue[:0], source)
	for head := 0; head < len(n.queue); head++ {
		from := &n.nodes[n.queue[head]]
		from.queued = false
		if n.queue[head] == sink {
			continue
		}
		for _, i := range from.out {
			l := n.links[i]
			if to := &n.nodes[l.to]; l.room > 0 && (!to.reached || from.cost+l.cost < to.cost) {
				to.reached, to.cost, to.via = true, from.cost+l.cost, i
				if !to.queued {
					to.queued, n.queue = true, append(n.queue, l.to)
				}
			}
		}
	}
	for at := sink; at != source; {
		i := n.nodes[at].via
		n.links[i].room--
		n.links[i^1].room++
		at = n.links[i^1].to
	}
	for _, at := range n.queue {
		n.nodes[at].reached = false
	}
}

// take removes one unit from a link's flow, if it has any.
func (n *network) take(link int) bool {
	back := &n.links[link^1]
	if back.room == 0 {
		return false
	}
	back.room--
	return true
}
