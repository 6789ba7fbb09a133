package window

import (
	"cmp"
	"slices"
	"time"

	"github.com/klamm-io/klamm/internal/coordinator/share"
)

// Write is changes on their way to the store.
type Write struct {
	// Start is the start offset once this and the writes before it are stored.
	Start int64
	// Ranges ascend from Start.
	Ranges []share.Range

	// If the write fails, what a holder acked is rolled back, since the holder is told.
	// Nobody would repeat what is owed, such as an expiry, so that goes in a later write.
	acked, owed []share.Range
}

// Dirty reports whether there is anything to write.
func (w *Window) Dirty() bool {
	return len(w.acked)+len(w.owed) > 0 || w.Start() > w.sentStart
}

// Write takes all that is to be written. The caller must pass it to Commit or Fail, once.
func (w *Window) Write() Write {
	write := Write{Start: w.next, acked: w.acked, owed: w.owed}
	w.acked, w.owed = nil, nil
	for _, r := range w.runs {
		if r.phase != writing || !r.fate.Settled() {
			write.Start = r.first
			break
		}
	}
	w.sentStart = max(w.sentStart, write.Start)
	all := slices.Concat(write.acked, write.owed)
	slices.SortFunc(all, func(a, b share.Range) int { return cmp.Compare(a.First, b.First) })
	write.Ranges = all[:0]
	for _, change := range all {
		if change.Last >= write.Start {
			change.First = max(change.First, write.Start)
			write.Ranges = extend(write.Ranges, change)
		}
	}
	return write
}

// Commit gives effect to a write that is durable.
func (w *Window) Commit(write Write, now time.Duration) {
	w.durableStart = max(w.durableStart, write.Start)
	for _, changes := range [...][]share.Range{write.acked, write.owed} {
		for _, change := range changes {
			for r := range w.within(change.First, change.Last) {
				w.count(r)
				switch r.fate {
				case share.Available:
					w.offer(r, now, backoff(&w.settings, r.deliveries))
				case share.Archiving:
					w.move(r, archiving)
				default:
					w.remove(r)
				}
			}
		}
	}
}

// Fail handles a write that may or may not have been stored. Acknowledged
// records go back to their holders, with the locks that they had.
func (w *Window) Fail(write Write) {
	w.sentStart = w.durableStart
	w.owed = append(w.owed, write.owed...)
	for _, change := range write.acked {
		for r := range w.within(change.First, change.Last) {
			if r.abandoned {
				w.decide(r, r.fate, r.reason, &w.owed)
			} else {
				w.move(r, held)
			}
		}
	}
}

// decide takes a run out of play until its fate, which is added to changes, is stored.
func (w *Window) decide(r *run, fate share.Fate, why reason, changes *[]share.Range) {
	r.fate, r.reason = fate, why
	w.move(r, writing)
	*changes = extend(*changes, share.Range{First: r.first, Last: r.last, Fate: fate, Deliveries: r.deliveries})
}

// extend appends a range, or lengthens the last one by it.
func extend(ranges []share.Range, next share.Range) []share.Range {
	if n := len(ranges); n > 0 {
		if r := &ranges[n-1]; r.Last+1 == next.First && r.Fate == next.Fate && r.Deliveries == next.Deliveries {
			r.Last = next.Last
			return ranges
		}
	}
	return append(ranges, next)
}

func (w *Window) count(r *run) {
	switch r.reason {
	case accepted:
		w.totals.Accepted += r.size()
	case released:
		w.totals.Released += r.size()
	case rejected:
		w.totals.Rejected += r.size()
	case expired:
		w.totals.Expired += r.size()
	case lettered:
		w.totals.DeadLettered += r.size()
	default:
	}
	if r.fate == share.Archived && r.reason != missing {
		w.totals.Archived += r.size()
	}
}
