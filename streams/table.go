package streams

import (
	"github.com/klamm-io/klamm/streams/internal/graph"
	"github.com/klamm-io/klamm/streams/internal/task"
)

// Table is the latest value of each key, and the updates that lead to it. A null value deletes its key.
type Table[K, V any] struct {
	out *port[change[K, V]]
	// keys is never nil. values is nil once a function has replaced them.
	keys   codec[K]
	values codec[V]
	// lookup makes a task's way to the current rows. A node that uses it must have out.node as a parent.
	lookup func(*task.Task) func(K) (row[V], error)
	// store is nil if the table is computed from another on demand.
	store *graph.Store
	// derived says how a view reads such a table, if one can.
	derived func() viewed[K, V]
	// windows is set on a windowed aggregation and what is computed from it. The store of
	// such a table has more than rows in it: see window_keys.go.
	windows *windowSource
	// joinedWindows is set instead on a join of such tables, whose rows expire with theirs.
	joinedWindows []*windowSource
}

// row is a key's value and the time of its last update.
type row[V any] struct {
	maybe[V]
	ms int64
}

// NewTable reads a topic as a table, which is kept in a store of this name. Records with a null key are dropped.
func NewTable[K, V any](t *Topology, topic Topic[K, V], name string) Table[K, V] {
	return NewStream(t, topic).Table(name)
}

// Table takes each record as an update of its key, and keeps the result in a store of this name.
// Records with a null key are dropped.
func (s Stream[K, V]) Table(name string) Table[K, V] {
	s = s.byKey(name, nil)
	table, rowsOf := newStoredTable(s.out.topology, "table", name, s.keys, s.values, s.out.node)
	s.out.feed(func(t *task.Task) func(event[K, V]) error {
		rows := rowsOf(t)
		return func(e event[K, V]) error {
			if !e.key.ok {
				t.Drop(table.out.node, task.NullKey)
				return nil
			}
			return rows.put(e.key.v, e.value, e.ms, e.headers)
		}
	})
	return table
}

// Stream returns the table's updates, with a null value for each deletion.
func (tb Table[K, V]) Stream() Stream[K, V] {
	return Stream[K, V]{keys: tb.keys, values: tb.values, out: step(tb.out, "to stream", func(c change[K, V], emit func(event[K, V]) error) error {
		return emit(event[K, V]{some(c.key), c.after, c.ms, c.headers})
	})}
}

// To writes the table's updates to a topic, which must exist.
func (tb Table[K, V]) To(topic Topic[K, V]) { tb.Stream().To(topic) }

// Filter keeps the rows that pass a test. A row that stops passing is deleted.
func (tb Table[K, V]) Filter(keep func(K, V) bool) Table[K, V] {
	tb.out.topology.needFunc("Filter", keep != nil)
	filtered := derive(tb, "filter", func(key K, value V) maybe[V] {
		if !keep(key, value) {
			return maybe[V]{}
		}
		return some(value)
	})
	filtered.values = tb.values
	return filtered
}

// MapTable replaces each row's value. The result takes no store, so f may be called
// more than once for a row, and must give the same each time.
func MapTable[K, V, V2 any](tb Table[K, V], f func(K, V) V2) Table[K, V2] {
	tb.out.topology.needFunc("MapTable", f != nil)
	lift := lifter[V2]()
	return derive(tb, "map table", func(key K, value V) maybe[V2] { return lift(f(key, value)) })
}

func derive[K, V, V2 any](tb Table[K, V], kind string, f func(K, V) maybe[V2]) Table[K, V2] {
	apply := func(key K, value maybe[V]) maybe[V2] {
		if !value.ok {
			return maybe[V2]{}
		}
		return f(key, value.v)
	}
	out := step(tb.out, kind, func(c change[K, V], emit func(change[K, V2]) error) error {
		before, after := apply(c.key, c.before), apply(c.key, c.after)
		if !before.ok && !after.ok && (c.before.ok || c.after.ok) {
			return nil // The row was left out, and still is.
		}
		return emit(change[K, V2]{c.key, before, after, c.ms, c.headers})
	})
	return Table[K, V2]{out: out, keys: tb.keys, windows: tb.windows, joinedWindows: tb.joinedWindows, derived: viewedThrough(tb, apply), lookup: func(t *task.Task) func(K) (row[V2], error) {
		lookup := tb.lookup(t)
		return func(key K) (row[V2], error) {
			r, err := lookup(key)
			return row[V2]{apply(key, r.maybe), r.ms}, err
		}
	}}
}
