package storage

import (
	"errors"
	"slices"
	"syscall"

	"github.com/klamm-io/klamm/internal/disk"
	"github.com/klamm-io/klamm/internal/record"
)

// withMarker returns the next batch, whose header is h, whole if it may be a marker.
func (s *scanner) withMarker(h record.Batch) (record.Batch, error) {
	if !h.Control() || h.Size() > farBytes {
		return h, nil
	}
	raw, err := s.bytes(s.at.pos, h.Size())
	if err != nil {
		return nil, err
	}
	return raw[:h.Size()], nil
}

// replay finds from the batches themselves the aborts of one segment and the
// transactions that are open at an offset in it.
type replay struct {
	log  *Log
	txns transactions
	// Markers from base up to end go into the index.
	base, end int64
	index     *aborts
}

// replayTransactions replays the last of some segments up to end, from where the
// oldest transaction that reaches into it began. It runs inside l.maintaining.
func (l *Log) replayTransactions(segments []*segment, end int64) (*replay, error) {
	base := segments[len(segments)-1].base
	r := &replay{log: l, base: base, end: end, index: l.newAborts(l.abortsPath(base))}
	from := base
	l.mu.Lock()
	for _, s := range slices.Backward(segments[:len(segments)-1]) {
		if s.end.offset > s.base {
			from = min(from, s.oldestOpen())
			break
		}
	}
	first := l.segmentIndex(from)
	l.mu.Unlock()
	if base := segments[first].base; from <= base && l.origin.isAt(base) {
		if _, open := l.origin.state.restore(); open != nil {
			r.txns, from = *open, base
		}
	}
	for _, s := range segments[first:] {
		if s.base > from {
			r.passDamage(from, s.base)
		}
		var err error
		if from, err = r.scan(s, max(from, s.base)); err != nil {
			r.index.retire()
			return nil, err
		}
	}
	r.index.oldestOpen = r.txns.oldest()
	return r, nil
}

func (r *replay) passDamage(from, to int64) {
	r.index.addDoubt(r.txns.passDamage(offsetRange{from, to}))
}

// scan replays a segment from an offset on, and returns where it stopped.
func (r *replay) scan(s *segment, from int64) (int64, error) {
	var v view
	v.openMaintained(r.log, s)
	defer v.close()
	e, err := v.floor(func(e indexEntry) bool { return v.base+int64(e.offsetDelta) <= from })
	if err != nil {
		return 0, err
	}
	for v.at, v.readAhead = v.index.boundary(e), farBytes; !v.done() && v.at.offset < r.end; {
		h, err := v.nextWithMarker()
		if err != nil {
			bad := v.at.offset
			if err := v.skipDamage(err); err != nil {
				return 0, err
			}
			r.passDamage(bad, v.at.offset)
			continue
		}
		if h.Transactional() && h.ProducerID() >= 0 && h.NextOffset() > from {
			if entry, aborts := r.txns.apply(h, v.writtenMs); aborts && h.BaseOffset() >= r.base {
				r.index.add(r.log.dir.files, entry)
			}
			r.txns.ended = r.txns.ended[:0]
		}
		v.advance(h)
	}
	return v.at.offset, nil
}

// nextWithMarker is next and withMarker, for a walk that may stop short of unreadable bytes.
func (v *view) nextWithMarker() (record.Batch, error) {
	h, err := v.next()
	if errors.Is(err, syscall.EIO) {
		v.readAhead = 0 // The fault may lie beyond this batch.
		h, err = v.next()
	}
	if err != nil {
		return nil, err
	}
	return v.withMarker(h)
}

// rebuildAborts replaces a segment's index of aborts, unless its file is no longer the damaged one.
func (l *Log) rebuildAborts(s *segment, damaged *disk.Handle) error {
	l.maintaining.enter()
	defer l.maintaining.leave()
	l.mu.Lock()
	old, at := s.aborts, slices.Index(l.segments, s)
	if at < 0 || old == nil || old.file != damaged {
		l.mu.Unlock()
		return nil
	}
	segments, end := slices.Clone(l.segments[:at+1]), s.end.offset
	old.rebuilding = true
	l.mu.Unlock()

	l.dir.logger.Warn("an index of aborted transactions is damaged; rebuilding it from the log", "file", damaged.Name())
	l.dir.metrics.rebuiltIndexes.Inc()
	r, err := l.replayTransactions(segments, end)

	l.mu.Lock()
	defer l.mu.Unlock()
	if old.rebuilding = false; err != nil {
		return err
	}
	for _, e := range old.tail {
		if e.MarkerOffset >= end {
			r.index.add(l.dir.files, e)
		}
	}
	old.retire()
	s.aborts, r.index.oldestOpen = r.index, old.oldestOpen
	s.aborts.flush(l.dir.files, maxIdleEntries)
	l.queueCheckpoint()
	return nil
}
