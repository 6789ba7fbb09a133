package storage

import (
	"errors"
	"math"

	"github.com/klamm-io/klamm/internal/record"
)

var errSegmentOverflow = errors.New("a cleaned segment would be larger than 2 GiB")

// staged is a cleaned segment that is not yet part of its log.
//
// Offsets whose batches have gone are covered by a placeholder for each leader
// epoch. A batch's offset and epoch are outside its checksum, and only because
// batches stay dense can a flipped bit or a lost file be told from compaction.
type staged struct {
	*segment
	log    *Log
	charge func(bytes int) error
	// unwritten holds the last bytes before the segment's end.
	unwritten []byte
	// The offsets from the segment's end up to gapEnd await a placeholder.
	gapEnd   int64
	gapEpoch int32
	// uncarried are the next entries of the sources' indexes of aborts.
	uncarried []abortEntry
	// taken is set once the files are no longer discard's to remove.
	taken bool
}

// stage begins the segment that is to replace first, and perhaps some after it.
func (l *Log) stage(first *segment, charge func(int) error) (*staged, error) {
	file, err := l.dir.files.Create(l.segmentPath(first.base) + stagedSuffix)
	if err != nil {
		return nil, l.dir.stagingFault(err)
	}
	s := l.newSegment(first.base, file, first.createdMs)
	s.index.file, s.writtenMs = l.dir.files.Handle(l.indexPath(first.base)+stagedSuffix), first.writtenMs
	return &staged{segment: s, log: l, charge: charge, gapEnd: first.base, gapEpoch: NoEpoch}, nil
}

// put accounts for the next batch of a source, of which kept, if anything, is left.
func (s *staged) put(original, kept record.Batch) error {
	if s.gapEpoch == NoEpoch {
		// The batches below the log's start are not read, and nothing needs their epochs.
		s.gapEnd, s.gapEpoch = original.BaseOffset(), original.LeaderEpoch()
	}
	if kept != nil || original.LeaderEpoch() != s.gapEpoch || original.NextOffset()-s.end.offset > math.MaxInt32 {
		s.closeGap()
	}
	if s.gapEnd, s.gapEpoch = original.NextOffset(), original.LeaderEpoch(); kept != nil {
		s.add(kept)
		if err := s.carryAbort(kept); err != nil {
			return err
		}
	}
	if len(s.unwritten) < farBytes {
		return nil
	}
	return s.flush()
}

func (s *staged) closeGap() {
	if s.gapEnd > s.end.offset {
		s.add(record.Placeholder(s.end.offset, s.gapEnd, s.gapEpoch))
	}
}

func (s *staged) add(b record.Batch) {
	s.extend(s.log.dir.files, b, s.log.Settings().IndexIntervalBytes, s.writtenMs)
	s.unwritten = append(s.unwritten, b...)
}

// projected returns the segment as it would be if it ended now.
func (s *staged) projected() *segment {
	whole := *s.segment
	if s.gapEnd > s.end.offset {
		whole.end = boundary{offset: s.gapEnd, pos: s.end.pos + record.HeaderSize}
	}
	return &whole
}

func (s *staged) flush() error {
	if s.end.pos > math.MaxInt32 {
		return errSegmentOverflow
	}
	size := len(s.unwritten)
	if _, err := s.file.WriteAt(s.unwritten, s.end.pos-int64(size)); err != nil {
		return s.log.dir.stagingFault(err)
	}
	s.unwritten = s.unwritten[:0]
	return s.charge(size)
}

// finish makes the files complete and their contents durable.
func (s *staged) finish() error {
	s.closeGap()
	s.index.flush(s.log.dir.files, maxIdleEntries)
	err := s.flush()
	if err == nil {
		err = s.file.Sync()
	}
	if err == nil && s.index.pages > 0 {
		err = s.index.file.Sync()
	}
	if err == nil {
		err = s.finishAborts()
	}
	s.syncedPages = s.index.pages
	return err
}

func (s *staged) discard() {
	if !s.taken {
		s.retire()
		// The next cleaning overwrites a leftover, and the next start removes it.
		_ = s.log.dir.fs.Remove(s.file.Name())
		_ = s.log.dir.fs.Remove(s.index.file.Name())
		_ = s.log.dir.fs.Remove(s.log.abortsPath(s.base) + stagedSuffix)
	}
}
