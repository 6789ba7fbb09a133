package streams

import (
	"slices"

	"github.com/klamm-io/klamm/streams/internal/task"
)

// surroundings is a key's sliding windows around a record, as they were before it.
//
// Records are not kept, so a new window takes its content from a neighbour. That works because
// there is a window wherever a record comes in or drops out, and each has its latest record's time.
type surroundings struct {
	// holding has the windows that the record falls into, the latest first.
	holding []span
	// latest is the first of those, and own the one that reaches least far beyond the record, if it is there.
	// before is the latest that ends before the record. Each has no bytes if there is none.
	latest, own, before storedWindow
	// followed is set if a window starts right after the record.
	followed bool
}

func (f *windowFolder[K, A]) surround(ms int64, own span) (s surroundings, _ error) {
	size := f.size.Milliseconds()
	r := windowsEnding(f.group, max(ms-size, f.spent(f.now)+1), ms+1+size)
	r.Reverse = true
	err := f.scan(r, func(w storedWindow) bool {
		switch {
		case w.start > ms:
			s.followed = true
		case w.end < ms:
			s.before = w
			return false
		default:
			if s.holding = append(s.holding, w.span); len(s.holding) == 1 {
				s.latest = w
			}
			if w.span == own {
				s.own = w
			}
		}
		return true
	})
	return s, err
}

// slide adds a record to the sliding windows that hold it, and makes those that it calls for.
func (f *windowFolder[K, A]) slide(c *contribution[K, A]) error {
	size := f.size.Milliseconds()
	from := func(start int64) span { return span{start, start + size} }
	if c.ms+size <= f.closed(f.now) {
		f.task.Drop(f.node, task.Late)
		return nil
	}
	// No window starts before 1970, so the earliest records share theirs.
	own := from(max(0, c.ms-size))
	s, err := f.surround(c.ms, own)
	if err != nil {
		return err
	}
	for _, window := range s.holding {
		if err := f.add(c, window, nil); err != nil {
			return err
		}
	}
	if s.own.stored != nil && s.own.ms() == own.end && own.end == c.ms {
		return nil // A record of the same time has made the rest.
	}
	// The window that follows the previous record is made by the first record in it.
	if previous := s.previous(c.ms); previous != task.NoTime {
		if next := from(previous + 1); next.start > own.start && !slices.Contains(s.holding, next) {
			err = f.add(c, next, nil)
		}
	}
	if err == nil && s.own.stored == nil {
		var seed []byte
		if s.before.stored != nil && s.before.ms() >= own.start {
			seed = s.before.stored
		}
		err = f.add(c, own, seed)
	}
	if err != nil || s.followed || s.latest.stored == nil || s.latest.ms() <= c.ms {
		return err
	}
	// Records that overtook this one are what the window after it holds.
	later, err := f.decode(s.latest.stored)
	if err != nil {
		return err
	}
	return f.replace(c, from(c.ms+1), later.maybe, later.ms)
}

// previous returns the time of the last record before ms, as far as the windows tell.
func (s surroundings) previous(ms int64) int64 {
	switch {
	case s.before.stored != nil:
		return s.before.ms()
	case s.own.stored != nil && s.own.ms() < ms:
		return s.own.ms()
	}
	return task.NoTime
}
