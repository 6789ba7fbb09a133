package storage

import (
	"cmp"
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/kafkaerr"
)

// Aborted is a transaction that ended with an abort marker.
type Aborted struct{ ProducerID, FirstOffset, MarkerOffset int64 }

// Aborted appends the aborted transactions that overlap the offsets from one up
// to another, in order of first offset. It fails with kerr.CorruptMessage if
// damage hides the outcome of a record there, and with kerr.OffsetOutOfRange if
// the segment that held from has been removed, as it may be after a Read.
func (l *Log) Aborted(dst []Aborted, from, to int64) ([]Aborted, error) {
	if from >= to {
		return dst, nil
	}
	w := abortsWalk{log: l, wanted: offsetRange{from, to}, next: from}
	found := dst
	for !w.done {
		err := w.step(func(x *aborts) error {
			more, err := w.collect(found, x)
			if err == nil {
				found = more
			}
			return err
		})
		if err != nil {
			return dst, err
		}
	}
	slices.SortFunc(found[len(dst):], func(a, b Aborted) int { return cmp.Compare(a.FirstOffset, b.FirstOffset) })
	return found, nil
}

// abortsWalk goes through the segments that may have markers for some offsets.
// It goes by offset, so segments may be joined meanwhile.
type abortsWalk struct {
	log    *Log
	wanted offsetRange
	// next is the lowest marker not yet seen, and waiting is set if a wanted transaction is open there, as of oldest.
	next, oldest  int64
	waiting, done bool
	begun         bool
	cuts          uint64
}

// step gives read a copy of the next index, if any is left, and rebuilds it if it is damaged.
func (w *abortsWalk) step(read func(*aborts) error) error {
	l := w.log
	for rebuilt := false; ; rebuilt = true {
		s, x, end, err := w.open()
		if s == nil {
			return err
		}
		switch {
		case x.doubt.from >= w.wanted.to || x.doubt.to <= w.wanted.from:
			err = read(x)
		case x.inherited:
			err = errBadIndex
		default:
			x.file.Release()
			return l.outcomeHidden(max(x.doubt.from, w.wanted.from))
		}
		x.file.Release()
		v := view{log: l, cuts: w.cuts}
		switch {
		case err == nil:
			w.pass(end, x.oldestOpen)
			return v.checkCurrent()
		case rebuilt || !errors.Is(err, errBadIndex):
			return v.unreadable(err)
		}
		if err := l.rebuildAborts(s, x.file); err != nil {
			return err
		}
	}
}

func (w *abortsWalk) pass(end, oldestOpen int64) {
	w.next, w.oldest, w.waiting = end, oldestOpen, oldestOpen < w.wanted.to
	w.done = w.done || !w.waiting && end >= w.wanted.to
}

// open returns the next segment that has an index, a copy of that with its file
// held, and the segment's end. Without one, the walk is done.
func (w *abortsWalk) open() (s *segment, x *aborts, end int64, err error) {
	l := w.log
	l.mu.Lock()
	defer l.mu.Unlock()
	if !w.begun {
		w.begun, w.cuts = true, l.cuts
	}
	if err := l.usable(); err != nil {
		return nil, nil, 0, err
	}
	if w.next < l.offsets.Start && (len(l.segments) == 0 || w.next < l.segments[0].base) {
		return nil, nil, 0, kafkaerr.New(kerr.OffsetOutOfRange, "partition %s now starts at offset %d, after %d", l.id, l.offsets.Start, w.next)
	}
	for i := l.segmentIndex(w.next); l.txns != nil && !w.done && i < len(l.segments); i++ {
		switch s := l.segments[i]; {
		case s.base > w.next && w.waiting:
			return nil, nil, 0, l.outcomeHidden(max(w.oldest, w.wanted.from))
		case s.end.offset <= max(w.next, s.base):
		case s.aborts == nil:
			w.pass(s.end.offset, noneOpen)
		default:
			s.aborts.file.Hold()
			return s, new(*s.aborts), s.end.offset, nil
		}
	}
	w.done = true
	return nil, nil, 0, nil
}

// collect appends the wanted entries of one index.
func (w *abortsWalk) collect(dst []Aborted, x *aborts) ([]Aborted, error) {
	number, entries, at, err := x.find(w.next)
	for entries = entries[at:]; err == nil; entries, err = x.chunk(number) {
		for _, e := range entries {
			if e.FirstOffset < w.wanted.to {
				dst = append(dst, e.Aborted)
			}
			if w.done = e.stable >= w.wanted.to; w.done {
				return dst, nil
			}
		}
		if number++; number > x.pages {
			break
		}
	}
	return dst, err
}

// hiddenError says from which offset on damage hides the outcome of records.
type hiddenError struct {
	error
	from int64
}

func (e hiddenError) Unwrap() error { return e.error }

func (l *Log) outcomeHidden(offset int64) error {
	err := kafkaerr.New(kerr.CorruptMessage, "damage to partition %s hides whether records from offset %d on were committed; the broker's log names the file", l.id, offset)
	return hiddenError{err, offset}
}
