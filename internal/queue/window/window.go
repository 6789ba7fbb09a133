// Package window decides which records of a partition a share group is given,
// and what becomes of them. It is pure: it has no clock, goroutine or I/O, and
// is not safe for concurrent use. A time is a duration from any fixed origin.
//
// A Window keeps only the unsettled records that it has been shown by Admit, as
// runs of offsets. So what is settled costs nothing, and the start offset can
// never pass a record that has not been looked for in the log.
//
// A change that must be stored takes its records out of play until the Write
// that carries it is given to Commit or Fail. Several writes may be under way,
// and may end in any order, since no two of them name the same record.
package window

import (
	"container/heap"
	"slices"
	"time"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/coordinator/share"
)

// maxUnsettled bounds the unsettled records of a window, unless the limit on locks is higher, and so
// keeps the stored state within share.MaxRanges. With back-off or order by key, that limit
// bounds only the records that are held. Without, it bounds the span from the start offset, as in Kafka.
const maxUnsettled = 10_000

// Window is the state of one share group on one partition.
type Window struct {
	settings config.ShareGroup
	totals   *Totals

	runs   []*run // ascending and disjoint
	spare  []*run
	ready  queue           // the runs that may be acquired, by offset
	timers queue           // the held and delayed runs, by deadline
	newest map[uint64]*run // the end of each key's chain

	records      [phases]int64
	readyRecords int64

	// next is the first offset that has never been admitted. scanned is the first that has not
	// been under today's settings: it is lower only after they change what a scan would say.
	next, scanned int64
	stored        []share.Range // what was restored, from next up
	floor         int64         // the start of the log
	reach         int64         // one past the last batch that was delivered or restored

	acked, owed             []share.Range // not yet in a write; see Write
	sentStart, durableStart int64
}

// New restores a window from a state that has a start offset. It adds to totals as it goes.
func New(state share.State, settings config.ShareGroup, totals *Totals) *Window {
	w := &Window{
		settings: settings, totals: totals, newest: map[uint64]*run{}, stored: slices.Clone(state.Ranges),
		next: state.Start, scanned: state.Start, reach: state.Start, sentStart: state.Start, durableStart: state.Start,
	}
	if n := len(w.stored); n > 0 {
		w.reach = max(w.reach, w.stored[n-1].Last+1)
	}
	w.seek()
	return w
}

// Configure applies the group's current settings. Locks keep their deadlines.
func (w *Window) Configure(settings config.ShareGroup) {
	old := w.settings
	w.settings = settings
	if old.Backoff != settings.Backoff || old.MaxBackoff != settings.MaxBackoff {
		for _, r := range w.timers {
			if r.phase == delayed {
				r.until += backoff(&settings, r.deliveries) - backoff(&old, r.deliveries)
				r.rank = int64(r.until)
			}
		}
		heap.Init(&w.timers)
	}
	if old.OrderByKey != settings.OrderByKey || old.ReadCommitted != settings.ReadCommitted {
		// Nothing more is delivered until a scan has told its key, or whether it was aborted.
		w.scanned = w.Start()
		clear(w.newest)
		for _, r := range w.runs {
			w.leave(r)
			r.key, r.older, r.newer = 0, nil, nil
			w.enter(r)
		}
	}
}

// Start returns the offset below which every record is settled or gone.
func (w *Window) Start() int64 {
	if len(w.runs) > 0 {
		return w.runs[0].first
	}
	return w.next
}

// Counts returns how many records are held, wait out a back-off, and wait for their dead letter.
func (w *Window) Counts() (inFlight, backingOff, dying int64) {
	return w.records[held], w.records[delayed], w.records[archiving]
}

// Backlog returns how many offsets are not known to be settled, in a log that ends at end.
func (w *Window) Backlog(end int64) int64 {
	n := w.unsettled() + max(end-w.next, 0)
	for _, s := range w.stored {
		if s.Fate.Settled() {
			n -= max(min(s.Last+1, end)-max(s.First, w.next), 0)
		}
	}
	return n
}

func (w *Window) unsettled() (n int64) {
	for _, records := range w.records {
		n += records
	}
	return n
}

// backoff returns how long a record waits after that many deliveries.
func backoff(settings *config.ShareGroup, deliveries int16) time.Duration {
	if deliveries < 1 || settings.Backoff <= 0 {
		return 0
	}
	if settings.Backoff > settings.MaxBackoff>>(deliveries-1) {
		return settings.MaxBackoff
	}
	return settings.Backoff << (deliveries - 1)
}
