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
	// A lookup builds nothing downstream, since it may be asked for while that is being built.
	cacheID := new(graph.Node)
	open := func(t *task.Task) *rows[K, V] {
		cache := task.Once(t, cacheID, func() *rowCache { return &rowCache{isHeld: map[string]int{}} })
		return &rows[K, V]{name: name, task: t, store: t.Store(store), keys: keys.coder(), values: values.coder(), rowCache: cache}
	}
	rowsOf = func(t *task.Task) *rows[K, V] {
		return task.Once(t, out.node, func() *rows[K, V] {
			r := open(t)
			r.emit = out.emitter(t)
			t.OnFlush(out.node, r.flush)
			return r
		})
	}
	lookup := func(t *task.Task) func(K) (row[V], error) { return open(t).get }
	return Table[K, V]{out: out, keys: keys, values: values, lookup: lookup, store: store}, rowsOf
}

// rows is one task's part of a stored table, and its write cache.
type rows[K, V any] struct {
	name   string
	task   *task.Task
	store  *state.Store
	keys   *coder[K]
	values *coder[V]
	emit   func(change[K, V]) error
	// writeBack keeps held rows from the store until the flush. It is for tables that nothing scans.
	writeBack bool
	*rowCache
}

// rowCache has the updates that are yet to be passed on, and the place of each key among them.
type rowCache struct {
	held   []heldRow
	isHeld map[string]int
}

type heldRow struct {
	key           string
	before, after []byte
	ms            int64
	headers       []Header
}

// slot is a row that has been looked up, so that writing it takes no second lookup. It is good until the row is next written.
type slot struct {
	key, stored []byte
	// held is the row's place in the cache, or -1.
	held int
}

func (r *rows[K, V]) find(key K) (slot, error) {
	k, err := r.keys.encode(some(key))
	if err != nil {
		return slot{}, err
	}
	return r.findEncoded(k)
}

func (r *rows[K, V]) findEncoded(k []byte) (slot, error) {
	if err := r.task.Fits(len(k)); err != nil {
		return slot{}, r.refused(err)
	}
	if i, held := r.isHeld[string(k)]; held {
		return slot{k, r.held[i].after, i}, nil
	}
	stored, err := r.store.Get(k)
	return slot{k, stored, -1}, err
}

func (r *rows[K, V]) get(key K) (row[V], error) {
	s, err := r.find(key)
	if err != nil {
		return row[V]{}, err
	}
	return r.decode(s.stored)
}

// decode fails the task, since skipping records would not mend a store that cannot be read.
func (r *rows[K, V]) decode(stored []byte) (row[V], error) {
	found, err := decodeRow(r.values, stored)
	if err != nil {
		return found, r.task.Fail(fmt.Errorf("a stored value of %s is %w; if its serde has changed, give the step a new name or reset the application", r.name, err))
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

// encode is encodeRow for a row that must fit into the changelog.
func (r *rows[K, V]) encode(key []byte, value maybe[V], ms int64) ([]byte, error) {
	stored, err := encodeRow(r.values, value, ms)
	if err == nil {
		err = r.task.Fits(len(key) + len(stored))
	}
	return stored, r.refused(err)
}

func (r *rows[K, V]) refused(err error) error { return refusedByStore(r.name, err) }

// put stores a row, and passes the update on now or at the next flush.
func (r *rows[K, V]) put(key K, value maybe[V], ms int64, headers []Header) error {
	s, err := r.find(key)
	if err != nil {
		return err
	}
	return r.set(s, key, value, ms, headers)
}

// set is put for a row that has been found.
func (r *rows[K, V]) set(s slot, key K, value maybe[V], ms int64, headers []Header) error {
	after, err := r.encode(s.key, value, ms)
	if err != nil {
		return err
	}
	if r.task.Caching() {
		r.hold(s, after, ms, headers)
		return nil
	}
	r.store.Put(s.key, after)
	// Decoded anew, since a user's function may have changed the old value in place.
	old, err := r.decode(s.stored)
	if err != nil {
		return err
	}
	return r.emit(change[K, V]{key, old.maybe, value, ms, headers})
}

func (r *rows[K, V]) hold(s slot, after []byte, ms int64, headers []Header) {
	if s.held < 0 {
		s.held, r.held = len(r.held), append(r.held, heldRow{key: string(s.key), before: s.stored})
		r.isHeld[r.held[s.held].key] = s.held
		r.task.Hold(len(s.key) + len(s.stored) + heldRowBytes)
	}
	h := &r.held[s.held]
	had := cap(h.after)
	if h.after, h.ms, h.headers = append(h.after[:0], after...), ms, headers; after == nil {
		h.after = nil
	}
	r.task.Hold(cap(h.after) - had)
	if !r.writeBack {
		r.store.Put(s.key, after)
	}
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
	if h.after == nil && h.before == nil {
		return nil
	}
	if r.writeBack {
		r.store.Put(k, h.after)
	}
	before, beforeErr := r.decode(h.before)
	after, afterErr := r.decode(h.after)
	key, keyErr := r.keys.decode(k)
	if err := errors.Join(beforeErr, afterErr, keyErr); err != nil {
		return err
	}
	return r.task.Apart(k, h.after[min(len(h.after), rowTimeBytes):], func() error {
		return r.emit(change[K, V]{key.v, before.maybe, after.maybe, h.ms, h.headers})
	})
}
