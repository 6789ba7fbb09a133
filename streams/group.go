package streams

import (
	"github.com/klamm-io/klamm/streams/internal/graph"
	"github.com/klamm-io/klamm/streams/internal/task"
	"github.com/klamm-io/klamm/streams/serde"
)

// Grouped is records gathered by key, to be counted, reduced or aggregated.
//
// Records with a null key are left out. So are those with a null value, except in
// tumbling, hopping and session windows, which take them as Kafka Streams' do.
type Grouped[K, V any] struct {
	grouping[K]
	// open adds the steps that bring the records of each key to one task.
	open func(route[K]) groupInput[K, V]
}

// grouping is what does not depend on a group's values.
type grouping[K any] struct {
	topology *Topology
	// keys is nil once a function has replaced them.
	keys codec[K]
	// inPlace is set if the records need no repartition.
	inPlace bool
	// ofTable is set if records also leave their groups.
	ofTable bool
	// windows is nil unless K is a Windowed, and then within gives a key other bounds.
	windows *Windows
	within  func(K, span) K
}

// route is what an aggregation asks of its input.
type route[K any] struct {
	// name is that of the repartition, if one is needed, and keys is the codec that it must use, if any.
	name string
	keys codec[K]
	// nullValues lets them through. With blankValues the aggregation never looks at a value.
	nullValues, blankValues bool
}

// groupInput passes on each record as a change, of which before leaves its group and after joins it.
type groupInput[K, V any] struct {
	node   *graph.Node
	values codec[V]
	feed   func(to *graph.Node, child func(*task.Task) func(change[K, V]) error)
}

// GroupByKey groups a stream by its keys. If a step has replaced them, each
// aggregation first repartitions the records through an internal topic.
func GroupByKey[K, V any](s Stream[K, V]) Grouped[K, V] {
	return Grouped[K, V]{
		grouping: grouping[K]{topology: s.out.topology, keys: s.keys, inPlace: !s.rekeyed},
		open:     func(r route[K]) groupInput[K, V] { return openStream(s, r) },
	}
}

// GroupBy groups a stream by a new key, which takes a repartition.
func GroupBy[K, V, K2 any](s Stream[K, V], key func(K, V) K2) Grouped[K2, V] {
	if key == nil {
		s.out.topology.shape().Failf("GroupBy needs a function that gives the key")
		key = func(K, V) (none K2) { return none } // One fault is enough.
	}
	return GroupByKey(SelectKey(s, key))
}

func openStream[K, V any](s Stream[K, V], r route[K]) groupInput[K, V] {
	admit := func(t *task.Task, node *graph.Node, e *event[K, V]) bool {
		switch {
		case !e.key.ok:
			t.Drop(node, task.NullKey)
		case !e.value.ok && !r.nullValues:
			t.Drop(node, task.NullValue)
		default:
			return true
		}
		return false
	}
	sifted := s.rekeyed
	if sifted {
		kept := newPort[event[K, V]](s.out.topology, "drop nulls", r.name, s.out.node)
		s.out.feed(func(t *task.Task) func(event[K, V]) error {
			emit := kept.emitter(t)
			return func(e event[K, V]) error {
				if !admit(t, kept.node, &e) {
					return nil
				}
				return emit(e)
			}
		})
		if s.out = kept; r.blankValues {
			s.values = blank[V]()
		}
		s = s.byKey(r.name, r.keys)
	}
	return groupInput[K, V]{node: s.out.node, values: s.values, feed: func(to *graph.Node, child func(*task.Task) func(change[K, V]) error) {
		s.out.feed(func(t *task.Task) func(event[K, V]) error {
			take := child(t)
			return func(e event[K, V]) error {
				if !sifted && !admit(t, to, &e) {
					return nil
				}
				return take(change[K, V]{key: e.key.v, after: e.value, ms: e.ms, headers: e.headers})
			}
		})
	}}
}

// blank writes every value as no bytes, so that a count needs no serde for them, and little room in its topic.
func blank[V any]() codec[V] {
	return known(serde.New(
		func(dst []byte, _ V) ([]byte, error) { return dst, nil },
		func([]byte) (zero V, _ error) { return zero, nil }))
}
