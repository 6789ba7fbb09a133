package storage

import "time"

// Outline describes a segment to a caller that applies retention itself.
type Outline struct {
	// Base is the first offset, and Next the one after the last.
	Base, Next, Size int64
	// MaxTimestamp is negative if no record has a time.
	MaxTimestamp, WrittenMs int64
	// Active is set for the segment being written.
	Active bool
}

// Outlines describes, in order, the segments that have batches from an offset on.
func (l *Log) Outlines(from int64) []Outline {
	l.mu.Lock()
	defer l.mu.Unlock()
	var list []Outline
	for _, s := range l.segments[l.segmentIndex(from):] {
		if s.end.offset > max(from, s.base) {
			list = append(list, Outline{
				Base: s.base, Next: s.end.offset, Size: s.end.pos, MaxTimestamp: s.maxTimestamp, WrittenMs: s.writtenMs, Active: s == l.active(),
			})
		}
	}
	return list
}

// IsClosedAt reports whether the segment that holds an offset is closed, and ends at or below limit.
func (l *Log) IsClosedAt(offset, limit int64) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	i := l.segmentIndex(offset)
	return i < len(l.segments)-1 && l.segments[i+1].base <= limit
}

// CloseSegment starts a new segment, if the one being written begins at base and has batches.
func (l *Log) CloseSegment(base int64, now time.Time) error {
	l.maintaining.enter() // A move must not miss the new segment.
	defer l.maintaining.leave()
	l.mu.Lock()
	defer l.mu.Unlock()
	if err := l.usable(); err != nil || len(l.segments) == 0 || l.active().base != base || l.offsets.End == base {
		return err
	}
	return l.dir.fault(l.roll(l.offsets.End, now.UnixMilli()))
}
