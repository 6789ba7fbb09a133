package streams

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/klamm-io/klamm/streams/internal/graph"
	"github.com/klamm-io/klamm/streams/internal/task"
)

// Processor handles the records of one task, one at a time. Its error makes the record a faulty
// one; if that is then skipped, what the processor had stored and emitted for it stays.
type Processor[K, V any] func(context.Context, Record[K, V]) error

// Store is state that a processor may open: a KeyValueStore, WindowStore or
// SessionStore, or for reading a Table or GlobalTable.
type Store interface{ use() storeUse }

// storeUse is what a processor's node takes on with a Store.
type storeUse struct {
	topology *Topology
	// A table is a parent, and anything else a store.
	parent *graph.Node
	store  *graph.Store
	// keys is the codec by which a table is partitioned.
	keys any
	// partitionedBy, if set, is told the codec of the processor's input keys.
	partitionedBy func(keys any)
}

// Process adds a step of one's own. build is called for each task, whenever that starts on an
// instance and after its stores are restored. It opens the stores, starts schedules, and returns
// the task's processor. What is not in a store is lost when the task moves.
//
// If the keys have been replaced, a processor with any store but a global table gets its input
// through an internal topic of this name. Processors that share a store run in the same
// task, so their inputs must be co-partitioned, as must those of a table that they read.
//
// The result counts as having new keys. If they stay, ProcessValues saves a repartition.
func Process[K, V, K2, V2 any](s Stream[K, V], name string, build func(*Task[K2, V2]) Processor[K, V], stores ...Store) Stream[K2, V2] {
	liftKey, liftValue := lifter[K2](), lifter[V2]()
	_, out := addProcessor(s, name, stores, build != nil, func(sc *scope, emit func(event[K2, V2]) error) func(event[K, V]) error {
		return runProcessor(sc, build(&Task[K2, V2]{sc, emit, liftKey, liftValue}))
	})
	return Stream[K2, V2]{out: out, rekeyed: true}
}

// ProcessValues is Process for a step that cannot change keys.
func ProcessValues[K, V, V2 any](s Stream[K, V], name string, build func(*ValueTask[V2]) Processor[K, V], stores ...Store) Stream[K, V2] {
	lift := lifter[V2]()
	s, out := addProcessor(s, name, stores, build != nil, func(sc *scope, emit func(event[K, V2]) error) func(event[K, V]) error {
		var key maybe[K]
		process := runProcessor(sc, build(&ValueTask[V2]{sc, func(value V2, ms int64, headers []Header) error {
			return emit(event[K, V2]{key, lift(value), ms, headers})
		}}))
		return func(e event[K, V]) error {
			key = e.key
			return process(e)
		}
	})
	return Stream[K, V2]{out: out, keys: s.keys, rekeyed: s.rekeyed}
}

// addProcessor returns the processor's input, repartitioned if need be, and its output.
func addProcessor[K, V, Out any](
	s Stream[K, V], name string, stores []Store, hasBuild bool, build func(*scope, func(Out) error) func(event[K, V]) error,
) (Stream[K, V], *port[Out]) {
	t := s.out.topology
	if err := graph.CheckName(name); err != nil {
		t.shape().Failf("Process: %w", err)
	}
	if !hasBuild {
		t.shape().Failf("process %s needs a function that builds its processor", name)
	}
	var uses []storeUse
	var like codec[K]
	keyed := false
	for _, store := range stores {
		if store == nil || store.use().topology != t {
			t.shape().Failf("process %s is given a store that was not made for this topology", name)
			continue
		}
		use := store.use()
		keys, _ := use.keys.(codec[K])
		uses, like, keyed = append(uses, use), like.or(keys), keyed || use.parent != nil || !use.store.Global
	}
	if keyed {
		s = s.byKey(name, like)
	}
	out := newPort[Out](t, "process", name, s.out.node)
	node := out.node
	node.Keyed = keyed
	for _, use := range uses {
		if use.parent != nil {
			node.Parents = append(node.Parents, use.parent)
		} else if !slices.Contains(node.Stores, use.store) {
			node.Stores = append(node.Stores, use.store)
		}
		if use.partitionedBy != nil {
			use.partitionedBy(s.keys)
		}
	}
	s.out.feed(func(t *task.Task) func(event[K, V]) error {
		return build(&scope{task: t, node: node, uses: uses}, out.emitter(t))
	})
	return s, out
}

func runProcessor[K, V any](sc *scope, process Processor[K, V]) func(event[K, V]) error {
	if process == nil {
		sc.fail(errors.New("its build function returned no processor"))
	}
	return func(e event[K, V]) error {
		sc.cause = cause{running: true, isRecord: true, ms: e.ms, headers: e.headers}
		defer sc.rest()
		return process(sc.task.Context(), e.record())
	}
}

// Task is a processor's handle on the task that runs it. It and the stores opened with
// it may be used only inside the build function, the processor, and its schedules.
type Task[K, V any] struct {
	*scope
	emit      func(event[K, V]) error
	liftKey   func(K) maybe[K]
	liftValue func(V) maybe[V]
}

// Emit runs the following steps on a record, and returns their error, which the caller should
// return in turn. A zero Time is that of the record being processed, or of the schedule's turn.
func (t *Task[K, V]) Emit(r Record[K, V]) error {
	if err := t.mayEmit(); err != nil {
		return err
	}
	e := event[K, V]{ms: t.timeOr(r.Time), headers: r.Headers}
	if !r.NullKey {
		e.key = t.liftKey(r.Key)
	}
	if !r.NullValue {
		e.value = t.liftValue(r.Value)
	}
	return t.emit(e)
}

// ValueTask is the Task of ProcessValues. It emits under the key of the record being
// processed, so its schedules can work on stores but not emit.
type ValueTask[V any] struct {
	*scope
	emit func(V, int64, []Header) error
}

// Emit runs the following steps on the record being processed with another value, and
// returns their error, which the caller should return in turn.
func (t *ValueTask[V]) Emit(value V) error { return t.EmitWith(value, time.Time{}, t.cause.headers) }

// EmitWith is Emit with other headers and, unless it is zero, another time.
func (t *ValueTask[V]) EmitWith(value V, at time.Time, headers []Header) error {
	if err := t.mayEmit(); err != nil {
		return err
	}
	if !t.cause.isRecord {
		t.fail(errors.New("a schedule has no key to emit under; use Process in place of ProcessValues"))
		return t.err
	}
	return t.emit(value, t.timeOr(at), headers)
}
