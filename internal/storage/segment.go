package storage

import (
	"errors"
	"math"
	"path/filepath"

	"github.com/klamm-io/klamm/internal/disk"
	"github.com/klamm-io/klamm/internal/record"
	"github.com/klamm-io/klamm/internal/storage/storagepb"
)

const noTimestamp int64 = -1

// boundary is a place between two batches of a segment.
type boundary struct {
	offset int64 // Of the batch that starts here.
	pos    int64
}

// segment is one .log file. Its Log's lock guards it; readers work on a copy.
type segment struct {
	base int64
	file *disk.Handle
	// end is where the last whole batch ends. The file may be longer.
	end            boundary
	index          index
	aborts         *aborts
	firstTimestamp int64
	maxTimestamp   int64
	createdMs      int64
	writtenMs      int64
	// syncedPages is how much of the index is durable.
	syncedPages int
	integrity   *integrity
	// skipped is the first damage whose batches the fields above leave out, or nil.
	skipped *storagepb.Skipped
	// sealed is set once the file has been cut. A socket may still hold its pages,
	// so the positions past the end are never written again.
	sealed bool
}

func (l *Log) newSegment(base int64, file *disk.Handle, nowMs int64) *segment {
	return &segment{
		base: base, file: file, end: boundary{offset: base},
		index:          index{base: base, file: l.dir.files.Handle(l.indexPath(base))},
		firstTimestamp: noTimestamp, maxTimestamp: noTimestamp, createdMs: nowMs, writtenMs: nowMs,
		integrity: &integrity{checked: []extent{{0, math.MaxInt64}}},
	}
}

func (l *Log) segmentPath(base int64) string {
	return filepath.Join(l.path, segmentName(base, segmentSuffix))
}

func (l *Log) indexPath(base int64) string {
	return filepath.Join(l.path, segmentName(base, indexSuffix))
}

func (l *Log) removeIndexes(base int64) error {
	return errors.Join(l.dir.fs.RemoveAll(l.indexPath(base)), l.dir.fs.RemoveAll(l.abortsPath(base)))
}

// write puts batches in the file, past the segment's end.
func (s *segment) write(batches []byte) error {
	err := s.file.WriteLast(batches, s.end.pos)
	if err != nil {
		// Any part that was written lies past the segment's end, where no reader
		// looks, the next append overwrites it, and recovery would cut it.
		_ = s.file.Truncate(s.end.pos)
	}
	return err
}

// sealIfWorn reports whether a write that failed with err may be tried again, in the next segment.
func (s *segment) sealIfWorn(err error) bool {
	worn := errors.Is(err, disk.ErrWorn) && s.end.offset > s.base
	s.sealed = s.sealed || worn
	return worn
}

// extend accounts for a batch that starts at the segment's end.
func (s *segment) extend(files *disk.Cache, b record.Batch, indexInterval, nowMs int64) {
	s.index.add(s.end, s.maxTimestamp, indexInterval)
	s.index.flush(files, entriesPerPage-1)
	s.cover(b, nowMs)
}

// cover is extend without the index.
func (s *segment) cover(b record.Batch, nowMs int64) {
	latest := LatestIn(b)
	if s.maxTimestamp == noTimestamp {
		s.firstTimestamp = latest
	}
	s.maxTimestamp = max(s.maxTimestamp, latest)
	s.writtenMs = nowMs
	s.end = boundary{offset: b.NextOffset(), pos: s.end.pos + int64(b.Size())}
}

// LatestIn returns the greatest timestamp of a batch's records. An emptied batch still has that of those it lost.
func LatestIn(h record.Batch) int64 {
	if h.Count() == 0 {
		return noTimestamp
	}
	return h.MaxTimestamp()
}

// currentIntegrity first forgets what was checked, if a span has failed to read the file since.
func (s *segment) currentIntegrity() *integrity {
	if s.file.TakeSpanFailure() {
		s.integrity.forget()
	}
	return s.integrity
}

// retentionMs is the time from which the segment's age counts.
func (s *segment) retentionMs() int64 {
	if s.maxTimestamp >= 0 {
		return s.maxTimestamp
	}
	return s.writtenMs
}

func (s *segment) retire() {
	s.file.Retire()
	s.index.file.Retire()
	s.aborts.retire()
}
