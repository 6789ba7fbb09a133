package streams

import (
	"context"
	"iter"

	"github.com/klamm-io/klamm/streams/internal/graph"
	"github.com/klamm-io/klamm/streams/internal/task"
)

// Stream is a sequence of events. It is a handle: any number of steps may follow one.
// Steps that keep its types are methods, and the others are functions.
type Stream[K, V any] struct {
	out *port[event[K, V]]
	// keys and values are nil once a function has replaced them.
	keys   codec[K]
	values codec[V]
	// rekeyed is set if the keys may no longer be those by which the records were partitioned.
	rekeyed bool
}

// step adds a node that needs nothing of its task.
func step[In, Out any](from *port[In], kind string, run func(In, func(Out) error) error) *port[Out] {
	return pipe(from, kind, "", func(_ *task.Task, emit func(Out) error) func(In) error {
		return func(in In) error { return run(in, emit) }
	})
}

// Filter keeps the records that pass a test.
func (s Stream[K, V]) Filter(keep func(K, V) bool) Stream[K, V] {
	s.out.topology.needFunc("Filter", keep != nil)
	s.out = step(s.out, "filter", func(e event[K, V], emit func(event[K, V]) error) error {
		if !keep(e.key.v, e.value.v) {
			return nil
		}
		return emit(e)
	})
	return s
}

// Peek shows each record to a function, whose error makes the record a faulty one.
// What the function does is no part of a transaction, so it may see a record twice.
func (s Stream[K, V]) Peek(look func(context.Context, Record[K, V]) error) Stream[K, V] {
	s.out.topology.needFunc("Peek", look != nil)
	s.out = pipe(s.out, "peek", "", func(t *task.Task, emit func(event[K, V]) error) func(event[K, V]) error {
		return func(e event[K, V]) error {
			if err := look(t.Context(), e.record()); err != nil {
				return err
			}
			return emit(e)
		}
	})
	return s
}

// Branch splits the stream into the records that pass a test and the rest. To split
// it more ways, branch the rest.
func (s Stream[K, V]) Branch(test func(K, V) bool) (passed, rest Stream[K, V]) {
	s.out.topology.needFunc("Branch", test != nil)
	passed, rest = s, s
	passed.out = newPort[event[K, V]](s.out.topology, "branch", "", s.out.node)
	rest.out = &port[event[K, V]]{topology: s.out.topology, node: passed.out.node}
	s.out.feed(func(t *task.Task) func(event[K, V]) error {
		yes, no := passed.out.emitter(t), rest.out.emitter(t)
		return func(e event[K, V]) error {
			if test(e.key.v, e.value.v) {
				return yes(e)
			}
			return no(e)
		}
	})
	return passed, rest
}

// Merge returns the records of all the streams, each stream's in their order.
func (s Stream[K, V]) Merge(others ...Stream[K, V]) Stream[K, V] {
	all, merged := append([]Stream[K, V]{s}, others...), s
	var parents []*graph.Node
	for _, in := range all {
		parents = append(parents, in.out.node)
		merged.keys, merged.values, merged.rekeyed = merged.keys.or(in.keys), merged.values.or(in.values), merged.rekeyed || in.rekeyed
	}
	out := newPort[event[K, V]](s.out.topology, "merge", "", parents...)
	for _, in := range all {
		in.out.feed(func(t *task.Task) func(event[K, V]) error {
			return task.Once(t, out.node, func() func(event[K, V]) error { return out.emitter(t) })
		})
	}
	merged.out = out
	return merged
}

// Map replaces each record's key and value. If only the value changes, MapValues saves a repartition.
func Map[K, V, K2, V2 any](s Stream[K, V], f func(K, V) (K2, V2)) Stream[K2, V2] {
	s.out.topology.needFunc("Map", f != nil)
	liftKey, liftValue := lifter[K2](), lifter[V2]()
	return Stream[K2, V2]{rekeyed: true, out: step(s.out, "map", func(e event[K, V], emit func(event[K2, V2]) error) error {
		key, value := f(e.key.v, e.value.v)
		return emit(event[K2, V2]{liftKey(key), liftValue(value), e.ms, e.headers})
	})}
}

// MapValues replaces each record's value.
func MapValues[K, V, V2 any](s Stream[K, V], f func(K, V) V2) Stream[K, V2] {
	s.out.topology.needFunc("MapValues", f != nil)
	lift := lifter[V2]()
	return Stream[K, V2]{keys: s.keys, rekeyed: s.rekeyed, out: step(s.out, "map values", func(e event[K, V], emit func(event[K, V2]) error) error {
		return emit(event[K, V2]{e.key, lift(f(e.key.v, e.value.v)), e.ms, e.headers})
	})}
}

// TryMapValues is MapValues for a function that may wait or fail. Its error makes the record a faulty one.
func TryMapValues[K, V, V2 any](s Stream[K, V], f func(context.Context, K, V) (V2, error)) Stream[K, V2] {
	s.out.topology.needFunc("TryMapValues", f != nil)
	lift := lifter[V2]()
	out := pipe(s.out, "map values", "", func(t *task.Task, emit func(event[K, V2]) error) func(event[K, V]) error {
		return func(e event[K, V]) error {
			value, err := f(t.Context(), e.key.v, e.value.v)
			if err != nil {
				return err
			}
			return emit(event[K, V2]{e.key, lift(value), e.ms, e.headers})
		}
	})
	return Stream[K, V2]{out: out, keys: s.keys, rekeyed: s.rekeyed}
}

// SelectKey replaces each record's key.
func SelectKey[K, V, K2 any](s Stream[K, V], f func(K, V) K2) Stream[K2, V] {
	s.out.topology.needFunc("SelectKey", f != nil)
	lift := lifter[K2]()
	return Stream[K2, V]{values: s.values, rekeyed: true, out: step(s.out, "select key", func(e event[K, V], emit func(event[K2, V]) error) error {
		return emit(event[K2, V]{lift(f(e.key.v, e.value.v)), e.value, e.ms, e.headers})
	})}
}

// FlatMap replaces each record by any number of keys and values. f may return nil.
func FlatMap[K, V, K2, V2 any](s Stream[K, V], f func(K, V) iter.Seq2[K2, V2]) Stream[K2, V2] {
	s.out.topology.needFunc("FlatMap", f != nil)
	liftKey, liftValue := lifter[K2](), lifter[V2]()
	return Stream[K2, V2]{rekeyed: true, out: step(s.out, "flat map", func(e event[K, V], emit func(event[K2, V2]) error) (err error) {
		if pairs := f(e.key.v, e.value.v); pairs != nil {
			pairs(func(key K2, value V2) bool {
				err = emit(event[K2, V2]{liftKey(key), liftValue(value), e.ms, e.headers})
				return err == nil
			})
		}
		return err
	})}
}

// FlatMapValues replaces each record by any number of values under its key. f may return nil.
func FlatMapValues[K, V, V2 any](s Stream[K, V], f func(K, V) iter.Seq[V2]) Stream[K, V2] {
	s.out.topology.needFunc("FlatMapValues", f != nil)
	lift := lifter[V2]()
	out := step(s.out, "flat map values", func(e event[K, V], emit func(event[K, V2]) error) (err error) {
		if values := f(e.key.v, e.value.v); values != nil {
			values(func(value V2) bool {
				err = emit(event[K, V2]{e.key, lift(value), e.ms, e.headers})
				return err == nil
			})
		}
		return err
	})
	return Stream[K, V2]{out: out, keys: s.keys, rekeyed: s.rekeyed}
}
