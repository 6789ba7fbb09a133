package window

import (
	"sort"
	"time"

	"github.com/klamm-io/klamm/internal/coordinator/share"
	"github.com/klamm-io/klamm/internal/queue/source"
)

// worthScanning is the least room that is filled while there are records to deliver anyway.
const worthScanning = 64

// Scan returns the part of the log that the window must be shown before it can
// give that many records, and false if it has enough or is full. The caller sets MaxBytes.
func (w *Window) Scan(records int) (source.Scan, bool) {
	room := w.room()
	scan := source.Scan{From: w.scanned, Committed: w.settings.ReadCommitted, Keys: w.settings.OrderByKey, MaxRecords: int(room)}
	switch {
	case w.scanned < w.next:
		scan.MaxRecords = int(w.unsettled())
		return scan, true
	case room <= 0:
		return scan, false
	case w.readyRecords == 0 || len(w.stored) > 0: // restored back-offs and dead letters begin at admission
		return scan, true
	}
	return scan, w.readyRecords < int64(records) && (room >= worthScanning || !scan.Keys)
}

// room returns how many more records may be admitted.
func (w *Window) room() int64 {
	if w.settings.OrderByKey || w.settings.Backoff > 0 {
		return w.capacity()
	}
	return int64(w.settings.MaxLocks) - (w.next - w.Start())
}

// capacity returns how many more records may be admitted even to finish a batch.
func (w *Window) capacity() int64 {
	return int64(max(maxUnsettled, w.settings.MaxLocks)) - w.unsettled()
}

// Admit takes in what a scan found, as far as there is room. It ignores a scan that the window has moved on from.
func (w *Window) Admit(scan source.Scan, batches []source.Batch, now time.Duration) {
	if scan.From > w.scanned || scan.Keys != w.settings.OrderByKey || scan.Committed != w.settings.ReadCommitted {
		return
	}
	for _, b := range batches {
		if b.Last < w.scanned {
			continue
		}
		if w.full() {
			return
		}
		in := batch{last: b.Last, bytes: b.Bytes}
		switch {
		case b.Skip:
		case b.Records == nil:
			if !w.admitRun(b.First, b.Last, &in, 0, now) {
				return
			}
		default:
			if !w.admitEntries(b.Records, &in, now) {
				return
			}
		}
		w.cover(b.Last, nil, 0, now)
	}
}

func (w *Window) full() bool { return w.scanned == w.next && w.room() <= 0 }

// admitEntries reports whether there was room for all of them.
func (w *Window) admitEntries(entries []source.Entry, in *batch, now time.Duration) bool {
	i := sort.Search(len(entries), func(i int) bool { return entries[i].Offset >= w.scanned })
	for ; i < len(entries); i++ {
		first, key := entries[i].Offset, uint64(0)
		if w.settings.OrderByKey {
			key = entries[i].Key
		}
		for !w.settings.OrderByKey && i+1 < len(entries) && entries[i+1].Offset == entries[i].Offset+1 {
			i++
		}
		if !w.admitRun(first, entries[i].Offset, in, key, now) {
			return false
		}
	}
	return true
}

// admitRun admits consecutive records, before which there are none, and reports whether there was room for all.
func (w *Window) admitRun(first, last int64, in *batch, key uint64, now time.Duration) bool {
	w.cover(first-1, nil, 0, now)
	w.cover(min(last, w.next+max(w.capacity(), 0)-1), in, key, now)
	return w.scanned > last
}

// Trim drops the records below the start of the log. Those that are held stay
// until they come back, so that their keys are not handed to someone else.
func (w *Window) Trim(logStart int64, now time.Duration) {
	if logStart <= w.floor {
		return
	}
	w.floor = logStart
	for r := range w.within(0, logStart-1) {
		w.dropIfIdle(r)
	}
	w.seek()
	w.cover(logStart-1, nil, 0, now)
}

// cover notes that the offsets from scanned to last are records of a batch, or that there are none, if in is nil.
func (w *Window) cover(last int64, in *batch, key uint64, now time.Duration) {
	first := w.scanned
	if last < first {
		return
	}
	for r := range w.within(first, min(last, w.next-1)) {
		w.leave(r)
		w.scanned = r.last + 1
		w.chain(r, key)
		w.enter(r)
		if in == nil {
			w.dropIfIdle(r)
		}
	}
	w.scanned = last + 1
	for w.next <= last {
		w.admitNext(last, in, key, now)
	}
	w.seek()
}

// admitNext admits the offsets from next that the restored state treats alike, up to last.
func (w *Window) admitNext(last int64, in *batch, key uint64, now time.Duration) {
	was := share.Range{First: w.next, Last: last}
	if s, ok := w.restored(); ok && s.First <= w.next {
		was = s
	} else if ok {
		was.Last = s.First - 1
	}
	first := w.next
	last = min(last, was.Last)
	w.next = last + 1
	if was.Fate.Settled() {
		return
	}
	if in == nil && was.Fate != share.Archiving {
		w.oweArchived(first, last)
		return
	}
	r := w.newRun(run{first: first, last: last, deliveries: was.Deliveries, cohort: int(was.Last - was.First + 1)})
	if in != nil {
		r.batch = *in
	}
	if was.Fate == share.Archiving {
		r.phase = archiving
	} else if wait := backoff(&w.settings, r.deliveries); wait > 0 {
		r.phase, r.until = delayed, now+wait
	}
	w.runs = append(w.runs, r)
	w.chain(r, key)
	w.enter(r)
}

// restored returns the first restored range that ends at or after next.
func (w *Window) restored() (share.Range, bool) {
	for ; len(w.stored) > 0; w.stored = w.stored[1:] {
		if w.stored[0].Last >= w.next {
			return w.stored[0], true
		}
	}
	w.stored = nil
	return share.Range{}, false
}

// seek moves past what is known to be settled, so that it is not read again.
func (w *Window) seek() {
	if w.scanned < w.next {
		if i := w.find(w.scanned); i < len(w.runs) {
			w.scanned = max(w.scanned, w.runs[i].first)
			return
		}
	}
	for s, ok := w.restored(); ok && s.First <= w.next && s.Fate.Settled(); s, ok = w.restored() {
		w.next = s.Last + 1
	}
	w.scanned = w.next
}

// dropIfIdle settles a run that is not in the log, unless something is being done with it.
func (w *Window) dropIfIdle(r *run) {
	if r.phase == available || r.phase == delayed {
		w.oweArchived(r.first, r.last)
		w.remove(r)
	}
}

// oweArchived stores offsets that have nothing to deliver as archived. Behind a stuck
// record, each would otherwise keep two settled ranges of the stored state apart.
func (w *Window) oweArchived(first, last int64) {
	w.owed = extend(w.owed, share.Range{First: first, Last: last, Fate: share.Archived})
}
