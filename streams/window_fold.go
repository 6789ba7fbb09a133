package streams

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"

	"github.com/klamm-io/klamm/streams/internal/graph"
	"github.com/klamm-io/klamm/streams/internal/state"
	"github.com/klamm-io/klamm/streams/internal/task"
)

const (
	// maxWindowedMs leaves room to add any durations to a record's time.
	maxWindowedMs = 1 << 62
	// spareExpiries is how many rows a record may delete beyond twice those that it made, so that deleting outruns making.
	spareExpiries = 32
)

// windowSource is the windowed aggregation from which a table comes.
type windowSource struct {
	Windows
	store *graph.Store
	// closings gives the latest end of a closed window, once all updates of such windows have been passed on.
	closings *port[int64]
}

// streamTime returns that of the aggregation's last closing.
func (s *windowSource) streamTime(t *task.Task) (int64, error) {
	now, err := storedStreamTime(t.Store(s.store))
	return now, t.Fail(err)
}

// windowFolder is one task's part of a windowed aggregation.
type windowFolder[K, A any] struct {
	Windows
	*rows[K, A]
	node     *graph.Node
	within   func(K, span) K
	merge    merger[A]
	ends     *endIndex
	announce func(closed int64) error
	// now is the stream time, and settled what it was before this record or, with the cache, at the last flush.
	// Rows expire by settled, so that a join downstream still finds the partners of what is yet to be passed on.
	now, settled int64
	// group is the current record's key without a span, and made counts the rows that it has added.
	group, rowKey []byte
	made          int
}

func foldInWindows[K, A any](
	g grouping[K], table Table[K, A], rowsOf func(*task.Task) *rows[K, A], merge merger[A],
) (*windowSource, func(*task.Task) folder[K, A]) {
	node, id := table.out.node, new(graph.Node)
	if g.windows.kind == session && merge == nil {
		g.topology.shape().Failf("%s needs a Merge function, since a record may join two sessions", node)
	}
	table.store.Retention = g.windows.retention()
	source := &windowSource{*g.windows, table.store, &port[int64]{topology: g.topology, node: node}}
	return source, func(t *task.Task) folder[K, A] {
		return task.Once(t, id, func() folder[K, A] {
			f := &windowFolder[K, A]{Windows: source.Windows, rows: rowsOf(t), node: node, within: g.within, merge: merge}
			f.ends, f.announce, f.writeBack = newEndIndex(t, f.store), source.closings.emitter(t), f.kind == hopping
			f.now, _ = source.streamTime(t) // Its error has failed the task.
			f.settled = f.now
			t.OnFlush(node, f.settle) // This follows the flush of the rows, which was asked for first.
			return f.fold
		})
	}
}

func (f *windowFolder[K, A]) fold(c *contribution[K, A]) error {
	if c.ms < 0 || c.ms > maxWindowedMs {
		return fmt.Errorf("no window can hold the time %d ms", c.ms)
	}
	key, err := f.keys.encode(some(c.key))
	if err != nil {
		return err
	}
	f.group, _ = cutSpan(key)
	f.now, f.made = max(f.now, c.ms), 0
	switch f.kind {
	case sliding:
		err = f.slide(c)
	case session:
		err = f.joinSessions(c)
	default:
		err = f.hop(c)
	}
	if last := f.expired(f.settled); f.ends.mayHave(last) {
		err = errors.Join(err, f.ends.take(last, 2*f.made+spareExpiries, f.expire))
	}
	if f.task.Caching() {
		return err
	}
	return errors.Join(err, f.settle())
}

func (f *windowFolder[K, A]) expire(rowKey, _ []byte) error {
	f.store.Put(rowKey, nil)
	return nil
}

// settle stores the stream time and tells of the windows that it has closed. No update may be held.
func (f *windowFolder[K, A]) settle() error {
	if f.settled == f.now {
		return nil
	}
	f.settled, f.rowKey = f.now, appendWindowTime(f.rowKey[:0], f.now)
	f.store.Put([]byte{windowClockTag}, f.rowKey)
	return f.announce(f.closed(f.now))
}

// hop adds a record to each tumbling or hopping window that it falls into.
func (f *windowFolder[K, A]) hop(c *contribution[K, A]) (err error) {
	size, advance := f.size.Milliseconds(), f.advance.Milliseconds()
	for start := max(0, c.ms-size+advance) / advance * advance; start <= c.ms && err == nil; start += advance {
		err = f.add(c, span{start, start + size}, nil)
	}
	return err
}

// add puts a record into a window unless that is closed. If the window is new it starts from seed, a stored row or nil.
func (f *windowFolder[K, A]) add(c *contribution[K, A], window span, seed []byte) error {
	if window.end <= f.closed(f.now) {
		f.task.Drop(f.node, task.Late)
		return nil
	}
	s, err := f.slot(window)
	if err != nil {
		return err
	}
	if s.stored != nil {
		seed = s.stored
	}
	old, err := f.decode(seed)
	if err != nil {
		return err
	}
	return f.write(c, s, c.addTo(old.maybe), max(c.ms, old.ms))
}

// slot finds the current key's row in a window.
func (f *windowFolder[K, A]) slot(window span) (slot, error) {
	f.rowKey = appendSpan(append(f.rowKey[:0], f.group...), window)
	return f.findEncoded(f.rowKey)
}

// write sets a row, and keeps the index in step.
func (f *windowFolder[K, A]) write(c *contribution[K, A], s slot, value maybe[A], ms int64) error {
	switch {
	case value.ok && s.stored == nil:
		f.ends.put(s.key, []byte{})
		f.made++
	case !value.ok && s.stored != nil:
		f.ends.put(s.key, nil)
	}
	_, window := cutSpan(s.key)
	return f.set(s, f.within(c.key, window), value, ms, c.headers)
}

// replace is write for a row that has not been looked up.
func (f *windowFolder[K, A]) replace(c *contribution[K, A], window span, value maybe[A], ms int64) error {
	s, err := f.slot(window)
	if err != nil {
		return err
	}
	return f.write(c, s, value, ms)
}

// storedWindow is a row of the current key.
type storedWindow struct {
	span
	stored []byte
}

// ms is the time of the latest record in the window.
func (w storedWindow) ms() int64 { return windowTime(w.stored) }

// scan passes the current key's rows in a range to a function until it returns false. They are its to keep.
func (f *windowFolder[K, A]) scan(r state.Range, each func(storedWindow) bool) error {
	var failure error
	err := f.store.Scan(r, func(key, value []byte) bool {
		if len(key) != len(f.group)+windowSpanBytes || len(value) < rowTimeBytes {
			failure = errNotWindowed
			return false
		}
		_, window := cutSpan(key)
		return each(storedWindow{window, bytes.Clone(value)})
	})
	return f.task.Fail(cmp.Or(failure, err))
}
