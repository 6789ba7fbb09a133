package streams

import (
	"github.com/klamm-io/klamm/streams/internal/graph"
	"github.com/klamm-io/klamm/streams/internal/task"
)

// JoinTables has a row for each key that both tables have, kept in a store of this name. An update
// of either table updates the result, at the later of its own time and the other row's.
// A nil from f deletes the row. The tables must be co-partitioned.
//
// A window that has expired in one table is missing to the updates of the other, so give both a
// Retain that covers how far one may lag. A result expires with its left window.
func JoinTables[K, L, R, O any](l Table[K, L], r Table[K, R], name string, f func(K, L, R) O) Table[K, O] {
	return joinTables(l, r, name, innerJoin(f))
}

// LeftJoinTables is JoinTables with a row for each key of the left table.
func LeftJoinTables[K, L, R, O any](l Table[K, L], r Table[K, R], name string, f func(K, L, *R) O) Table[K, O] {
	return joinTables(l, r, name, leftJoin(f))
}

// OuterJoinTables is JoinTables with a row for each key of either table.
// A result of windowed tables expires once both have let its window go.
func OuterJoinTables[K, L, R, O any](l Table[K, L], r Table[K, R], name string, f func(K, *L, *R) O) Table[K, O] {
	return joinTables(l, r, name, outerJoin(f))
}

func joinTables[K, L, R, O any](l Table[K, L], r Table[K, R], name string, j joiner[K, L, R, O]) Table[K, O] {
	l.out.topology.needFunc(j.kind+" "+name, j.given)
	t := l.out.topology
	node := t.shape().Add(j.kind+" tables", name, l.out.node, r.out.node)
	node.Keyed = true
	table, rowsOf := newStoredTable[K, O](t, "table", name, l.keys, nil, node)
	table.joinedWindows = expirersOfJoin(l.expirers(), r.expirers(), j.alone[rightSide])
	putOf := resultWriter(table, rowsOf)
	l.out.feed(func(t *task.Task) func(change[K, L]) error {
		return afterCaches(t, node, nil, joinChanges(r.lookup(t), putOf(t), j.alone[leftSide], j.join))
	})
	r.out.feed(func(t *task.Task) func(change[K, R]) error {
		swapped := func(key K, r maybe[R], l maybe[L]) maybe[O] { return j.join(key, l, r) }
		return afterCaches(t, node, nil, joinChanges(l.lookup(t), putOf(t), j.alone[rightSide], swapped))
	})
	return table
}

// joinChanges joins the updates of one table with the rows of the other.
func joinChanges[K, V, Other, O any](
	lookup func(K) (row[Other], error), put putRow[K, O], alone bool, join func(K, maybe[V], maybe[Other]) maybe[O],
) func(change[K, V]) error {
	return func(c change[K, V]) error {
		other, err := lookup(c.key)
		switch {
		case err != nil:
			return err
		case other.ok:
			c.ms = max(c.ms, other.ms)
		case c.after.ok && !alone:
			// If the other row was deleted, that update deletes the result. If it has only expired, the result stands.
			return nil
		}
		return put(c.key, join(c.key, c.after, other.maybe), c.ms, c.headers)
	}
}

// putResult is put, but passes on no deletion of a row that is not there.
func (r *rows[K, V]) putResult(key K, value maybe[V], ms int64, headers []Header) error {
	s, err := r.find(key)
	if err != nil || !value.ok && s.stored == nil {
		return err
	}
	return r.set(s, key, value, ms, headers)
}

// deferredBytes is roughly what an input that waits for a flush takes besides its bytes.
const deferredBytes = 256

// afterCaches puts off a node's input until the tables upstream have flushed. A row in a cache may be
// undone before it is passed on, so a result that was made of it earlier would never be corrected.
// encoded, if not nil, gives an input's bytes, for counting its memory and for reporting its fault.
func afterCaches[In any](t *task.Task, node *graph.Node, encoded func(In) []byte, run func(In) error) func(In) error {
	if !t.Caching() {
		return run
	}
	if encoded == nil {
		encoded = func(In) []byte { return nil }
	}
	var waiting []In
	t.OnFlush(node, func() error {
		for _, in := range waiting {
			if err := t.Apart(nil, encoded(in), func() error { return run(in) }); err != nil {
				return err
			}
		}
		clear(waiting)
		waiting = waiting[:0]
		return nil
	})
	return func(in In) error {
		waiting = append(waiting, in)
		t.Hold(deferredBytes + len(encoded(in)))
		return nil
	}
}
