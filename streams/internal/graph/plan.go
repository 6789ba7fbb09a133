package graph

import (
	"errors"
	"fmt"
	"slices"
)

// Plan is a graph cut into the parts that run as tasks.
type Plan struct {
	Parts []*Part
	// Globals are the sources of global tables, each with its one store.
	Globals []*Node
}

// Part is a sub-topology: nodes that pass records to each other without a topic.
// It runs as one task for each partition of its sources.
type Part struct {
	Index          int
	Nodes          []*Node
	Sources, Sinks []*Topic
	// Stores leaves out the global ones.
	Stores []*Store
	// Copartitioned lists the sets of sources that must have equally many partitions.
	Copartitioned []Copartition
}

// Copartition is the sources upstream of a keyed node.
type Copartition struct {
	For    *Node
	Topics []*Topic
}

// Plan returns every fault of the graph, if it has any.
func (g *Graph) Plan() (*Plan, error) {
	if err := errors.Join(g.Err(), g.checkTopics()); err != nil {
		return nil, err
	}
	plan, leaders, parts := new(Plan), g.components(), map[int]*Part{}
	for _, n := range g.nodes {
		if n.Global {
			plan.Globals = append(plan.Globals, n)
			continue
		}
		part := parts[leaders[n.ID]]
		if part == nil {
			part = &Part{Index: len(plan.Parts)}
			parts[leaders[n.ID]], plan.Parts = part, append(plan.Parts, part)
		}
		part.add(n)
	}
	return plan, nil
}

func (g *Graph) checkTopics() error {
	var faults []error
	read := map[Topic]bool{}
	for _, n := range g.nodes {
		if n.Reads == nil {
			continue
		}
		topic := Topic{Name: n.Reads.Name, Internal: n.Reads.Internal}
		if read[topic] && topic.Internal {
			faults = append(faults, fmt.Errorf("two steps would make the internal topic %s; give each its own name", topic.Name))
		} else if read[topic] {
			faults = append(faults, fmt.Errorf("the topic %s is read twice; read it once, and use that stream or table in both places", topic.Name))
		}
		read[topic] = true
	}
	if len(read) == 0 {
		return errors.New("the topology reads no topic")
	}
	return errors.Join(faults...)
}

// components gives each node the lowest id among those that must run with it.
func (g *Graph) components() []int {
	leaders := make([]int, len(g.nodes))
	find := func(id int) int {
		for leaders[id] != id {
			id = leaders[id]
		}
		return id
	}
	users := map[*Store]*Node{}
	for _, n := range g.nodes {
		leaders[n.ID] = n.ID
		peers := slices.Clone(n.Parents)
		for _, s := range n.Stores {
			if other := users[s]; other != nil && !s.Global {
				peers = append(peers, other)
			}
			users[s] = n
		}
		for _, peer := range peers {
			a, b := find(n.ID), find(peer.ID)
			leaders[max(a, b)] = min(a, b)
		}
	}
	for id := range leaders {
		leaders[id] = find(id)
	}
	return leaders
}

func (p *Part) add(n *Node) {
	p.Nodes = append(p.Nodes, n)
	if n.Reads != nil {
		p.Sources = append(p.Sources, n.Reads)
	}
	if n.Writes != nil {
		p.Sinks = append(p.Sinks, n.Writes)
	}
	for _, s := range n.Stores {
		if !s.Global && !slices.Contains(p.Stores, s) {
			p.Stores = append(p.Stores, s)
		}
	}
	if !n.Keyed {
		return
	}
	// Keyed nodes that share a store must agree on which task has a key.
	var topics []*Topic
	seen := map[*Node]bool{}
	for _, other := range p.Nodes {
		if other == n || other.Keyed && slices.ContainsFunc(other.Stores, func(s *Store) bool { return !s.Global && slices.Contains(n.Stores, s) }) {
			topics = append(topics, other.upstream(seen)...)
		}
	}
	if len(topics) > 1 {
		p.Copartitioned = append(p.Copartitioned, Copartition{For: n, Topics: topics})
	}
}

func (n *Node) upstream(seen map[*Node]bool) (topics []*Topic) {
	if seen[n] {
		return nil
	}
	if seen[n] = true; n.Reads != nil {
		return []*Topic{n.Reads}
	}
	for _, parent := range n.Parents {
		topics = append(topics, parent.upstream(seen)...)
	}
	return topics
}
