package streams

import (
	"fmt"

	"github.com/klamm-io/klamm/streams/internal/graph"
	"github.com/klamm-io/klamm/streams/internal/task"
)

// JoinTable joins each record with the row that its key has at that moment, and keeps the record's
// time. An update of the table gives no result. Records with a null key or value are dropped.
// The name is for the topic that repartitions the stream, if its keys were replaced.
func JoinTable[K, V, R, O any](s Stream[K, V], t Table[K, R], name string, f func(K, V, R) O) Stream[K, O] {
	return joinTable(s, t, name, innerJoin(f))
}

// LeftJoinTable is JoinTable with a result also for a record whose key has no row or is null.
func LeftJoinTable[K, V, R, O any](s Stream[K, V], t Table[K, R], name string, f func(K, V, *R) O) Stream[K, O] {
	return joinTable(s, t, name, leftJoin(f))
}

// JoinGlobal joins each record with the row that key picks, and keeps the record's key and
// time. Records with a null value are dropped, and so are those for which key returns nil.
func JoinGlobal[K, V, GK, R, O any](s Stream[K, V], g GlobalTable[GK, R], key func(K, V) GK, f func(K, V, R) O) Stream[K, O] {
	return joinGlobal(s, g, key, innerJoin(f))
}

// LeftJoinGlobal is JoinGlobal with a result also where there is no such row, or key returns nil.
func LeftJoinGlobal[K, V, GK, R, O any](s Stream[K, V], g GlobalTable[GK, R], key func(K, V) GK, f func(K, V, *R) O) Stream[K, O] {
	return joinGlobal(s, g, key, leftJoin(f))
}

func joinTable[K, V, R, O any](s Stream[K, V], table Table[K, R], name string, j joiner[K, V, R, O]) Stream[K, O] {
	s.out.topology.needFunc(j.kind+" "+name, j.given)
	t := s.out.topology
	if err := graph.CheckName(name); err != nil {
		t.shape().Failf("%s table: %w", j.kind, err)
	}
	s = s.byKey(name, table.keys)
	out := newPort[event[K, O]](t, j.kind+" table", name, s.out.node, table.out.node)
	out.node.Keyed = true
	return joinLookup(s, out, j, func(e event[K, V]) maybe[K] { return e.key }, table.lookup)
}

func joinGlobal[K, V, GK, R, O any](s Stream[K, V], g GlobalTable[GK, R], key func(K, V) GK, j joiner[K, V, R, O]) Stream[K, O] {
	s.out.topology.needFunc(j.kind+" global", j.given && key != nil)
	t, lift := s.out.topology, lifter[GK]()
	out := newPort[event[K, O]](t, j.kind+" global", "", s.out.node)
	if g.topology == t {
		out.node.Stores = []*graph.Store{g.store}
	} else {
		t.shape().Failf("%s takes its global table from another topology", out.node)
	}
	return joinLookup(s, out, j, func(e event[K, V]) maybe[GK] { return lift(key(e.key.v, e.value.v)) }, g.rowsOf)
}

// rowsOf makes a task's way to the rows, which have no time.
func (g GlobalTable[K, V]) rowsOf(t *task.Task) func(K) (row[V], error) {
	keys, values := g.keys.coder(), g.values.coder()
	return func(key K) (row[V], error) {
		k, err := keys.encode(some(key))
		if err != nil {
			return row[V]{}, err
		}
		var value maybe[V]
		stored, err := t.Global(g.store).Get(k)
		if err == nil {
			value, err = values.decode(stored)
		}
		if err != nil {
			return row[V]{}, t.Fail(fmt.Errorf("reading the global table %s: %w", g.store.Name, err))
		}
		return row[V]{value, task.NoTime}, nil
	}
}

// joinLookup feeds a node that looks up one row for each record.
func joinLookup[K, V, TK, R, O any](
	s Stream[K, V], out *port[event[K, O]], j joiner[K, V, R, O],
	keyOf func(event[K, V]) maybe[TK], lookupOf func(*task.Task) func(TK) (row[R], error),
) Stream[K, O] {
	s.out.feed(func(t *task.Task) func(event[K, V]) error {
		lookup, emit := lookupOf(t), out.emitter(t)
		return func(e event[K, V]) (err error) {
			if !e.value.ok {
				t.Drop(out.node, task.NullValue)
				return nil
			}
			var found row[R]
			if key := keyOf(e); key.ok {
				found, err = lookup(key.v)
			} else if !j.alone[leftSide] {
				t.Drop(out.node, task.NullKey)
			}
			if err != nil || !found.ok && !j.alone[leftSide] {
				return err
			}
			return emit(event[K, O]{e.key, j.join(e.key.v, e.value, found.maybe), e.ms, e.headers})
		}
	})
	return Stream[K, O]{out: out, keys: s.keys, rekeyed: s.rekeyed}
}
