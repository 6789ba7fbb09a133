package streams

import (
	"github.com/klamm-io/klamm/streams/serde"
)

// Aggregator says how values of type V make an aggregate of type A. Its functions
// may change the aggregate that they are given, and return it. A nil result deletes the row.
type Aggregator[V, A any] struct {
	// Init gives the aggregate of no values. Without it, that is the zero value, so a map or a pointer needs it.
	Init func() A
	// Add takes a value in.
	Add func(A, V) A
	// Subtract takes a value out again. Only a grouped table needs it.
	Subtract func(A, V) A
	// Merge joins the aggregates of two sessions, the earlier first. Only session windows need it.
	Merge func(A, A) A
}

// Aggregate keeps an aggregate of each group, in a store of this name.
// A row's time is the latest among its records'.
func Aggregate[K, V, A any](g Grouped[K, V], name string, a Aggregator[V, A]) Table[K, A] {
	return aggregate(g, "aggregate", name, a, nil, false)
}

// Count keeps the number of records in each group, in a store of this name.
func (g Grouped[K, V]) Count(name string) Table[K, int64] {
	return aggregate(g, "count", name, Aggregator[V, int64]{
		Add:      func(n int64, _ V) int64 { return n + 1 },
		Subtract: func(n int64, _ V) int64 { return n - 1 },
		Merge:    func(a, b int64) int64 { return a + b },
	}, known(serde.Int64()), true)
}

// Reduce combines the values of each group, in a store of this name. A group's first value is
// taken as it is, and f gets the result so far and the next value. A nil result deletes the row.
// A grouped table needs Aggregate, which can subtract.
func (g Grouped[K, V]) Reduce(name string, f func(V, V) V) Table[K, V] {
	switch {
	case f == nil:
		g.topology.shape().Failf("reduce %s needs a function", name)
	case g.ofTable:
		g.topology.shape().Failf("reduce %s cannot take back the rows that leave a grouped table's groups; use Aggregate with a Subtract", name)
	}
	lift := lifter[V]()
	combine := func(sum, value maybe[V]) maybe[V] {
		if !sum.ok {
			return value
		}
		return lift(f(sum.v, value.v))
	}
	in := g.open(g.route(name))
	source := foldSource(in, func(sum maybe[V], c *change[K, V]) maybe[V] { return combine(sum, c.after) })
	return foldTable(g.grouping, "reduce", name, in.values, combine, source)
}

func aggregate[K, V, A any](g Grouped[K, V], kind, name string, a Aggregator[V, A], values codec[A], blankValues bool) Table[K, A] {
	if a.Add == nil {
		g.topology.shape().Failf("%s %s needs an Add function", kind, name)
	}
	if g.ofTable && a.Subtract == nil {
		g.topology.shape().Failf("%s %s needs a Subtract function, since rows leave a grouped table's groups", kind, name)
	}
	r, combiner := g.route(name), Combiner[A]{a.Init, a.Merge}
	r.blankValues = blankValues
	lift := lifter[A]()
	source := foldSource(g.open(r), func(sum maybe[A], c *change[K, V]) maybe[A] {
		if c.before.ok && sum.ok {
			sum = lift(a.Subtract(sum.v, c.before.v))
		}
		if g.ofTable && !c.after.ok {
			return sum
		}
		return lift(a.Add(combiner.orInit(sum), c.after.v))
	})
	return foldTable(g.grouping, kind, name, values, combiner.merger(), source)
}

func (g grouping[K]) route(name string) route[K] {
	return route[K]{name: name, keys: g.keys, nullValues: g.windows != nil && g.windows.kind != sliding}
}
