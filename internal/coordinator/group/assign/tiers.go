package assign

import "slices"

// tier is some classes and the topics that they share among themselves in every
// balanced assignment. Each of its members gets the same count, or one more; and
// any assignment that does so in every tier is balanced.
type tier struct {
	topics, classes     []int
	partitions, members int
}

func (t tier) share() int { return t.partitions / t.members }

// tiers divides the subscribed topics, and the classes that get any of them.
func (g *group) tiers(n *network) []tier {
	wanted := make([]bool, len(g.topics))
	for _, c := range g.classes {
		for _, t := range c.topics {
			wanted[t] = true
		}
	}
	var done []tier
	topics := slices.DeleteFunc(upTo(len(g.topics)), func(t int) bool { return !wanted[t] })
	nodeOf := make([]int, len(g.topics))
	for todo := []tier{{topics: topics, classes: upTo(len(g.classes))}}; len(todo) > 0; {
		t := todo[0]
		todo = todo[1:]
		for _, topic := range t.topics {
			t.partitions += g.size(topic)
		}
		for _, c := range t.classes {
			t.members += len(g.classes[c].members)
		}
		if t.partitions == 0 {
			continue
		}
		if parts := g.split(n, t, nodeOf); parts != nil {
			todo = append(todo, parts...)
		} else {
			done = append(done, t)
		}
	}
	return done
}

// split returns nil if t can be shared evenly. If not, the partitions left over
// mark the classes that must take at least the mean, and the topics that only they
// can take; the other classes take at most the mean, and all the other topics.
// nodeOf is scratch space by topic, zero before and after.
func (g *group) split(n *network, t tier, nodeOf []int) []tier {
	if len(t.classes) == 1 {
		return nil
	}
	n.reset()
	topics, classes := n.node(len(t.topics)), n.node(len(t.classes))
	for i, c := range t.classes { // links 0, 1, ...
		n.link(classes+i, sink, t.share()*len(g.classes[c].members), 0)
	}
	for i, topic := range t.topics {
		nodeOf[topic] = topics + i
		n.link(source, topics+i, g.size(topic), 0)
	}
	for i, c := range t.classes {
		for _, topic := range g.classes[c].topics {
			if nodeOf[topic] != 0 {
				n.link(nodeOf[topic], classes+i, unlimited, 0)
			}
		}
	}
	for _, topic := range t.topics {
		nodeOf[topic] = 0
	}
	n.seal()
	if least := t.share() * t.members; n.fill(least) == least {
		for i, c := range t.classes {
			n.widen(i, len(g.classes[c].members))
		}
		if extra := t.partitions - least; n.fill(extra) == extra {
			return nil
		}
	}
	var heavy, light tier
	side := func(node int) *tier {
		if n.reached(node) {
			return &heavy
		}
		return &light
	}
	for i, topic := range t.topics {
		s := side(topics + i)
		s.topics = append(s.topics, topic)
	}
	for i, c := range t.classes {
		s := side(classes + i)
		s.classes = append(s.classes, c)
	}
	return []tier{heavy, light}
}
