package streams

import "github.com/klamm-io/klamm/streams/internal/task"

// Lookup reads a table from a processor.
type Lookup[K, V any] struct {
	lift func(K) maybe[K]
	get  func(K) (row[V], error)
}

func openLookup[K, V any](t AnyTask, table Store, lookup func(*task.Task) func(K) (row[V], error)) *Lookup[K, V] {
	sc := t.processorScope()
	if !sc.has(table) {
		return &Lookup[K, V]{some[K], func(K) (row[V], error) { return row[V]{}, sc.err }}
	}
	return &Lookup[K, V]{lifter[K](), lookup(sc.task)}
}

// Get returns a key's current value, if it has one.
func (l *Lookup[K, V]) Get(key K) (value V, found bool, err error) {
	if !l.lift(key).ok {
		return value, false, nil
	}
	r, err := l.get(key)
	return r.v, r.ok, err
}

// Open returns the task's partition of the table. If the table was not given to Process, the task fails.
func (tb Table[K, V]) Open(t AnyTask) *Lookup[K, V] { return openLookup(t, tb, tb.lookup) }

// Open returns all of the table. If it was not given to Process, the task fails.
func (g GlobalTable[K, V]) Open(t AnyTask) *Lookup[K, V] { return openLookup(t, g, g.rowsOf) }

func (tb Table[K, V]) use() storeUse {
	if tb.out == nil {
		return storeUse{}
	}
	return storeUse{topology: tb.out.topology, parent: tb.out.node, keys: tb.keys}
}

func (g GlobalTable[K, V]) use() storeUse { return storeUse{topology: g.topology, store: g.store} }
