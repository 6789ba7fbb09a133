package window

import "time"

// Limits is how much one delivery may hold.
type Limits struct {
	MaxRecords, MaxBytes int
	// BatchSize ends a run of the result at the next batch of the log once it has this many records.
	BatchSize int
	// Strict forbids passing MaxRecords to finish a batch. Order by key implies it.
	Strict bool
	// AtLeastOne allows a first batch that is larger than MaxBytes.
	AtLeastOne bool
}

// Ready reports whether there are records to acquire.
func (w *Window) Ready() bool {
	return len(w.ready) > 0 && w.records[held] < int64(w.settings.MaxLocks)
}

// Acquire locks the lowest records that may be delivered, and returns them in order with their number.
func (w *Window) Acquire(holder Holder, limits Limits, now time.Duration) (acquired []Acquired, records int) {
	if !w.Ready() || limits.MaxRecords <= 0 {
		return nil, 0
	}
	strict := limits.Strict || w.settings.OrderByKey
	most := min(limits.MaxRecords, w.settings.MaxLocks-int(w.records[held]))
	standing := w.standing(w.ready[0])
	if standing != trusted {
		strict, most = true, min(most, w.ration(w.ready[0]))
	}
	current, bytes := int64(-1), 0
	for len(w.ready) > 0 {
		r := w.ready[0]
		newBatch := r.batch.last != current
		if records >= most && (strict || newBatch) || w.standing(r) != standing {
			break
		}
		if newBatch {
			current, bytes = r.batch.last, bytes+r.batch.bytes
			if bytes > limits.MaxBytes && (records > 0 || !limits.AtLeastOne) {
				break
			}
		}
		if left := int64(most - records); strict && r.size() > left {
			w.split(r, r.first+left)
		}
		w.lock(r, holder, now)
		records += int(r.size())
		batchSize := 0
		if newBatch && !strict {
			batchSize = limits.BatchSize
		}
		acquired = appendAcquired(acquired, r, batchSize)
	}
	for _, a := range acquired {
		if a.Deliveries == 1 {
			for r := range w.within(a.First, a.Last) {
				r.cohort = records
			}
		}
	}
	return acquired, records
}

func (w *Window) lock(r *run, holder Holder, now time.Duration) {
	if r.deliveries > 0 {
		w.totals.Redelivered += r.size()
	}
	r.deliveries++
	r.holder, r.until, r.abandoned = holder, now+w.settings.LockDuration, false
	w.move(r, held)
	w.reach = max(w.reach, r.batch.last+1)
}

// appendAcquired joins r to the last run if it can, and if that is short of a batchSize above 0.
func appendAcquired(acquired []Acquired, r *run, batchSize int) []Acquired {
	if n := len(acquired); n > 0 {
		a := &acquired[n-1]
		if a.Last+1 == r.first && a.Deliveries == r.deliveries && (batchSize <= 0 || r.first-a.First < int64(batchSize)) {
			a.Last = r.last
			return acquired
		}
	}
	return append(acquired, Acquired{First: r.first, Last: r.last, Deliveries: r.deliveries})
}

// standing is how near a record is to the delivery limit. One record may crash every consumer that
// sees it, so those that keep coming back travel apart from the rest, in ever smaller company.
type standing uint8

const (
	trusted standing = iota
	suspect
	lastChance
)

func (w *Window) suspectFrom() int { return max(2, (w.settings.DeliveryLimit+1)/2) }

func (w *Window) standing(r *run) standing {
	switch deliveries := int(r.deliveries); {
	case deliveries < w.suspectFrom():
		return trusted
	case deliveries < w.settings.DeliveryLimit-1:
		return suspect
	}
	return lastChance
}

// ration returns how many records may go in a delivery that begins with one that is not trusted.
func (w *Window) ration(r *run) int {
	if w.standing(r) == lastChance {
		return 1
	}
	return max(1, r.cohort>>(int(r.deliveries)-w.suspectFrom()+1))
}

// Undo takes back records that never left the broker, without counting the delivery.
func (w *Window) Undo(holder Holder, acquired []Acquired) {
	w.unlock(holder, acquired, func(r *run) { w.offer(r, 0, 0) })
}

// Discard settles records that were acquired and then found to be gone from the log.
func (w *Window) Discard(holder Holder, acquired []Acquired) {
	w.unlock(holder, acquired, func(r *run) {
		w.oweArchived(r.first, r.last)
		w.remove(r)
	})
}

// unlock uncounts a delivery, and passes on those of its runs that the holder still has.
func (w *Window) unlock(holder Holder, acquired []Acquired, then func(*run)) {
	for _, a := range acquired {
		for r := range w.within(a.First, a.Last) {
			if r.phase != held || r.holder != holder || r.deliveries != a.Deliveries {
				continue
			}
			if r.deliveries--; r.deliveries > 0 {
				w.totals.Redelivered -= r.size()
			}
			then(r)
		}
	}
}

// offer puts a run back in play, after a wait if that is above 0.
func (w *Window) offer(r *run, now, wait time.Duration) {
	if wait > 0 {
		r.until = now + wait
		w.move(r, delayed)
	} else {
		w.move(r, available)
	}
	if r.first < w.floor {
		if r.last >= w.floor {
			w.split(r, w.floor)
		}
		w.dropIfIdle(r)
	}
}

// Holds reports whether a holder has any record.
func (w *Window) Holds(holder Holder) bool {
	for _, r := range w.timers {
		if r.phase == held && r.holder == holder {
			return true
		}
	}
	return false
}

// Blocked reports whether records are kept back, by a limit or by their keys,
// and all that keeps them back is held by this holder. more says whether the log goes on past the window.
func (w *Window) Blocked(holder Holder, more bool) bool {
	if w.Ready() || w.records[held] == 0 || w.records[available] == 0 && (!more || !w.full()) {
		return false
	}
	if w.records[delayed]+w.records[writing]+w.records[archiving] > 0 {
		return false
	}
	for _, r := range w.timers {
		if r.holder != holder {
			return false
		}
	}
	return true
}
