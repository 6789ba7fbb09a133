package window

import (
	"container/heap"
	"iter"
	"slices"
	"sort"
	"time"

	"github.com/klamm-io/klamm/internal/coordinator/share"
)

// maxSpare bounds the runs that are kept for reuse.
const maxSpare = 512

type phase uint8

const (
	available phase = iota // though perhaps behind an older record of its key
	held
	delayed
	writing   // its fate is not yet durable
	archiving // durably so, and its dead letter is not yet written
	phases
)

// reason is why a run left the phase held, or archiving.
type reason uint8

const (
	restored reason = iota
	missing
	accepted
	released
	rejected
	expired
	lettered
	unlettered
)

// run is consecutive unsettled records of one batch that are alike. One that has a key is a single record.
type run struct {
	first, last int64
	batch       batch
	phase       phase
	fate        share.Fate // while writing
	reason      reason
	abandoned   bool // its holder left while it was writing
	deliveries  int16
	cohort      int // how many records were first delivered with it
	holder      Holder
	until       time.Duration // the end of its lock or back-off

	key          uint64
	older, newer *run // its neighbours among the unsettled records of its key

	queue *queue // which it is in, if any
	rank  int64
	slot  int
}

// batch identifies a batch of the log by its last offset.
type batch struct {
	last  int64
	bytes int
}

func (r *run) size() int64 { return r.last - r.first + 1 }

// queue is a heap of runs, lowest rank first.
type queue []*run

func (q *queue) Len() int           { return len(*q) }
func (q *queue) Less(i, j int) bool { return (*q)[i].rank < (*q)[j].rank }

func (q *queue) Swap(i, j int) {
	s := *q
	s[i], s[j] = s[j], s[i]
	s[i].slot, s[j].slot = i, j
}

func (q *queue) Push(x any) {
	r := x.(*run)
	r.queue, r.slot = q, len(*q)
	*q = append(*q, r)
}

func (q *queue) Pop() any {
	s := *q
	r := s[len(s)-1]
	s[len(s)-1], r.queue = nil, nil
	*q = s[:len(s)-1]
	return r
}

// enter counts and queues a run by its fields. Every change to those lies between a leave and an enter.
func (w *Window) enter(r *run) {
	w.records[r.phase] += r.size()
	switch {
	case r.phase == held || r.phase == delayed:
		r.rank = int64(r.until)
		heap.Push(&w.timers, r)
	case r.phase == available && r.older == nil && r.last < w.scanned:
		r.rank = r.first
		heap.Push(&w.ready, r)
		w.readyRecords += r.size()
	}
}

func (w *Window) leave(r *run) {
	w.records[r.phase] -= r.size()
	if r.queue == &w.ready {
		w.readyRecords -= r.size()
	}
	if r.queue != nil {
		heap.Remove(r.queue, r.slot)
	}
}

func (w *Window) move(r *run, to phase) {
	w.leave(r)
	r.phase = to
	w.enter(r)
}

func (w *Window) newRun(value run) (r *run) {
	if n := len(w.spare); n > 0 {
		r, w.spare = w.spare[n-1], w.spare[:n-1]
	} else {
		r = new(run)
	}
	*r = value
	return r
}

// find returns the index of the first run that ends at or after offset.
func (w *Window) find(offset int64) int {
	return sort.Search(len(w.runs), func(i int) bool { return w.runs[i].last >= offset })
}

// split cuts a run in two, and returns the part that begins at offset.
func (w *Window) split(r *run, offset int64) *run {
	w.leave(r)
	rest := w.newRun(*r)
	r.last, rest.first = offset-1, offset
	w.runs = slices.Insert(w.runs, w.find(r.first)+1, rest)
	w.enter(r)
	w.enter(rest)
	return rest
}

// within yields the runs from first to last, cut to fit. The loop may remove the run that it is given.
func (w *Window) within(first, last int64) iter.Seq[*run] {
	return func(yield func(*run) bool) {
		for at := first; at <= last; {
			i := w.find(at)
			if i == len(w.runs) || w.runs[i].first > last {
				return
			}
			r := w.runs[i]
			if r.first < at {
				r = w.split(r, at)
			}
			if r.last > last {
				w.split(r, last+1)
			}
			at = r.last + 1
			if !yield(r) {
				return
			}
		}
	}
}

// chain puts a run that has left behind the others of its key.
func (w *Window) chain(r *run, key uint64) {
	if key == 0 {
		return
	}
	r.key, r.older = key, w.newest[key]
	if r.older != nil {
		r.older.newer = r
	}
	w.newest[key] = r
}

// remove forgets a settled run, which frees the next record of its key.
func (w *Window) remove(r *run) {
	w.leave(r)
	if r.older != nil {
		r.older.newer = r.newer
	}
	switch {
	case r.newer != nil:
		w.leave(r.newer)
		r.newer.older = r.older
		w.enter(r.newer)
	case r.older != nil:
		w.newest[r.key] = r.older
	case r.key != 0:
		delete(w.newest, r.key)
	}
	// Records mostly settle near the start, so move the shorter side.
	if i := w.find(r.first); i < len(w.runs)/2 {
		copy(w.runs[1:], w.runs[:i])
		w.runs[0] = nil
		w.runs = w.runs[1:]
	} else {
		w.runs = slices.Delete(w.runs, i, i+1)
	}
	if len(w.spare) < maxSpare {
		*r = run{}
		w.spare = append(w.spare, r)
	}
}
