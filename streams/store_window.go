package streams

import (
	"iter"
	"math"
	"time"
)

// WindowStore gives processors a value for each key and window of one size. Each task has its own part.
type WindowStore[K, V any] struct{ timed[K, V] }

// NewWindowStore declares a store, to be given to Process. Its types need serdes: see UseSerde.
//
// A window expires when the task's stream time is retention past its start. It is then
// no longer found, and later writes to the store delete it.
func NewWindowStore[K, V any](t *Topology, name string, size, retention time.Duration) WindowStore[K, V] {
	if size < time.Millisecond || retention < size {
		t.shape().Failf("the store %s has windows of %v and a retention of %v; the size must be from 1ms to the retention", name, size, retention)
	}
	return WindowStore[K, V]{declareTimed[K, V](t, name, size, retention)}
}

// Open returns the task's part. If the store was not given to Process, the task fails.
func (s WindowStore[K, V]) Open(t AnyTask) *WindowValues[K, V] {
	return &WindowValues[K, V]{s.openRows(t)}
}

// WindowValues is one task's part of a WindowStore. A window is known by its start, which may be any millisecond.
//
// Its iterators go in the order of time. One may write to the store during a loop, which
// then yields no window that was not there at its beginning.
type WindowValues[K, V any] struct{ rows timedRows[K, V] }

func (s *WindowValues[K, V]) window(start time.Time) span {
	return span{start.UnixMilli(), start.UnixMilli() + s.rows.of.sizeMs}
}

// Get returns a key's value in a window, if it has one.
func (s *WindowValues[K, V]) Get(key K, start time.Time) (value V, found bool, err error) {
	return s.rows.get(key, s.window(start))
}

// Put sets a key's value in a window. A nil value deletes it. One for a window that has expired is dropped as late.
func (s *WindowValues[K, V]) Put(key K, start time.Time, value V) error {
	return s.rows.put(key, s.window(start), value, false)
}

// Delete removes a key's value in a window, if it has one.
func (s *WindowValues[K, V]) Delete(key K, start time.Time) error {
	var none V
	return s.rows.put(key, s.window(start), none, true)
}

// Range yields a key's windows that start from one time to another inclusive. A zero time leaves its end open.
func (s *WindowValues[K, V]) Range(key K, from, to time.Time) iter.Seq2[Entry[Windowed[K], V], error] {
	return s.rows.ofKey(key, s.window(from).end, lastMs(to)+s.rows.of.sizeMs, math.MaxInt64)
}

// All is Range for all keys.
func (s *WindowValues[K, V]) All(from, to time.Time) iter.Seq2[Entry[Windowed[K], V], error] {
	return s.rows.ofAll(s.window(from).end, lastMs(to)+s.rows.of.sizeMs, math.MaxInt64)
}

// Backward returns the same store with iterators that go from the latest window to the earliest.
func (s *WindowValues[K, V]) Backward() *WindowValues[K, V] {
	backward := *s
	backward.rows.reverse = true
	return &backward
}

// SessionStore gives processors a value for each key and span of time. Each task has its own part.
type SessionStore[K, V any] struct{ timed[K, V] }

// NewSessionStore declares a store, to be given to Process. Its types need serdes: see UseSerde.
//
// A session expires when the task's stream time is retention past its end. It is then
// no longer found, and later writes to the store delete it.
func NewSessionStore[K, V any](t *Topology, name string, retention time.Duration) SessionStore[K, V] {
	if retention < time.Millisecond {
		t.shape().Failf("the store %s has a retention of %v, which must be 1ms or more", name, retention)
	}
	return SessionStore[K, V]{declareTimed[K, V](t, name, 0, retention)}
}

// Open returns the task's part. If the store was not given to Process, the task fails.
func (s SessionStore[K, V]) Open(t AnyTask) *Sessions[K, V] { return &Sessions[K, V]{s.openRows(t)} }

// Sessions is one task's part of a SessionStore. A session includes its start and its end. The store merges none.
//
// Its iterators go in the order of the ends. One may write to the store during a loop, which
// then yields no session that was not there at its beginning.
type Sessions[K, V any] struct{ rows timedRows[K, V] }

func (w Windowed[K]) bounds() span { return span{w.Start.UnixMilli(), w.End.UnixMilli()} }

// Get returns a session's value, if it has one.
func (s *Sessions[K, V]) Get(session Windowed[K]) (value V, found bool, err error) {
	return s.rows.get(session.Key, session.bounds())
}

// Put sets a session's value. A nil value deletes it. One for a session that has expired is dropped as late.
func (s *Sessions[K, V]) Put(session Windowed[K], value V) error {
	return s.rows.put(session.Key, session.bounds(), value, false)
}

// Delete removes a session, if it is there.
func (s *Sessions[K, V]) Delete(session Windowed[K]) error {
	var none V
	return s.rows.put(session.Key, session.bounds(), none, true)
}

// Range yields a key's sessions that have any moment from one time to another inclusive. A zero time leaves its end open.
func (s *Sessions[K, V]) Range(key K, from, to time.Time) iter.Seq2[Entry[Windowed[K], V], error] {
	return s.rows.ofKey(key, from.UnixMilli(), math.MaxInt64, lastMs(to))
}

// All is Range for all keys.
func (s *Sessions[K, V]) All(from, to time.Time) iter.Seq2[Entry[Windowed[K], V], error] {
	return s.rows.ofAll(from.UnixMilli(), math.MaxInt64, lastMs(to))
}

// Backward returns the same store with iterators that go from the latest end to the earliest.
func (s *Sessions[K, V]) Backward() *Sessions[K, V] {
	backward := *s
	backward.rows.reverse = true
	return &backward
}
