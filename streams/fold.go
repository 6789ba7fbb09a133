package streams

import (
	"github.com/klamm-io/klamm/streams/internal/graph"
	"github.com/klamm-io/klamm/streams/internal/task"
)

// contribution is a record as an aggregation sees it, whatever the type of its value.
type contribution[K, A any] struct {
	key     K
	ms      int64
	headers []Header
	// addTo returns an aggregate, which may be null, with the record in it.
	addTo func(maybe[A]) maybe[A]
}

// folder is one task's aggregation. It keeps no contribution.
type folder[K, A any] func(*contribution[K, A]) error

// merger joins the next session's aggregate to those before it, which may be null.
type merger[A any] func(sum, next maybe[A]) maybe[A]

// foldInput is one input of an aggregation.
type foldInput[K, A any] struct {
	node *graph.Node
	feed func(to *graph.Node, folderOf func(*task.Task) folder[K, A])
}

func foldSource[K, V, A any](in groupInput[K, V], add func(maybe[A], *change[K, V]) maybe[A]) foldInput[K, A] {
	return foldInput[K, A]{in.node, func(to *graph.Node, folderOf func(*task.Task) folder[K, A]) {
		in.feed(to, func(t *task.Task) func(change[K, V]) error {
			// One closure serves all of a task's records, which saves an allocation for each.
			var current change[K, V]
			fold, next := folderOf(t), &contribution[K, A]{addTo: func(sum maybe[A]) maybe[A] { return add(sum, &current) }}
			return func(c change[K, V]) error {
				current, next.key, next.ms, next.headers = c, c.key, c.ms, c.headers
				return fold(next)
			}
		})
	}}
}

// foldTable adds the node of an aggregation.
func foldTable[K, A any](g grouping[K], kind, name string, values codec[A], merge merger[A], inputs ...foldInput[K, A]) Table[K, A] {
	parents := make([]*graph.Node, len(inputs))
	for i, in := range inputs {
		parents[i] = in.node
	}
	table, rowsOf := newStoredTable(g.topology, kind, name, g.keys, values, parents...)
	folderOf := func(t *task.Task) folder[K, A] { return foldByKey(rowsOf(t)) }
	if g.windows != nil {
		table.windows, folderOf = foldInWindows(g, table, rowsOf, merge)
	}
	for _, in := range inputs {
		in.feed(table.out.node, folderOf)
	}
	return table
}

func foldByKey[K, A any](r *rows[K, A]) folder[K, A] {
	r.writeBack = true
	return func(c *contribution[K, A]) error {
		s, err := r.find(c.key)
		if err != nil {
			return err
		}
		old, err := r.decode(s.stored)
		if err != nil {
			return err
		}
		return r.set(s, c.key, c.addTo(old.maybe), max(c.ms, old.ms), c.headers)
	}
}
