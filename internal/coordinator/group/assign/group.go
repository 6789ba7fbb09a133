package assign

import (
	"cmp"
	"encoding/binary"
	"slices"
	"strings"
)

// none stands for no member, rack or node.
const none = -1

// group is an assignor's input with everything numbered, and the owners chosen so
// far. Partitions are numbered across the topics, in order.
type group struct {
	topics  []Topic
	members []Member // static members by instance, then the others by id
	given   []int    // by member: its place in the caller's order
	classes []class
	classOf []int // by member
	first   []int // by topic: its first partition; then one entry for the end
	topicOf []int // by partition
	owner   []int // by partition: a member, or none
	racks   racks
}

// class is the members that have one subscription. Most groups have one class, and
// then no work grows with members times topics.
type class struct{ topics, members []int }

func newGroup(topics []Topic, members []Member) *group {
	g := &group{topics: topics, given: upTo(len(members)), members: make([]Member, len(members))}
	slices.SortFunc(g.given, func(a, b int) int { return compareMembers(&members[a], &members[b]) })
	for m, i := range g.given {
		g.members[m] = members[i]
	}
	g.first = make([]int, len(topics)+1)
	for t, topic := range topics {
		g.first[t+1] = g.first[t] + max(int(topic.Partitions), 0)
	}
	g.owner = slices.Repeat([]int{none}, g.first[len(topics)])
	g.topicOf = make([]int, len(g.owner))
	for t := range topics {
		for p := g.first[t]; p < g.first[t+1]; p++ {
			g.topicOf[p] = t
		}
	}
	g.classify()
	g.racks = newRacks(g)
	return g
}

// compareMembers gives a static member a place that does not depend on its id,
// which changes when it comes back.
func compareMembers(a, b *Member) int {
	switch {
	case a.Instance != "" && b.Instance == "":
		return -1
	case a.Instance == "" && b.Instance != "":
		return 1
	}
	return cmp.Or(strings.Compare(a.Instance, b.Instance), strings.Compare(a.ID, b.ID))
}

func (g *group) classify() {
	type identity struct {
		start  *int
		length int
	}
	shared := map[identity]int{}
	var subscriptions lists
	g.classOf = make([]int, len(g.members))
	for m, member := range g.members {
		id := identity{length: len(member.Topics)}
		if id.length > 0 {
			id.start = &member.Topics[0]
		}
		c, ok := shared[id]
		if !ok {
			c = subscriptions.number(member.Topics)
			shared[id] = c
		}
		if c == len(g.classes) {
			g.classes = append(g.classes, class{topics: member.Topics})
		}
		g.classOf[m] = c
		g.classes[c].members = append(g.classes[c].members, m)
	}
}

func (g *group) size(topic int) int { return g.first[topic+1] - g.first[topic] }

func (g *group) subscribes(member, topic int) bool {
	_, ok := slices.BinarySearch(g.classes[g.classOf[member]].topics, topic)
	return ok
}

// byMember turns owners by partition into each member's partitions, in order.
func (g *group) byMember(owners []int) [][]int {
	counts := make([]int, len(g.members))
	for _, m := range owners {
		if m != none {
			counts[m]++
		}
	}
	held, room := make([][]int, len(g.members)), make([]int, len(owners))
	for m, n := range counts {
		held[m], room = room[:0:n], room[n:]
	}
	for p, m := range owners {
		if m != none {
			held[m] = append(held[m], p)
		}
	}
	return held
}

// result turns the owners into assignments, in the caller's order.
func (g *group) result() []Assignment {
	result := make([]Assignment, len(g.members))
	next := Assignment{}
	var numbers []int32
	for m, held := range g.byMember(g.owner) {
		numbers = numbers[:0]
		for _, p := range held {
			numbers = append(numbers, int32(p-g.first[g.topicOf[p]]))
		}
		if current := g.members[m].Current; g.matches(current, held, numbers) {
			result[g.given[m]] = current
			continue
		}
		// Memory of its own, or one member that never changes would keep the whole group's alive.
		own := slices.Clone(numbers)
		for len(held) > 0 {
			n := g.run(held)
			next[g.topics[g.topicOf[held[0]]].ID] = own[:n:n]
			held, own = held[n:], own[n:]
		}
		result[g.given[m]], next = next, Assignment{}
	}
	return result
}

// matches reports whether a is exactly held, whose numbers within their topics are given.
func (g *group) matches(a Assignment, held []int, numbers []int32) bool {
	topics := 0
	for ; len(held) > 0; topics++ {
		n := g.run(held)
		if !slices.Equal(a[g.topics[g.topicOf[held[0]]].ID], numbers[:n]) {
			return false
		}
		held, numbers = held[n:], numbers[n:]
	}
	return topics == len(a)
}

// run returns how many of the sorted partitions are of the first one's topic.
func (g *group) run(partitions []int) int {
	n, _ := slices.BinarySearch(partitions, g.first[g.topicOf[partitions[0]]+1])
	return n
}

// lists numbers distinct lists from zero, in the order in which it first sees them.
type lists struct {
	numbers map[string]int
	key     []byte
}

func (l *lists) number(list []int) int {
	l.key = l.key[:0]
	for _, v := range list {
		l.key = binary.AppendUvarint(l.key, uint64(v))
	}
	n, ok := l.numbers[string(l.key)]
	if !ok {
		if l.numbers == nil {
			l.numbers = map[string]int{}
		}
		n = len(l.numbers)
		l.numbers[string(l.key)] = n
	}
	return n
}

func upTo(n int) []int {
	all := make([]int, n)
	for i := range all {
		all[i] = i
	}
	return all
}
