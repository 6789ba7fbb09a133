package storage

import (
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/disk"
	"github.com/klamm-io/klamm/internal/record"
)

// carryAbort gives a cleaned segment the index entry of an abort marker that it
// keeps. The entry outlives the records, which a reader may have from the old
// file, but not the marker, without which a consumer would hide what follows.
func (s *staged) carryAbort(kept record.Batch) error {
	if m, intact := kept.Marker(); !intact || m.Commit {
		return nil
	}
	offset := kept.BaseOffset()
	for len(s.uncarried) > 0 && s.uncarried[0].MarkerOffset < offset {
		s.uncarried = s.uncarried[1:]
	}
	if len(s.uncarried) == 0 {
		w := abortsWalk{log: s.log, wanted: offsetRange{offset, offset + 1}, next: offset}
		err := w.step(func(x *aborts) error {
			_, entries, at, err := x.find(offset)
			s.uncarried = entries[at:]
			return err
		})
		if errors.Is(err, kerr.OffsetOutOfRange) {
			return errTrimmed
		} else if err != nil {
			return err
		}
	}
	if len(s.uncarried) > 0 && s.uncarried[0].MarkerOffset == offset {
		if s.aborts == nil {
			s.aborts = s.log.newAborts(s.log.abortsPath(s.base) + stagedSuffix)
		}
		s.aborts.add(s.log.dir.files, s.uncarried[0])
	}
	return nil
}

// finishAborts makes the index complete and durable.
func (s *staged) finishAborts() error {
	x := s.aborts
	if x == nil {
		return nil
	}
	if x.flush(s.log.dir.files, maxIdleEntries); x.pages == 0 {
		x.retire()
		x.file = s.log.dir.files.Handle(s.log.abortsPath(s.base))
		return nil
	}
	x.syncedPages = x.pages
	return x.file.Sync()
}

// pagedFile returns nil unless the index has a file.
func (x *aborts) pagedFile() *disk.Handle {
	if x == nil || x.pages == 0 {
		return nil
	}
	return x.file
}
