package streams

import (
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/klamm-io/klamm/streams/internal/graph"
	"github.com/klamm-io/klamm/streams/internal/task"
	"github.com/klamm-io/klamm/streams/serde"
)

// maxHops is how many hopping windows one record may fall into.
const maxHops = 10_000

// Windows says how records are grouped by their event time. Durations count in whole milliseconds.
//
// An aggregation's stream time is the latest time among the records that it has seen in
// its partition. A window closes when that passes its end and its grace period. From then
// on it never changes, and a record that falls only into closed windows is dropped as late.
type Windows struct {
	kind windowKind
	// size is the difference of sliding windows, and the gap of sessions.
	size, advance, grace, retain time.Duration
}

type windowKind int

const (
	hopping windowKind = iota + 1
	sliding
	session
)

// Tumbling windows follow each other without overlap, counted from 1970. Each includes its start, but not its end.
func Tumbling(size time.Duration) Windows { return Hopping(size, size) }

// Hopping windows start at every multiple of advance since 1970, so they overlap. Each
// includes its start, but not its end. size may be at most 10,000 times advance.
func Hopping(size, advance time.Duration) Windows {
	return Windows{kind: hopping, size: size, advance: advance}
}

// Sliding windows hold records that are at most difference apart, and include both their start and
// their end. One ends at each record, and one starts a millisecond after it unless it would be empty.
func Sliding(difference time.Duration) Windows { return Windows{kind: sliding, size: difference} }

// Session windows reach from a key's first record to its last, for as long as each is at most gap
// from the next. A record deletes the open sessions that it is near, and makes one of them and itself.
// A session closes when stream time is past its end by more than gap and the grace period.
func Session(gap time.Duration) Windows { return Windows{kind: session, size: gap} }

// Grace keeps windows open this much longer, for records that come out of order. The default is 0.
func (w Windows) Grace(d time.Duration) Windows {
	w.grace = d
	return w
}

// Retain keeps windows for joins and queries until stream time is at least this far past their
// start, or a session's end. By default they are kept only while the aggregation needs them,
// which for most is until they close. They leave the store without an update of the table.
func (w Windows) Retain(d time.Duration) Windows {
	w.retain = d
	return w
}

func (w Windows) check() error {
	switch {
	case w.kind == 0:
		return errors.New("make its windows with Tumbling, Hopping, Sliding or Session")
	case min(w.size, w.grace, w.retain) < 0:
		return fmt.Errorf("the size %v, grace %v and retention %v must not be negative", w.size, w.grace, w.retain)
	case w.kind != hopping:
		return nil
	case w.advance < time.Millisecond || w.advance > w.size:
		return fmt.Errorf("windows of %v cannot advance by %v; the advance must be from 1ms to the size", w.size, w.advance)
	case w.size.Milliseconds() > maxHops*w.advance.Milliseconds():
		return fmt.Errorf("windows of %v that advance by %v put each record into more than %d of them; advance by more, or use Sliding", w.size, w.advance, maxHops)
	}
	return nil
}

// closed returns the latest end of a window that is closed at a stream time.
func (w Windows) closed(now int64) int64 {
	end := now - w.grace.Milliseconds()
	switch w.kind {
	case sliding:
		return end - 1
	case session:
		return end - w.size.Milliseconds() - 1
	default:
		return end
	}
}

// spent returns the latest end of a window that the aggregation has no more use for.
func (w Windows) spent(now int64) int64 {
	if w.kind == sliding {
		// A closed window tells of its last record, after which an open window may yet have to start.
		return w.closed(now) - w.size.Milliseconds() - 1
	}
	return w.closed(now)
}

// length is how long before its end a window's retention starts.
func (w Windows) length() int64 {
	if w.kind == session {
		return 0
	}
	return w.size.Milliseconds()
}

// expired returns the latest end of a window that may be deleted.
func (w Windows) expired(now int64) int64 {
	return min(w.spent(now), now-w.retain.Milliseconds()+w.length())
}

func (w Windows) retention() time.Duration {
	return time.Duration(min(w.length()-w.expired(0), int64(math.MaxInt64/time.Millisecond))) * time.Millisecond
}

// Windowed is a key in one window. Those that the library makes have their times in UTC, so == compares them.
type Windowed[K any] struct {
	Key        K
	Start, End time.Time
}

// span is a window's bounds in milliseconds.
type span struct{ start, end int64 }

func inWindow[K any](key K, s span) Windowed[K] {
	return Windowed[K]{key, time.UnixMilli(s.start).UTC(), time.UnixMilli(s.end).UTC()}
}

// Window divides each group of a stream by time, so that an aggregation has a row for each key and window.
// Every record updates its rows; UntilClosed gives only the final results.
func Window[K, V any](g Grouped[K, V], w Windows) Grouped[Windowed[K], V] {
	t := g.topology
	switch err := w.check(); {
	case err != nil:
		t.shape().Failf("Window: %w", err)
	case g.ofTable:
		t.shape().Failf("Window takes a grouped stream, not a grouped table; group the table's Stream")
	case g.windows != nil:
		t.shape().Failf("Window was given groups that have windows already; aggregate those, and group the result's Stream")
	}
	keys := g.keys.need(t, &graph.Node{Kind: "an aggregation", Name: "in windows"})
	return Grouped[Windowed[K], V]{
		grouping: grouping[Windowed[K]]{
			topology: t, inPlace: g.inPlace, windows: &w,
			keys:   func() serde.Serde[Windowed[K]] { return windowKeys[K]{keys()} },
			within: func(key Windowed[K], s span) Windowed[K] { return inWindow(key.Key, s) },
		},
		open: func(r route[Windowed[K]]) groupInput[Windowed[K], V] { return openWindowed(g, r) },
	}
}

// openWindowed repartitions by the plain key, and passes it on with no bounds.
func openWindowed[K, V any](g Grouped[K, V], r route[Windowed[K]]) groupInput[Windowed[K], V] {
	plain := func() serde.Serde[K] {
		keys, _ := r.keys().(windowKeys[K])
		return keys.key
	}
	in := g.open(route[K]{r.name, plain, r.nullValues, r.blankValues})
	return groupInput[Windowed[K], V]{in.node, in.values, func(to *graph.Node, child func(*task.Task) func(change[Windowed[K], V]) error) {
		in.feed(to, func(t *task.Task) func(change[K, V]) error {
			take := child(t)
			return func(c change[K, V]) error {
				return take(change[Windowed[K], V]{key: Windowed[K]{Key: c.key}, after: c.after, ms: c.ms, headers: c.headers})
			}
		})
	}}
}
