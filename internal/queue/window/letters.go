package window

import (
	"github.com/klamm-io/klamm/internal/coordinator/share"
	"github.com/klamm-io/klamm/internal/queue/deadletter"
)

// Letters returns, in order, up to most of the records that wait for their dead
// letter. It returns the same ones until they are given to Archive.
func (w *Window) Letters(most int) []deadletter.Letter {
	most = min(most, int(w.records[archiving]))
	letters := make([]deadletter.Letter, 0, most)
	for _, r := range w.runs {
		if len(letters) == most {
			break
		}
		if r.phase != archiving {
			continue
		}
		cause := deadletter.Exhausted
		switch r.reason {
		case rejected:
			cause = deadletter.Rejected
		case restored:
			cause = deadletter.Unknown
		default:
		}
		for offset := r.first; offset <= r.last && len(letters) < most; offset++ {
			letters = append(letters, deadletter.Letter{Offset: offset, Deliveries: r.deliveries, Cause: cause})
		}
	}
	return letters
}

// Archive settles records that Letters returned. sent is false if the group no longer wants dead letters.
func (w *Window) Archive(letters []deadletter.Letter, sent bool) {
	why := unlettered
	if sent {
		why = lettered
	}
	from := 0
	for i, letter := range letters {
		if i+1 < len(letters) && letters[i+1].Offset == letter.Offset+1 {
			continue
		}
		for r := range w.within(letters[from].Offset, letter.Offset) {
			w.decide(r, share.Archived, why, &w.owed)
		}
		from = i + 1
	}
}
