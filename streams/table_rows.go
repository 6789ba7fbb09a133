package streams

import (
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/klamm-io/klamm/streams/internal/graph"
	"github.com/klamm-io/klamm/streams/internal/state"
	"github.com/klamm-io/klamm/streams/internal/task"
)

const (
	// A stored row is its time in big-endian milliseconds, then its value.
	rowTimeBytes = 8
	// heldRowBytes is roughly what an update in the cache takes besides its bytes.
	heldRowBytes = 160
)

// newStoredTable adds a keyed node that keeps a table in a store. Whatever feeds it gets a task's rows from rowsOf.
func newStoredTable[K, V any](
	t *Topology, kind, name string, keys codec[K], values codec[V], parents ...*graph.Node,
) (_ Table[K, V], rowsOf func(*task.Task) *rows[K, V]) {
	out, store := newPort[change[K, V]](t, kind, name, parents...), t.shape().AddStore(graph.Store{Name: name})
	out.node.Keyed, out.node.Stores = true, []*graph.Store{store}
	keys, values = keys.need(t, out.node), values.need(t, out.node)
	rowsOf = func(t *task.Task) *rows[K, V] {
		return task.Once(t, out.node, func() *rows[K, V] {
			r := &rows[K, V]{task: t, store: t.Store(store), keys: keys.coder(), values: values.coder(), emit: out.emitter(t), isHeld: map[string]int{}}
			t.OnFlush(out.node, r.flush)
			return r
		})
	}
	// A lookup builds nothing downstream, since it may be asked for while that is being built.
	lookup := func(t *task.Task) func(K) (row[V], error) {
		return (&rows[K, V]{task: t, store: t.Store(store), keys: keys.coder(), values: values.coder()}).get
	}
	return Table[K, V]{out: out, keys: keys, values: values, lookup: lookup, store: store}, rowsOf
}

// rows is one task's part of a stored table, and its write cache.
type rows[K, V any] struct {
	task   *task.Task
	store  *state.Store
	keys   *coder[K]
	values *coder[V]
	emit   func(change[K, V]) error
	// held has the updates that are yet to be passed on, and isHeld the place of each key there.
	held   []heldRow
	isHeld map[string]int
}

type heldRow struct {
	key     string
	before  []byte
	ms      int64
	headers []Header
}

func (r *rows[K, V]) get(key K) (row[V], error) {
	k, err := r.keys.encode(some(key))
	if err != nil {
		return row[V]{}, err
	}
	stored, err := r.store.Get(k)
	if err != nil {
		return row[V]{}, err
	}
	return r.decode(stored)
}

// decode fails the task, since skipping records would not mend a store that cannot be read.
func (r *rows[K, V]) decode(stored []byte) (row[V], error) {
	found, err := decodeRow(r.values, stored)
	if err != nil {
		return found, r.task.Fail(fmt.Errorf("a stored value is %w; if its serde has changed, give the step a new name or reset the application", err))
	}
	return found, nil
}

func decodeRow[V any](values *coder[V], stored []byte) (row[V], error) {
	switch {
	case stored == nil:
		return row[V]{ms: task.NoTime}, nil
	case len(stored) < rowTimeBytes:
		return row[V]{}, errors.New("too short for a row")
	}
	value, err := values.decode(stored[rowTimeBytes:])
	return row[V]{value, int64(binary.BigEndian.Uint64(stored))}, err
}

func encodeRow[V any](values *coder[V], value maybe[V], ms int64) ([]byte, error) {
	if !value.ok {
		return nil, nil
	}
	var prefix [rowTimeBytes]byte
	binary.BigEndian.PutUint64(prefix[:], uint64(ms))
	return values.encodeAfter(prefix[:], value.v)
}

// put stores a row, and passes the update on now or at the next flush.
func (r *rows[K, V]) put(key K, value maybe[V], ms int64, headers []Header) error {
	k, err := r.keys.encode(some(key))
	if err != nil {
		return err
	}
	after, err := encodeRow(r.values, value, ms)
	if err != nil {
		return err
	}
	if i, held := r.isHeld[string(k)]; held {
		r.store.Put(k, after)
		r.held[i].ms, r.held[i].headers = ms, headers
		return nil
	}
	before, err := r.store.Get(k)
	if err != nil {
		return err
	}
	if r.store.Put(k, after); r.task.Caching() {
		h := heldRow{string(k), before, ms, headers}
		r.isHeld[h.key], r.held = len(r.held), append(r.held, h)
		r.task.Hold(len(k) + len(before) + heldRowBytes)
		return nil
	}
	old, err := r.decode(before)
	if err != nil {
		return err
	}
	return r.emit(change[K, V]{key, old.maybe, value, ms, headers})
}

func (r *rows[K, V]) flush() error {
	for _, h := range r.held {
		if err := r.release(h); err != nil {
			return err
		}
	}
	clear(r.held)
	clear(r.isHeld)
	r.held = r.held[:0]
	return nil
}

func (r *rows[K, V]) release(h heldRow) error {
	k := []byte(h.key)
	stored, err := r.store.Get(k)
	if err != nil || stored == nil && h.before == nil {
		return err
	}
	before, beforeErr := r.decode(h.before)
	after, afterErr := r.decode(stored)
	key, keyErr := r.keys.decode(k)
	if err := errors.Join(beforeErr, afterErr, keyErr); err != nil {
		return err
	}
	return r.task.Apart(k, stored[min(len(stored), rowTimeBytes):], func() error {
		return r.emit(change[K, V]{key.v, before.maybe, after.maybe, h.ms, h.headers})
	})
}
