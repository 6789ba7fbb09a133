package assign

import (
	"container/heap"
	"math"
	"slices"
)

// Every network has these two nodes.
const (
	source = iota
	sink
)

const (
	unlimited = math.MaxInt32

	// cheapest takes searchArcs/arcs rounds at most, but may always take searchRounds.
	searchArcs   = 20_000_000
	searchRounds = 32
)

// network is a flow network in which a unit of flow is a partition. It is built
// with reset, node and link, and then sealed.
type network struct {
	nodes int
	links []link

	arcs  []arc   // a link and its reverse for each link, grouped by the node that they leave
	start []int32 // by node: its first arc; then one entry for the end
	price []int   // by node; flow takes only arcs that cost the difference of their ends' prices
	depth []int32 // by node: steps from the source in the last search, or none
	next  []int32 // by node: the first arc that may still lead to the sink
	queue []int32
}

type link struct{ from, to, room, cost, arc int32 }

type arc struct{ to, reverse, room, cost int32 }

// reset empties the network and keeps its memory.
func (n *network) reset() { n.nodes, n.links = sink+1, n.links[:0] }

// newNetwork returns a network with memory for so many links. It can grow past them.
func newNetwork(links int) *network {
	return &network{links: make([]link, 0, links), arcs: make([]arc, 0, 2*links)}
}

// node adds count nodes and returns the first.
func (n *network) node(count int) int {
	n.nodes += count
	return n.nodes - count
}

// link adds a link and returns its number. Its cost must not be negative.
func (n *network) link(from, to, room, cost int) int {
	n.links = append(n.links, link{from: int32(from), to: int32(to), room: int32(room), cost: int32(cost)})
	return len(n.links) - 1
}

func (n *network) seal() {
	n.start, n.next = zeroed(n.start, n.nodes+1), zeroed(n.next, n.nodes)
	n.price, n.depth = zeroed(n.price, n.nodes), zeroed(n.depth, n.nodes)
	n.arcs = slices.Grow(n.arcs[:0], 2*len(n.links))[:2*len(n.links)]
	for _, l := range n.links {
		n.start[l.from+1]++
		n.start[l.to+1]++
	}
	for v := range n.nodes {
		n.start[v+1] += n.start[v]
	}
	copy(n.next, n.start)
	for i := range n.links {
		l := &n.links[i]
		out, back := n.next[l.from], n.next[l.to]
		n.next[l.from]++
		n.next[l.to]++
		n.arcs[out] = arc{to: l.to, reverse: back, room: l.room, cost: l.cost}
		n.arcs[back] = arc{to: l.from, reverse: out, cost: -l.cost}
		l.arc = out
	}
}

func zeroed[T any](s []T, n int) []T { return append(s[:0], make([]T, n)...) }

func (n *network) flow(link int) int {
	l := n.links[link]
	return int(l.room - n.arcs[l.arc].room)
}

func (n *network) widen(link, by int) {
	n.links[link].room += int32(by)
	n.arcs[n.links[link].arc].room += int32(by)
}

// fill adds up to want of flow at today's prices, by Dinic's method, and returns how much.
func (n *network) fill(want int) int {
	sent := 0
	for sent < want && n.search() {
		copy(n.next, n.start)
		sent += int(n.push(source, int32(want-sent)))
	}
	return sent
}

// reached reports whether more could flow to the node, after a fill that fell short.
func (n *network) reached(node int) bool { return n.depth[node] != none }

// search sets the depths, and reports whether it came to the sink.
func (n *network) search() bool {
	for v := range n.depth {
		n.depth[v] = none
	}
	n.depth[source], n.queue = 0, append(n.queue[:0], source)
	for i := 0; i < len(n.queue); i++ {
		v := n.queue[i]
		for _, a := range n.arcs[n.start[v]:n.start[v+1]] {
			if a.room > 0 && n.depth[a.to] == none && n.price[v]+int(a.cost) == n.price[a.to] {
				n.depth[a.to] = n.depth[v] + 1
				if a.to == sink {
					return true
				}
				n.queue = append(n.queue, a.to)
			}
		}
	}
	return false
}

func (n *network) push(v, want int32) int32 {
	if v == sink {
		return want
	}
	if n.depth[v] >= n.depth[sink] {
		return 0
	}
	sent, deeper := int32(0), n.depth[v]+1
	for i, end := n.next[v], n.start[v+1]; i < end; i++ {
		a := &n.arcs[i]
		if a.room == 0 || n.depth[a.to] != deeper || n.price[v]+int(a.cost) != n.price[a.to] {
			continue
		}
		got := n.push(a.to, min(want-sent, a.room))
		a.room -= got
		n.arcs[a.reverse].room += got
		if sent += got; sent == want {
			n.next[v] = i
			return sent
		}
	}
	n.depth[v] = none // nothing more gets through here
	return sent
}

// cheapest sends want of flow, which must fit, at the least cost. Each round fills
// the cheapest paths left. A few rounds are usual; if subscriptions form such long
// chains that the rounds run out, the rest is sent whatever it costs.
func (n *network) cheapest(want int) {
	want -= n.fill(want)
	for rounds := max(searchRounds, searchArcs/len(n.arcs)); want > 0 && rounds > 0; rounds-- {
		n.reprice()
		want -= n.fill(want)
	}
	if want > 0 {
		clear(n.price)
		for i := range n.arcs {
			n.arcs[i].cost = 0
		}
		n.fill(want)
	}
}

// reprice opens the cheapest paths to the sink to fill, by Dijkstra's method.
func (n *network) reprice() {
	distance := slices.Repeat([]int{math.MaxInt}, n.nodes)
	distance[source] = 0
	var far frontier
	near := []int32{source} // as close as now: most nodes never enter the heap
	for now := 0; now < distance[sink] && len(near)+len(far) > 0; {
		if len(near) == 0 {
			if s := far.take(); s.distance == distance[s.node] {
				now, near = s.distance, append(near, s.node)
			}
			continue
		}
		v := near[len(near)-1]
		near = near[:len(near)-1]
		for _, a := range n.arcs[n.start[v]:n.start[v+1]] {
			if a.room == 0 {
				continue
			}
			if d := now + n.price[v] + int(a.cost) - n.price[a.to]; d < distance[a.to] {
				distance[a.to] = d
				if d == now {
					near = append(near, a.to)
				} else {
					far.add(stop{d, a.to})
				}
			}
		}
	}
	for v, d := range distance {
		n.price[v] += min(d, distance[sink])
	}
}

type stop struct {
	distance int
	node     int32
}

// frontier is a heap of stops, nearest first. Its add and take spare the
// allocation that passing a stop through Push and Pop would cost.
type frontier []stop

func (f frontier) Len() int           { return len(f) }
func (f frontier) Less(i, j int) bool { return f[i].distance < f[j].distance }
func (f frontier) Swap(i, j int)      { f[i], f[j] = f[j], f[i] }
func (f *frontier) Push(s any)        { *f = append(*f, s.(stop)) }

func (f *frontier) Pop() any {
	*f = (*f)[:len(*f)-1]
	return nil
}

func (f *frontier) add(s stop) {
	*f = append(*f, s)
	heap.Fix(f, len(*f)-1)
}

func (f *frontier) take() stop {
	s := (*f)[0]
	heap.Pop(f)
	return s
}
