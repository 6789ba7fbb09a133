package audit

import (
	"iter"
	"time"
)

const (
	// foldWindow is how long repeats of an event are counted before the count is recorded.
	foldWindow = 10 * time.Second
	// maxFolded bounds the distinct events that one window remembers.
	maxFolded = 2000
	// maxFailuresPerAddress keeps one host from using up a window.
	maxFailuresPerAddress = 200
)

type verdict int

const (
	fresh verdict = iota
	repeated
	excess
)

// fold counts the logins and denials of one window.
type fold struct {
	repeats  map[Event]int
	order    []Event
	failures map[string]int
}

func (f *fold) add(e Event) verdict {
	if _, seen := f.repeats[e]; seen {
		f.repeats[e]++
		return repeated
	}
	failed, full := e.Kind == Denial || e.Error != "", len(f.order) >= maxFolded
	switch {
	case failed && (full || f.failures[e.Address] >= maxFailuresPerAddress):
		return excess
	case full:
		// A login that succeeded is never left out to save room here.
		return fresh
	case f.repeats == nil:
		f.repeats, f.failures = map[Event]int{}, map[string]int{}
	}
	if f.repeats[e], f.order = 0, append(f.order, e); failed {
		f.failures[e.Address]++
	}
	return fresh
}

// end starts a new window, and yields the events that were repeated in the last.
func (f *fold) end() iter.Seq2[Event, int] {
	last := *f
	*f = fold{}
	return func(yield func(Event, int) bool) {
		for _, e := range last.order {
			if repeats := last.repeats[e]; repeats > 0 && !yield(e, repeats) {
				return
			}
		}
	}
}
