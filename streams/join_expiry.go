package streams

import (
	"math"
	"slices"

	"github.com/klamm-io/klamm/streams/internal/graph"
	"github.com/klamm-io/klamm/streams/internal/task"
)

// expirers returns the aggregations that must all have let a window expire before the table may. It is empty if rows never expire.
func (tb Table[K, V]) expirers() []*windowSource {
	if tb.windows != nil {
		return []*windowSource{tb.windows}
	}
	return tb.joinedWindows
}

// expirersOfJoin leaves out the right side unless that gives results alone, since otherwise none can follow the left row's expiry.
func expirersOfJoin(left, right []*windowSource, rightAlone bool) []*windowSource {
	switch {
	case !rightAlone:
		return left
	case len(left) == 0 || len(right) == 0:
		return nil
	}
	return slices.Concat(left, right)
}

// putRow is how a join of tables writes a result.
type putRow[K, O any] func(key K, value maybe[O], ms int64, headers []Header) error

// expiringResults is the rows of a join of windowed tables, which like theirs leave the store without
// an update. Their endIndex has a store to itself, so that the result's has only rows.
type expiringResults[K, O any] struct {
	node    *graph.Node
	rows    *rows[K, O]
	ends    *endIndex
	sources []*windowSource
	// expired is the latest end that had expired at the last flush. It lags, so
	// that a join downstream still finds the partners of the updates in a cache.
	expired int64
}

// resultWriter returns the way to the rows of a join's table, which expire if the table has joinedWindows.
func resultWriter[K, O any](table Table[K, O], rowsOf func(*task.Task) *rows[K, O]) func(*task.Task) putRow[K, O] {
	if len(table.joinedWindows) == 0 {
		return func(t *task.Task) putRow[K, O] { return rowsOf(t).putResult }
	}
	node, id := table.out.node, new(graph.Node)
	index := table.out.topology.shape().AddStore(graph.Store{Name: table.store.Name + "-expiry"})
	node.Stores = append(node.Stores, index)
	return func(t *task.Task) putRow[K, O] {
		return task.Once(t, id, func() putRow[K, O] {
			e := &expiringResults[K, O]{node: node, rows: rowsOf(t), ends: newEndIndex(t, t.Store(index)), sources: table.joinedWindows}
			_ = e.advance() // Its error has failed the task.
			t.OnFlush(node, e.advance)
			return e.put
		})
	}
}

func (e *expiringResults[K, O]) advance() error {
	e.expired = math.MaxInt64
	for _, source := range e.sources {
		now, err := source.streamTime(e.rows.task)
		if err != nil {
			return err
		}
		e.expired = min(e.expired, source.expired(now))
	}
	return nil
}

func (e *expiringResults[K, O]) put(key K, value maybe[O], ms int64, headers []Header) error {
	err := e.ends.take(e.expired, spareExpiries, func(rowKey, _ []byte) error {
		e.rows.store.Put(rowKey, nil)
		return nil
	})
	if err != nil {
		return err
	}
	s, err := e.rows.find(key)
	if err != nil || !value.ok && s.stored == nil {
		return err
	}
	if _, window := cutSpan(s.key); window.end <= e.expired {
		// The row may have left the store, and downstream would then take its update for a new row.
		e.rows.task.Drop(e.node, task.Late)
		return nil
	}
	if s.stored == nil {
		e.ends.put(s.key, []byte{})
	}
	return e.rows.set(s, key, value, ms, headers)
}
