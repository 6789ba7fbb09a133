package storage

import (
	"errors"
	"maps"
	"slices"
	"syscall"
)

const (
	// truncateLookBackBytes is read before a cut to refill the windows of the
	// producers that it touches. Older batches have been acknowledged, since a
	// client has no more in flight than a window holds, so they are not retried.
	truncateLookBackBytes = 1 << 20
	// damageLookBackBytes is more, since recovery forgets every producer at damage.
	damageLookBackBytes = 64 << 20
)

// planCut finds the last boundary at or before offset, and the log's state
// there. Only a repair may go further back to get clear of damage. It runs
// inside l.maintaining, so the segments do not change.
func (l *Log) planCut(offset int64, repair bool) (cut, error) {
	l.mu.Lock()
	start, segments := l.offsets.Start, slices.Clone(l.segments)
	l.mu.Unlock()
	c := cut{end: start, keepAside: repair}
	for i := len(segments) - 1; i >= 0 && offset > start; i-- {
		s := segments[i]
		if s.base >= offset {
			continue
		}
		if s.end.offset < offset && !repair {
			return cut{}, l.damagedAt(max(s.end.offset, start))
		}
		last, err := l.shorten(s, start, offset, repair)
		if err != nil {
			return cut{}, err
		}
		if offset = last.end.offset; last.end.pos > 0 && offset > start {
			c.end, c.kept, c.last = offset, i+1, last
			break
		}
	}
	if c.kept == 0 && offset > start && !repair {
		return cut{}, l.damagedAt(start)
	}
	var err error
	if c.producers, err = l.producersAt(segments[:c.kept], min(c.end, offset), repair); err == nil {
		err = l.planTransactions(&c, segments[:c.kept])
	}
	if c.kept == 0 && offset >= start && l.origin.isAt(start) {
		_, c.txns = l.origin.state.restore()
	}
	return c, err
}

// openMaintained opens a view for a caller that is inside l.maintaining.
func (v *view) openMaintained(l *Log, s *segment) {
	l.mu.Lock()
	defer l.mu.Unlock()
	v.open(l, s)
	v.maintains = true
}

// shorten returns a segment as it would be without the batches that end after offset.
func (l *Log) shorten(s *segment, start, offset int64, repair bool) (segment, error) {
	var v view
	v.openMaintained(l, s)
	defer v.close()
	e, err := v.floor(func(e indexEntry) bool { return v.base+int64(e.offsetDelta) < offset })
	if err != nil {
		return segment{}, err
	}
	v.at, v.readAhead = v.index.boundary(e), 0 // What follows may be unreadable.
	maxTimestamp := e.maxTimestamp
	for !v.done() && v.at.offset < offset {
		h, err := v.next()
		if err == nil {
			if h.NextOffset() > offset {
				break
			}
			maxTimestamp = max(maxTimestamp, LatestIn(h))
			v.advance(h)
			continue
		}
		bad := v.at
		err = v.skipDamage(err)
		if repair && (errors.Is(err, syscall.EIO) || err == nil && v.at.offset > start) {
			v.at = bad
			break
		}
		if err != nil {
			return segment{}, err
		}
		if v.at.offset > offset {
			return segment{}, l.damagedAt(max(bad.offset, start))
		}
	}
	short := v.segment
	short.index, err = v.index.before(&v.page, v.at.pos)
	if errors.Is(err, errBadIndex) {
		if err = v.rebuildIndex(); err == nil {
			short.index, err = v.index.before(&v.page, v.at.pos)
		}
	}
	if err != nil {
		return segment{}, v.unreadable(err)
	}
	short.end, short.maxTimestamp, short.sealed = v.at, maxTimestamp, true
	short.syncedPages = 0 // The index may be new, and a page that was synced may be written again.
	if short.skipped.GetPosition() >= v.at.pos {
		short.skipped = nil
	}
	return short, nil
}

// producersAt returns the producers' state as of an offset, with which the segments end.
func (l *Log) producersAt(segments []*segment, end int64, repair bool) (producers, error) {
	l.mu.Lock()
	all := maps.Clone(l.producers)
	touched := all.cut(end)
	l.mu.Unlock()
	lookBack := int64(truncateLookBackBytes)
	if repair {
		lookBack = damageLookBackBytes
	} else if len(touched) == 0 {
		return all, nil
	}
	found, err := l.recentProducers(segments, end, lookBack)
	if repair {
		touched = found.written()
	}
	for _, id := range touched {
		if p := found[id]; p != nil {
			all.insert(id, p.after(all[id]))
		}
	}
	return all, err
}

// recentProducers replays about the last lookBack bytes before an offset.
func (l *Log) recentProducers(segments []*segment, end, lookBack int64) (found producers, err error) {
	next := end
	for ; len(segments) > 0 && lookBack > 0; segments = segments[:len(segments)-1] {
		s := segments[len(segments)-1]
		if s.end.offset < next {
			break // A producer's last batch may be among those missing.
		}
		older, read, whole, err := l.segmentProducers(s, end, lookBack)
		if err != nil {
			return nil, err
		}
		if found.fillFrom(older); !whole {
			break
		}
		next, lookBack = s.base, lookBack-read
	}
	if lookBack > 0 && l.origin.isAt(next) {
		older, _ := l.origin.state.restore()
		found.fillFrom(older)
	}
	return found, nil
}

// fillFrom adds what an older state knows.
func (ps *producers) fillFrom(older producers) {
	for _, id := range older.written() {
		ps.insert(id, (*ps)[id].after(older[id]))
	}
}

// segmentProducers is recentProducers for one segment. It leaves out, and then
// is not whole, whatever comes before a batch that cannot be read.
func (l *Log) segmentProducers(s *segment, end, lookBack int64) (found producers, read int64, whole bool, err error) {
	var v view
	v.openMaintained(l, s)
	defer v.close()
	last, err := v.floor(func(e indexEntry) bool { return v.base+int64(e.offsetDelta) <= end })
	if err != nil {
		return nil, 0, false, err
	}
	first, err := v.floor(func(e indexEntry) bool { return int64(e.pos) <= int64(last.pos)-lookBack })
	if err != nil {
		return nil, 0, false, err
	}
	for v.at, whole = v.index.boundary(first), true; !v.done() && v.at.offset < end; {
		h, err := v.nextWithMarker()
		if err == nil {
			found.record(h, v.writtenMs)
			v.advance(h)
			continue
		}
		found, whole = nil, false
		if err := v.skipDamage(err); errors.Is(err, syscall.EIO) {
			break
		} else if err != nil {
			return nil, 0, false, err
		}
	}
	return found, v.at.pos - int64(first.pos), whole, nil
}
