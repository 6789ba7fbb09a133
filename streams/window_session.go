package streams

import (
	"math"

	"github.com/klamm-io/klamm/streams/internal/task"
)

// joinSessions replaces the open sessions within the gap of a record by one. A session's rows have its end as their time.
func (f *windowFolder[K, A]) joinSessions(c *contribution[K, A]) error {
	gap, closed, point := f.size.Milliseconds(), f.closed(f.now), span{c.ms, c.ms}
	// Open sessions are more than the gap apart, so there are two at most, and their starts are in order too.
	near, joined := make([]storedWindow, 0, 2), point
	err := f.scan(windowsEnding(f.group, max(c.ms-gap, closed+1), math.MaxInt64), func(w storedWindow) bool {
		if w.start > c.ms+gap {
			return false
		}
		near, joined = append(near, w), span{min(joined.start, w.start), max(joined.end, w.end)}
		return true
	})
	if err != nil {
		return err
	}
	if joined.end <= closed {
		f.task.Drop(f.node, task.Late)
		return nil
	}
	var sum maybe[A]
	for _, w := range near {
		old, err := f.decode(w.stored)
		if err != nil {
			return err
		}
		sum = f.merge(sum, old.maybe)
	}
	sum = c.addTo(sum)
	// Once the old sessions are gone nothing may keep the new one from the store, or skipping
	// this record would lose theirs too. So it is encoded on trial, and the deletions stand apart.
	if _, err := f.encode(appendSpan(f.group, joined), sum, joined.end); err != nil {
		return err
	}
	if joined == point {
		near = nil // It is updated in place.
	}
	for _, w := range near {
		if err := f.task.Apart(f.group[windowHeadBytes:], nil, func() error { return f.replace(c, w.span, maybe[A]{}, w.end) }); err != nil {
			return err
		}
	}
	return f.replace(c, joined, sum, joined.end)
}
