// Package task runs one partition of one part of a topology. It has no client,
// goroutine or clock of its own, so an application and a test drive it alike.
//
// # A task's life
//
// Its driver adds fetched records and calls Run and Tick. To commit, it calls
// Flush, writes the changes of the Stores to their changelogs, commits the
// Positions, and then commits the stores. After any error from a task, or a commit
// that failed, the driver throws the task and its stores away and makes new ones.
//
// A Task belongs to one goroutine at a time.
package task

import (
	"errors"
	"reflect"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/streams/internal/graph"
)

// Program is a graph with the functions that make its nodes. A streams.Topology converts to it.
type Program struct {
	graph   graph.Graph
	sources map[*graph.Topic]func(*Task) Source
	globals map[*graph.Node]Check
	serdes  map[reflect.Type]any
	checks  []func() error
}

// Source is the typed start of a task's nodes.
type Source interface {
	// Decode makes a record the one that Run processes, and returns its event time in milliseconds.
	Decode(*kgo.Record) (int64, error)
	Run() error
}

// Check says whether a record of a global table can be decoded.
type Check func(*kgo.Record) error

// Graph returns the program's shape.
func (p *Program) Graph() *graph.Graph { return &p.graph }

// SetSource gives the function that makes, for a task, everything that a topic feeds.
func (p *Program) SetSource(topic *graph.Topic, build func(*Task) Source) {
	put(&p.sources, topic, build)
}

// SetGlobal gives the check of a global table's records.
func (p *Program) SetGlobal(source *graph.Node, check Check) { put(&p.globals, source, check) }

// Global returns what SetGlobal was given. The table holds its topic's keys and values as they are.
func (p *Program) Global(source *graph.Node) Check { return p.globals[source] }

// CheckGlobal runs a global table's check, and makes an error of its panic.
func (p *Program) CheckGlobal(source *graph.Node, r *kgo.Record) error {
	return guard(func() error { return p.Global(source)(r) })
}

// SetDefault keeps one value of a type for the whole program.
func SetDefault[T any](p *Program, value T) { put(&p.serdes, reflect.TypeFor[T](), any(value)) }

// Default returns what SetDefault was given.
func Default[T any](p *Program) (value T, ok bool) {
	value, ok = p.serdes[reflect.TypeFor[T]()].(T)
	return value, ok
}

// Require adds a check that can be made only once the program is complete.
func (p *Program) Require(check func() error) { p.checks = append(p.checks, check) }

// Plan returns the program's parts, or all its faults.
func (p *Program) Plan() (*graph.Plan, error) {
	plan, err := p.graph.Plan()
	for _, check := range p.checks {
		err = errors.Join(err, check())
	}
	return plan, err
}

func put[K comparable, V any](m *map[K]V, key K, value V) {
	if *m == nil {
		*m = map[K]V{}
	}
	(*m)[key] = value
}
