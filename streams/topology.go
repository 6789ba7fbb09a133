package streams

import (
	"github.com/klamm-io/klamm/streams/internal/graph"
	"github.com/klamm-io/klamm/streams/internal/task"
)

// Topology is what an application does: its streams and tables, and the steps between
// them. Build it on one goroutine, and do not change it once it is in use.
//
// No step returns an error. The faults of a topology come together from New or Check.
type Topology task.Program

// NewTopology returns an empty topology.
func NewTopology() *Topology { return new(Topology) }

// Check returns the faults that show without a cluster.
func (t *Topology) Check() error {
	_, err := t.program().Plan()
	return err
}

func (t *Topology) program() *task.Program { return (*task.Program)(t) }
func (t *Topology) shape() *graph.Graph    { return t.program().Graph() }

// needFunc makes a fault of a nil function, which would otherwise make every record a faulty one.
func (t *Topology) needFunc(step string, given bool) {
	if !given {
		t.shape().Failf("%s is given a nil function", step)
	}
}

// port is where a node's output leaves. Each of its children adds a function that
// makes, for one task, the child's input and so all that lies downstream.
type port[T any] struct {
	topology *Topology
	node     *graph.Node
	children []func(*task.Task) func(T) error
}

func newPort[T any](t *Topology, kind, name string, parents ...*graph.Node) *port[T] {
	return &port[T]{topology: t, node: t.shape().Add(kind, name, parents...)}
}

func (p *port[T]) feed(child func(*task.Task) func(T) error) { p.children = append(p.children, child) }

// emitter returns the function that passes a task's output to every child. A node's builder calls it once a task.
func (p *port[T]) emitter(t *task.Task) func(T) error {
	inputs := make([]func(T) error, len(p.children))
	for i, child := range p.children {
		inputs[i] = child(t)
	}
	if len(inputs) == 1 {
		return inputs[0]
	}
	return func(out T) error {
		for _, input := range inputs {
			if err := input(out); err != nil {
				return err
			}
		}
		return nil
	}
}

// pipe adds a node that has one parent.
func pipe[In, Out any](from *port[In], kind, name string, build func(t *task.Task, emit func(Out) error) func(In) error) *port[Out] {
	to := newPort[Out](from.topology, kind, name, from.node)
	from.feed(func(t *task.Task) func(In) error { return build(t, to.emitter(t)) })
	return to
}
