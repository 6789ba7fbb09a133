package storage

import (
	"cmp"
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/record"
)

// Found is the record that a lookup by time found.
type Found struct {
	Offset, Timestamp int64
	LeaderEpoch       int32
}

// NotFound is the result of a lookup that no record matches.
var NotFound = Found{Offset: NoOffset, Timestamp: noTimestamp, LeaderEpoch: NoEpoch}

// FindByTime returns the first record below limit whose timestamp is at least
// the given one. Like every limit here, it lies between two batches.
func (l *Log) FindByTime(timestamp, limit int64) (Found, error) {
	found, err := l.findByTime(timestamp, limit)
	if err != nil {
		return NotFound, err
	}
	// The indexes know no times for records that recovery found lost. If those
	// come just before the answer, the caller would skip them and never know.
	before := limit - 1
	if found != NotFound {
		before = found.Offset - 1
	}
	probe, err := l.Read(ReadRequest{Offset: before, Limit: before + 1, MaxBytes: record.HeaderSize})
	probe.Span.Close()
	if errors.Is(err, kerr.CorruptMessage) {
		return NotFound, err
	}
	return found, nil
}

func (l *Log) findByTime(timestamp, limit int64) (Found, error) {
	for from := l.Offsets().Start; from < limit; {
		var v view
		if ok, err := v.openFirst(l, from, func(s *segment) bool { return s.maxTimestamp >= timestamp }); !ok {
			return NotFound, err
		}
		found, err := v.findByTime(timestamp, from, limit)
		from = v.segment.end.offset
		v.close()
		if err != nil || found != NotFound {
			return found, err
		}
	}
	return NotFound, nil
}

func (v *view) findByTime(timestamp, from, limit int64) (Found, error) {
	e, err := v.floor(func(e indexEntry) bool {
		return e.maxTimestamp < timestamp || v.base+int64(e.offsetDelta) <= from
	})
	if err != nil {
		return NotFound, err
	}
	found := NotFound
	err = v.walk(v.index.boundary(e), from, limit, func(h record.Batch) (more bool, err error) {
		if LatestIn(h) < timestamp {
			return true, nil
		}
		epoch := h.LeaderEpoch()
		batch, err := v.load(h)
		if err != nil {
			return false, err
		}
		match, ok, err := batch.Find(from, timestamp, v.log.Dir().settings().MaxDecompressedBytes)
		if ok && match.Offset < limit {
			found = Found{Offset: match.Offset, Timestamp: match.Timestamp, LeaderEpoch: epoch}
		}
		return !ok, err
	})
	return found, err
}

// FindLatestTime returns the first record that has the greatest timestamp below limit.
func (l *Log) FindLatestTime(limit int64) (Found, error) {
	// The indexes give the answer, unless it is a record that has been trimmed away.
	for _, exact := range []bool{false, true} {
		latest, err := l.latestTime(limit, exact)
		if err != nil || latest == noTimestamp {
			return NotFound, err
		}
		if found, err := l.findByTime(latest, limit); err != nil || found != NotFound {
			return found, err
		}
	}
	return NotFound, nil
}

// latestTime returns the greatest timestamp below limit. Unless exact, it may
// count records of the first segment that lie before the log's start.
func (l *Log) latestTime(limit int64, exact bool) (int64, error) {
	latest := noTimestamp
	for from := l.Offsets().Start; from < limit; {
		var v view
		ok, err := v.openFirst(l, from, func(s *segment) bool {
			if s.end.offset <= limit && (s.base >= from || !exact) {
				latest = max(latest, s.maxTimestamp)
			}
			return s.base < limit && s.maxTimestamp > latest
		})
		if !ok {
			return latest, err
		}
		inSegment, err := v.latestTime(from, limit, exact && v.base < from)
		latest, from = max(latest, inSegment), v.segment.end.offset
		v.close()
		if err != nil {
			return latest, err
		}
	}
	return latest, nil
}

func (v *view) latestTime(from, limit int64, trimmed bool) (int64, error) {
	target, latest := limit, noTimestamp
	if trimmed {
		target = from
	}
	e, err := v.floor(func(e indexEntry) bool { return v.base+int64(e.offsetDelta) <= target })
	if err != nil {
		return latest, err
	}
	if !trimmed {
		latest = e.maxTimestamp
	}
	err = v.walk(v.index.boundary(e), from, limit, func(h record.Batch) (more bool, err error) {
		inBatch := LatestIn(h)
		if h.BaseOffset() < from && inBatch > latest {
			inBatch, err = v.latestFrom(h, from)
		}
		latest = max(latest, inBatch)
		return true, err
	})
	return latest, err
}

// walk visits the batches from start on that have offsets in [from, limit).
// Damage among them is an error, since it may hide the answer.
func (v *view) walk(start boundary, from, limit int64, visit func(record.Batch) (more bool, err error)) error {
	for v.at = start; !v.done() && v.at.offset < limit; {
		h, err := v.next()
		if err != nil {
			damaged := max(v.at.offset, from)
			if err := v.skipDamage(err); err != nil {
				return err
			}
			if v.at.offset > from {
				return v.log.damagedAt(damaged)
			}
			continue
		}
		if h.NextOffset() > from {
			if more, err := visit(h); !more || err != nil {
				return err
			}
		}
		v.advance(h)
	}
	return nil
}

// latestFrom is LatestFrom for the next batch, whose header is h.
func (v *view) latestFrom(h record.Batch, from int64) (int64, error) {
	batch, err := v.load(h)
	if err != nil {
		return noTimestamp, err
	}
	return LatestFrom(batch, from, v.log.Dir().settings().MaxDecompressedBytes)
}

// LatestFrom returns the greatest timestamp of a whole batch's records from an
// offset on. Bisecting keeps to Find, whose memory is bounded across callers.
func LatestFrom(batch record.Batch, from int64, maxDecompressedBytes int) (_ int64, err error) {
	low, high := noTimestamp, batch.MaxTimestamp()
	for probe := high; err == nil && low < high; probe = high - (high-low-1)/2 {
		var match record.Match
		var ok bool
		if match, ok, err = batch.Find(from, probe, maxDecompressedBytes); ok {
			low = match.Timestamp
		} else {
			high = probe - 1
		}
	}
	return low, err
}

// load returns the whole of the next batch, whose header is h.
func (v *view) load(h record.Batch) (record.Batch, error) {
	whole := make(record.Batch, h.Size())
	if n, err := v.segment.file.ReadAt(whole, v.at.pos); n < len(whole) {
		return nil, v.unreadable(err)
	}
	if whole.Verify() != nil {
		damaged := v.at.offset
		return nil, cmp.Or(v.skipDamage(errChecksum), v.log.damagedAt(damaged))
	}
	return whole, nil
}
