// Package graph is the shape of a topology, without its types or functions:
// which nodes there are, which run together, and which topics they need.
//
// A Graph is built on one goroutine. A Plan is immutable.
package graph

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"time"
)

// Graph is a topology being built.
type Graph struct {
	nodes  []*Node
	stores []*Store
	faults []error
}

// Node is one step. IDs rise in the order of creation, so a node's is above its parents'.
type Node struct {
	ID int
	// Kind is the operation, and Name what the user called it, if anything.
	Kind, Name string
	// Parents feed the node, or are tables that it looks into. They run in its task.
	Parents []*Node
	// Stores are those that the node uses. Nodes that share one run in the same task, unless it is global.
	Stores []*Store
	// Keyed nodes expect all records of a key in one task, so the topics upstream must be co-partitioned.
	Keyed bool
	// Reads is set on a source, and Writes on a sink.
	Reads, Writes *Topic
	// Global marks the source of a global table, of which every instance reads all.
	Global bool
}

// Topic is one that the topology reads or writes.
type Topic struct {
	// Name lacks the application's id if the topic is Internal.
	Name string
	// Internal topics repartition records, and are made and purged by the application.
	Internal bool
	// Partitions is 0 unless the user chose it for an internal topic.
	Partitions int32
	// Follows marks an internal topic that is sized as those that it is joined with, and never sizes them.
	Follows bool
}

// Store is the state of one operator, or of processors that share it.
type Store struct {
	Name string
	// Global stores are filled from their source topic, and have no changelog.
	Global bool
	// Retention is how long entries live, or 0 for ever. The operator deletes its own entries.
	Retention time.Duration
}

// maxNameBytes leaves a topic's 249 room for the application's id and a suffix.
const maxNameBytes = 120

var legalName = regexp.MustCompile(`^[a-zA-Z0-9._-]+$`)

// CheckName holds a name to what may be part of a topic's and a directory's.
func CheckName(name string) error {
	if !legalName.MatchString(name) || len(name) > maxNameBytes || name == "." || name == ".." {
		return fmt.Errorf("the name %q must be 1 to %d letters, digits, dots, underscores and hyphens", name, maxNameBytes)
	}
	return nil
}

// Failf notes a fault, which Plan returns.
func (g *Graph) Failf(format string, args ...any) {
	g.faults = append(g.faults, fmt.Errorf(format, args...))
}

// Add appends a node.
func (g *Graph) Add(kind, name string, parents ...*Node) *Node {
	n := &Node{ID: len(g.nodes), Kind: kind, Name: name, Parents: parents}
	for _, parent := range parents {
		if parent.ID >= len(g.nodes) || g.nodes[parent.ID] != parent {
			g.Failf("%s takes its input from another topology", n)
			n.Parents = nil
		}
	}
	g.nodes = append(g.nodes, n)
	return n
}

// AddStore declares a store.
func (g *Graph) AddStore(s Store) *Store {
	if err := CheckName(s.Name); err != nil {
		g.faults = append(g.faults, err)
	} else if slices.ContainsFunc(g.stores, func(other *Store) bool { return other.Name == s.Name }) {
		g.Failf("the name %q is used twice; each operation with state needs its own", s.Name)
	}
	g.stores = append(g.stores, &s)
	return &s
}

// Err returns the faults so far.
func (g *Graph) Err() error { return errors.Join(g.faults...) }

func (n *Node) String() string {
	switch {
	case n.Reads != nil:
		return n.Kind + " " + n.Reads.Name
	case n.Writes != nil:
		return n.Kind + " " + n.Writes.Name
	case n.Name != "":
		return n.Kind + " " + n.Name
	}
	return fmt.Sprintf("%s #%d", n.Kind, n.ID)
}

// In returns the topic's name in the cluster.
func (t *Topic) In(app string) string {
	if t.Internal {
		return app + "-" + t.Name
	}
	return t.Name
}

// Changelog returns the name of the store's topic in the cluster.
func (s *Store) Changelog(app string) string { return app + "-" + s.Name + "-changelog" }
