package streams

import (
	"bytes"
	"fmt"
	"iter"
	"time"

	"github.com/klamm-io/klamm/streams/internal/graph"
	"github.com/klamm-io/klamm/streams/internal/state"
	"github.com/klamm-io/klamm/streams/internal/task"
)

// timed is what window and session stores share. They are laid out as a windowed aggregation's
// store is (see windowRowTag), but that a row is the bare value.
type timed[K, V any] struct {
	declared[K, V]
	// sizeMs is 0 for sessions.
	sizeMs int64
	// id stands for the store in task.Once.
	id *graph.Node
}

func declareTimed[K, V any](t *Topology, name string, size, retention time.Duration) timed[K, V] {
	return timed[K, V]{declare[K, V](t, graph.Store{Name: name, Retention: retention}), size.Milliseconds(), new(graph.Node)}
}

// expired returns the latest end of a row that has expired at a stream time.
func (s timed[K, V]) expired(now int64) int64 {
	return now - s.store.Retention.Milliseconds() + s.sizeMs
}

// expiry is shared by all processors of a task that open one store.
type expiry struct {
	ends *endIndex
	// stored is the stream time of the last write.
	stored int64
}

// timedRows is one task's part of a timed store.
type timedRows[K, V any] struct {
	opened[K, V]
	*expiry
	of      timed[K, V]
	rowKeys *coder[Windowed[K]]
}

func (s timed[K, V]) openRows(t AnyTask) timedRows[K, V] {
	r := timedRows[K, V]{opened: s.open(t), of: s}
	if r.store == nil {
		return r
	}
	r.rowKeys = windowedCodec(s.keys).coder()
	r.expiry = task.Once(r.scope.task, s.id, func() *expiry {
		now, err := storedStreamTime(r.store)
		_ = r.broken(err) // It has failed the task.
		return &expiry{newEndIndex(r.scope.task, r.store), now}
	})
	return r
}

func windowedCodec[K any](keys codec[K]) codec[Windowed[K]] {
	return known[Windowed[K]](windowKeys[K]{keys()})
}

func storedStreamTime(store state.Reader) (int64, error) {
	stored, err := store.Get([]byte{windowClockTag})
	switch {
	case err != nil || stored == nil:
		return task.NoTime, err
	case len(stored) != windowTimeBytes:
		return task.NoTime, errNotWindowed
	}
	return windowTime(stored), nil
}

func (r *timedRows[K, V]) now() int64 { return max(r.stored, r.scope.task.StreamTime()) }

// rowKey returns bytes that are valid until its next call.
func (r *timedRows[K, V]) rowKey(key K, s span) ([]byte, error) {
	switch {
	case r.scope.err != nil:
		return nil, r.scope.err
	case !r.keys.lift(key).ok:
		return nil, errNullKey
	}
	return r.rowKeys.encode(some(inWindow(key, s)))
}

func (r *timedRows[K, V]) get(key K, s span) (value V, found bool, err error) {
	k, err := r.rowKey(key, s)
	if err != nil || s.end <= r.of.expired(r.now()) {
		return value, false, err
	}
	return r.read(k)
}

// put sets or deletes a row, and deletes some that have expired.
func (r *timedRows[K, V]) put(key K, s span, value V, remove bool) error {
	k, err := r.rowKey(key, s)
	if err != nil {
		return err
	}
	if s.start < 0 || s.end < s.start || s.start > maxWindowedMs {
		return fmt.Errorf("the store %s cannot hold a window from %d to %d ms after 1970", r.name, s.start, s.end)
	}
	var v, entry []byte
	if m := r.values.lift(value); m.ok && !remove {
		if v, err = r.values.encode(m); err != nil {
			return err
		}
		entry = []byte{}
	}
	if err := r.fits(k, v); err != nil {
		return err
	}
	now := r.now()
	if s.end > r.of.expired(now) {
		r.store.Put(k, v)
		r.ends.put(k, entry)
	} else if v != nil {
		r.scope.task.Drop(r.scope.node, task.Late)
	}
	if now > r.stored {
		r.stored = now
		r.store.Put([]byte{windowClockTag}, appendWindowTime(make([]byte, 0, windowTimeBytes), now))
	}
	return r.ends.take(r.of.expired(now), spareExpiries, func(rowKey, _ []byte) error {
		r.store.Put(rowKey, nil)
		return nil
	})
}

// ofKey yields a key's rows that end from first to last and start no later than lastStart.
func (r *timedRows[K, V]) ofKey(key K, first, last, lastStart int64) iter.Seq2[Entry[Windowed[K], V], error] {
	return entries(func(yield func(Windowed[K], V) bool) error {
		k, err := r.rowKey(key, span{})
		if err != nil {
			return err
		}
		group, _ := cutSpan(bytes.Clone(k))
		rows := windowsEnding(group, max(first, r.of.expired(r.now())+1), last)
		rows.Reverse = r.reverse
		return r.broken(scanDecoded(r.store, rows, decodePair(r.rowKeys, r.values), func(w Windowed[K], value V) bool {
			return w.Start.UnixMilli() > lastStart || yield(w, value)
		}))
	})
}

// ofAll is ofKey for all keys, by way of the index.
func (r *timedRows[K, V]) ofAll(first, last, lastStart int64) iter.Seq2[Entry[Windowed[K], V], error] {
	return entries(func(yield func(Windowed[K], V) bool) error {
		if r.scope.err != nil {
			return r.scope.err
		}
		index := windowsEnding([]byte{windowEndTag}, max(first, r.of.expired(r.now())+1), last)
		index.Reverse = r.reverse
		pair := decodePair(r.rowKeys, r.values)
		decode := func(entry, _ []byte) (Windowed[K], maybe[V], error) {
			rowKey := entry[min(len(entry), 1+windowTimeBytes):]
			stored, err := r.store.Get(rowKey)
			if err != nil {
				return Windowed[K]{}, maybe[V]{}, err
			}
			return pair(rowKey, stored)
		}
		return r.broken(scanDecoded(r.store, index, decode, func(w Windowed[K], value V) bool {
			return w.Start.UnixMilli() > lastStart || yield(w, value)
		}))
	})
}

// lastMs gives an upper bound with room for a window's size. The zero time is open.
func lastMs(to time.Time) int64 {
	if to.IsZero() {
		return maxWindowedMs
	}
	return min(to.UnixMilli(), maxWindowedMs)
}
