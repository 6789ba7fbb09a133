package storage

import (
	"slices"

	"github.com/klamm-io/klamm/internal/disk"
)

// rebuildIndex gives the view a sound index in place of its damaged one.
func (v *view) rebuildIndex() error {
	if !v.maintains {
		v.log.maintaining.enter()
		defer v.log.maintaining.leave()
	}
	if err := v.checkCurrent(); err != nil {
		return err
	}
	if err := v.log.rebuildIndex(v.original, v.index.file); err != nil {
		return err
	}
	v.index.file.Release()
	v.log.mu.Lock()
	defer v.log.mu.Unlock()
	v.index = v.original.index
	v.index.file.Hold()
	return nil
}

// rebuildIndex replaces a segment's index, unless its file is no longer the damaged one.
// It runs inside l.maintaining.
func (l *Log) rebuildIndex(s *segment, damaged *disk.Handle) error {
	var v view
	l.mu.Lock()
	err := l.usable()
	if err != nil || s.index.file != damaged || !slices.Contains(l.segments, s) {
		l.mu.Unlock()
		return err
	}
	v.open(l, s)
	l.mu.Unlock()
	defer v.close()

	l.dir.logger.Warn("an index is damaged; rebuilding it from the log", "file", damaged.Name())
	l.dir.metrics.rebuiltIndexes.Inc()
	fresh := index{base: s.base, file: l.dir.files.Handle(damaged.Name())}
	maxTimestamp, interval := noTimestamp, l.Settings().IndexIntervalBytes
	for v.readAhead = farBytes; !v.done(); {
		h, err := v.next()
		if err != nil {
			if err := v.skipDamage(err); err != nil {
				return err
			}
			continue
		}
		fresh.add(v.at, maxTimestamp, interval)
		maxTimestamp = max(maxTimestamp, LatestIn(h))
		v.advance(h)
	}

	l.mu.Lock()
	defer l.mu.Unlock()
	// Keep the entries of batches appended meanwhile. One that is missed only makes a walk longer.
	for _, e := range s.index.tail {
		if int64(e.pos) >= v.segment.end.pos {
			fresh.add(fresh.boundary(e), e.maxTimestamp, interval)
		}
	}
	s.index.file.Retire()
	s.index, s.syncedPages = fresh, 0
	s.index.flush(l.dir.files, maxIdleEntries)
	l.queueCheckpoint()
	return nil
}
