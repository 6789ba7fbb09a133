package pebblestore

import (
	"bytes"
	"errors"
	"iter"
	"sync"

	"github.com/cockroachdb/pebble/v2"

	"github.com/klamm-io/klamm/streams/internal/state"
)

// table implements state.Table.
type table struct {
	db     *db
	id     state.ID
	number uint32
	// Its keys in Pebble start with prefix, and are less than end.
	prefix, end []byte

	// mu lets a read see the cache and Pebble agree.
	mu sync.RWMutex
	at state.Checkpoint
	// err ends the table's use: it is dropped, or the cache has what a failed write has not stored.
	err error
}

// keyBuffers saves an allocation for each key that is handed to Pebble.
var keyBuffers = sync.Pool{New: func() any { return new([]byte) }}

func newTable(d *db, id state.ID, number uint32, at state.Checkpoint) *table {
	prefix := valuePrefix(number)
	return &table{db: d, id: id, number: number, prefix: prefix, end: state.Prefix(prefix).To, at: at}
}

func (t *table) appendKey(b, key []byte) []byte { return append(append(b, t.prefix...), key...) }

func (t *table) Checkpoint() state.Checkpoint {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return t.at
}

func (t *table) Get(key []byte) ([]byte, error) {
	buf, _ := keyBuffers.Get().(*[]byte)
	defer keyBuffers.Put(buf)
	*buf = t.appendKey((*buf)[:0], key)

	t.mu.RLock()
	defer t.mu.RUnlock()
	if t.err != nil {
		return nil, t.err
	}
	shard := t.db.cache.shard(*buf)
	if value, ok := shard.get(*buf); ok {
		return value, nil
	}
	if err := t.db.enter(); err != nil {
		return nil, err
	}
	defer t.db.users.Done()
	value, err := t.db.get(*buf)
	if err != nil {
		return nil, t.db.explain(err)
	}
	shard.add(*buf, value)
	return value, nil
}

func (t *table) Apply(changes iter.Seq2[[]byte, []byte], at state.Checkpoint) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.err != nil {
		return t.err
	}
	t.err = t.db.write(func(b *pebble.Batch) (err error) {
		var full []byte
		for key, value := range changes {
			if full = t.appendKey(full[:0], key); value == nil {
				err = errors.Join(err, b.Delete(full, nil))
			} else {
				err = errors.Join(err, b.Set(full, value, nil))
			}
			t.db.cache.shard(full).update(full, value)
		}
		return errors.Join(err, b.Set(tableKey(t.id), encodeTable(t.number, at), nil))
	})
	if t.err == nil {
		t.at = at
	}
	return t.err
}

func (t *table) Scan(r state.Range, yield func(key, value []byte) bool) (err error) {
	if r.To != nil && bytes.Compare(r.From, r.To) >= 0 {
		return nil
	}
	if err := t.db.enter(); err != nil {
		return err
	}
	defer t.db.users.Done()
	it, epoch, err := t.iterator(r)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, t.release(it, epoch)) }()

	first, next := (*pebble.Iterator).First, (*pebble.Iterator).Next
	if r.Reverse {
		first, next = (*pebble.Iterator).Last, (*pebble.Iterator).Prev
	}
	for more := first(it); more; more = next(it) {
		value, err := it.ValueAndErr()
		switch {
		case err != nil:
			return t.db.explain(err)
		case t.db.closed.Load():
			return t.db.explain(errClosed)
		case value == nil:
			value = []byte{}
		}
		if key := it.Key(); !yield(key[prefixBytes:len(key):len(key)], value[:len(value):len(value)]) {
			break
		}
	}
	return nil
}

// iterator returns one over a range of the table as it is now, and the epoch in which that holds.
func (t *table) iterator(r state.Range) (_ *pebble.Iterator, epoch uint64, err error) {
	t.mu.RLock()
	defer t.mu.RUnlock()
	if t.err != nil {
		return nil, 0, t.err
	}
	t.db.mu.Lock()
	it, epoch := t.db.idle[t], t.db.epoch
	delete(t.db.idle, t)
	t.db.mu.Unlock()
	if it == nil {
		if it, err = t.db.pebble.NewIter(nil); err != nil {
			return nil, 0, t.db.explain(err)
		}
	}

	buf, _ := keyBuffers.Get().(*[]byte)
	defer keyBuffers.Put(buf)
	*buf = t.appendKey(t.appendKey((*buf)[:0], r.From), r.To)
	lower, upper := (*buf)[:prefixBytes+len(r.From)], (*buf)[prefixBytes+len(r.From):]
	if r.To == nil {
		upper = t.end
	}
	it.SetBounds(lower, upper)
	return it, epoch, nil
}

// release keeps an iterator for the next scan if it can, and returns its error.
func (t *table) release(it *pebble.Iterator, epoch uint64) error {
	d := t.db
	d.mu.Lock()
	keep := it.Error() == nil && epoch == d.epoch && d.idle[t] == nil && !d.closed.Load()
	if keep {
		d.idle[t] = it
	}
	d.mu.Unlock()
	if keep {
		return nil
	}
	return d.explain(it.Close())
}
