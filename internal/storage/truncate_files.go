package storage

import (
	"errors"
	"io/fs"
	"path/filepath"
	"slices"

	"github.com/klamm-io/klamm/internal/disk"
)

// checkpointCut leaves no checkpoint that describes what is to be cut.
func (l *Log) checkpointCut(c *cut) error {
	name := filepath.Join(l.path, checkpointName)
	if c.kept > 0 {
		l.mu.Lock()
		segments := append(slices.Clone(l.segments[:c.kept-1]), &c.last)
		state := l.describe(segments, l.epochs.before(c.end), c.producers, c.txns)
		indexes := unsyncedIndexes(segments)
		l.mu.Unlock()
		err := syncIndexes(indexes)
		if err == nil {
			err = writeMessage(l.dir.fs, name, state)
		}
		if _, failedSync := errors.AsType[*disk.SyncError](err); failedSync || !disk.IsFull(err) {
			return err
		}
	}
	if err := l.dir.fs.RemoveAll(name); err != nil {
		return err
	}
	return disk.Synced(l.dir.fs.SyncDir(l.path))
}

// cutFiles durably removes what lies past a cut. It can be repeated.
func (l *Log) cutFiles(c *cut, oldEnd int64) error {
	from, discard := int64(0), l.dir.fs.Remove
	if c.kept > 0 {
		from = c.last.base + 1
	}
	if c.keepAside {
		discard = func(path string) error { return l.moveAside(path, oldEnd) }
	}
	if _, err := l.removeSegments(from, discard); err != nil {
		return err
	}
	if err := disk.Synced(l.dir.fs.SyncDir(l.path)); err != nil || c.kept == 0 {
		return err
	}
	err := c.last.file.Cut(c.last.end.pos)
	if err == nil {
		err = c.last.file.Sync()
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil // That is damage, for a read or the scrub to report.
	}
	return err
}

// removeSegments removes the segments from a base offset on, last first. It goes
// by the directory, which may hold files that a trim failed to remove.
func (l *Log) removeSegments(from int64, discard func(path string) error) (found bool, err error) {
	entries, err := l.dir.fs.ReadDir(l.path)
	if err != nil {
		return false, err
	}
	for _, e := range slices.Backward(entries) {
		path := filepath.Join(l.path, e.Name)
		if base, ok := parseSegmentName(e.Name, segmentSuffix); ok && base >= from {
			found, err = true, discard(path)
		} else if base, ok := parseIndexName(e.Name); ok && base >= from {
			err = l.dir.fs.Remove(path)
		}
		if err != nil {
			return found, err
		}
	}
	return found, nil
}

// endCut notes in the mark that a cut is durable. It needs l.mu.
func (l *Log) endCut() error {
	if err := l.mark.update(func(m *mark) { m.cutting = false }); !disk.IsFull(err) {
		return err
	}
	return nil // The next start syncs a little more.
}

// settleCut makes durable what the last process had done of a cut. Otherwise a
// power cut could bring old batches back behind the ones that this process appends.
func (r *recovery) settleCut() error {
	if !r.saved.cutting || !r.onDisk {
		return nil
	}
	if err := disk.Synced(r.dir.fs.SyncDir(r.path)); err != nil {
		return err
	}
	if len(r.bases) > 0 {
		last := r.dir.files.Handle(r.segmentPath(r.bases[len(r.bases)-1]))
		defer last.Retire()
		if err := last.Sync(); err != nil {
			return err
		}
	}
	return r.endCut()
}
