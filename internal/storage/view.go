package storage

import (
	"cmp"
	"errors"
	"sort"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/kafkaerr"
	"github.com/klamm-io/klamm/internal/record"
)

// view reads one segment as it was at one moment, without the log's lock.
type view struct {
	segment
	*scanner
	log      *Log
	original *segment
	// checked is the run of batches around the scanner that need no more checking.
	checked extent
	// learnt is set if checked holds batches that the segment's integrity lacks.
	learnt bool
	// cuts is the log's count when the view was opened.
	cuts uint64
	// maintains is set if the view's user is inside log.maintaining.
	maintains bool
}

// segmentIndex returns the index of the last segment that starts at or before
// offset, or 0. It needs l.mu.
func (l *Log) segmentIndex(offset int64) int {
	return max(sort.Search(len(l.segments), func(i int) bool { return l.segments[i].base > offset })-1, 0)
}

// open needs l.mu.
func (v *view) open(l *Log, s *segment) {
	s.currentIntegrity()
	*v = view{segment: *s, log: l, original: s, cuts: l.cuts, scanner: newScanner(s.file, boundary{offset: s.base}, s.end, l.epochs)}
	v.readAhead = nearBytes
	v.segment.file.Hold()
	v.index.file.Hold()
}

// openFirst opens the first segment that wanted accepts, from the one that holds offset on.
func (v *view) openFirst(l *Log, offset int64, wanted func(*segment) bool) (found bool, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if err := l.usable(); err != nil {
		return false, err
	}
	for _, s := range l.segments[l.segmentIndex(offset):] {
		if s.end.offset > max(offset, s.base) && wanted(s) {
			v.open(l, s)
			return true, nil
		}
	}
	return false, nil
}

func (v *view) close() {
	v.saveChecked()
	v.segment.file.Release()
	v.index.file.Release()
	v.scanner.close()
}

func (v *view) saveChecked() {
	if v.learnt {
		v.integrity.noteChecked(v.checked)
		v.learnt = false
	}
}

// checkedUntil returns how far from the scanner on the batches are known to be good.
func (v *view) checkedUntil() int64 {
	pos := v.at.pos
	if pos < v.checked.from || pos > v.checked.to {
		v.saveChecked()
		v.checked = extent{pos, pos}
	}
	if pos == v.checked.to {
		v.checked.to = v.integrity.checkedUntil(pos)
	}
	return v.checked.to
}

// check verifies the next batch, whose header is h, unless that has been done before.
func (v *view) check(h record.Batch) error {
	if v.at.pos < v.checkedUntil() {
		return nil
	}
	if err := v.verify(v.at.pos, h); err != nil {
		return err
	}
	v.checked.to, v.learnt = v.at.pos+int64(h.Size()), true
	return nil
}

// next returns the header of the next batch, which is good.
func (v *view) next() (record.Batch, error) {
	h, err := v.header()
	if err == nil {
		err = v.check(h)
	}
	return h, err
}

// skipDamage moves past the bad batch at the scanner, reporting it the first time.
func (v *view) skipDamage(cause error) error {
	if !isBadBatch(cause) {
		return v.unreadable(cause)
	}
	v.checked, v.learnt = extent{}, false
	h, known := v.integrity.holeAt(v.at.pos)
	if !known {
		next, err := v.nextIntact()
		if err != nil {
			return v.unreadable(err)
		}
		if err := v.checkCurrent(); err != nil {
			return err
		}
		if h = (hole{from: v.at, to: next}); v.integrity.noteHole(h) {
			v.log.reportDamage(&v.segment, h, cause)
		}
	}
	v.noteDamage(h)
	v.at = h.to
	return nil
}

// floor is index.floor, with the index rebuilt if it turns out to be damaged.
func (v *view) floor(atOrBefore func(indexEntry) bool) (indexEntry, error) {
	e, err := v.index.floor(&v.page, atOrBefore)
	if errors.Is(err, errBadIndex) {
		if err := v.rebuildIndex(); err != nil {
			return indexEntry{}, err
		}
		// The new index may reach past this view.
		e, err = v.index.floor(&v.page, func(e indexEntry) bool { return int64(e.pos) < v.segment.end.pos && atOrBefore(e) })
	}
	if err != nil {
		return indexEntry{}, v.unreadable(err)
	}
	return e, nil
}

// seek moves to the batch that holds offset, which must lie in the segment, and returns its header.
func (v *view) seek(offset int64) (record.Batch, error) {
	e, err := v.floor(func(e indexEntry) bool { return v.base+int64(e.offsetDelta) <= offset })
	if err != nil {
		return nil, err
	}
	for v.at = v.index.boundary(e); v.at.offset <= offset && !v.done(); {
		h, err := v.next()
		switch {
		case err != nil:
			if err := v.skipDamage(err); err != nil {
				return nil, err
			}
		case h.NextOffset() > offset:
			return h, nil
		default:
			v.advance(h)
		}
	}
	return nil, v.log.damagedAt(offset)
}

func (l *Log) damagedAt(offset int64) error {
	return kafkaerr.New(kerr.CorruptMessage, "offset %d of partition %s is damaged or missing on disk; the broker's log names the file", offset, l.id)
}

// checkCurrent fails if the log has been cut since the view was opened, which
// explains whatever the view found wrong.
func (v *view) checkCurrent() error {
	l := v.log
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.cuts != v.cuts {
		return kafkaerr.New(kerr.NotLeaderForPartition, "partition %s was truncated during the read", l.id)
	}
	return nil
}

// unreadable reports a read that the disk refused. Other files may be sound, so the directory stays online.
func (v *view) unreadable(err error) error {
	l := v.log
	l.mu.Lock()
	unusable := l.usable()
	l.mu.Unlock()
	if unusable = cmp.Or(unusable, v.checkCurrent()); unusable != nil {
		return unusable
	}
	l.Dir().logger.Error("a log cannot be read", "partition", l.id.String(), "err", err)
	return kafkaerr.New(kerr.KafkaStorageError, "partition %s cannot be read: %w", l.id, err)
}

func (l *Log) reportDamage(s *segment, h hole, cause error) {
	l.Dir().metrics.damage.Inc()
	l.Dir().logger.Error("a log is damaged; its offsets stay taken and cannot be read", "file", s.file.Name(),
		"position", h.from.pos, "bytes", h.to.pos-h.from.pos, "from_offset", h.from.offset, "to_offset", h.to.offset, "cause", cause)
}
