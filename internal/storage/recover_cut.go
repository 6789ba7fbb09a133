package storage

import (
	"errors"
	"fmt"
	"io"
	"io/fs"

	"github.com/klamm-io/klamm/internal/disk"
)

// A power cut can leave the mark too low, so damage just below the true synced
// end would look like a torn tail. Whole batches are therefore not destroyed by
// a cut, unless the disk has no room for them: they move to a file beside the log.

// cutTail ends a segment, and the scan, at the scanner.
func (r *recovery) cutTail(scan *scanner, cause error) error {
	details := []any{"file", scan.file.Name(), "position", scan.at.pos, "offset", scan.at.offset, "bytes", scan.end.pos - scan.at.pos, "cause", cause}
	r.dir.lost.Store(true)
	sound, err := scan.anySound()
	if err != nil {
		return err
	}
	if sound || r.markLost {
		switch kept, err := r.keepBytes(scan.file, extent{scan.at.pos, scan.end.pos}, cutSuffix); {
		case err == nil:
			details = append(details, "kept_in", kept)
		case disk.IsFull(err):
			r.reportNotKept(details...)
		default:
			return err
		}
	}
	r.dir.logger.Warn("cut a torn tail that was not known to be synced", details...)
	if err := scan.file.Truncate(scan.at.pos); err != nil {
		return err
	}
	scan.end = scan.at
	// If the cut did not last, old batches could reappear behind new ones.
	return scan.file.Sync()
}

// keepBytes durably copies part of a segment to a new file.
func (l *Log) keepBytes(segment *disk.Handle, part extent, suffix string) (name string, err error) {
	if name, err = l.freeCutName(segment.Name(), part.from, suffix); err != nil {
		return "", err
	}
	f, err := l.dir.fs.Create(name)
	if err != nil {
		return "", err
	}
	if _, err = io.Copy(io.NewOffsetWriter(f, 0), io.NewSectionReader(segment, part.from, part.to-part.from)); err == nil {
		err = f.Sync()
	}
	if err = errors.Join(err, f.Close()); err != nil {
		return "", errors.Join(err, l.dir.fs.Remove(name))
	}
	return name, disk.Synced(l.dir.fs.SyncDir(l.path))
}

// cutSegments takes segments that follow a gap out of the log.
func (r *recovery) cutSegments(bases []int64) error {
	r.dir.lost.Store(true)
	for _, base := range bases {
		path := r.segmentPath(base)
		kept, err := r.freeCutName(path, 0, cutSuffix)
		if err != nil {
			return err
		}
		if err := r.removeIndexes(base); err != nil {
			return err
		}
		if err = r.dir.fs.Rename(path, kept); err == nil {
			r.dir.logger.Warn("cut a segment that follows a torn tail", "file", path, "kept_in", kept)
		} else if disk.IsFull(err) {
			r.reportNotKept("file", path, "position", 0, "offset", base)
			err = r.dir.fs.Remove(path)
		}
		if err != nil {
			return err
		}
	}
	return r.dir.fs.SyncDir(r.path)
}

func (l *Log) reportNotKept(details ...any) {
	l.dir.logger.Error("the disk is full, so what is cut from a log cannot be kept", details...)
}

// freeCutName spares earlier cuts, since a log can be cut at one place many times.
func (l *Log) freeCutName(segment string, pos int64, suffix string) (string, error) {
	for serial := 1; ; serial++ {
		name := cutName(segment, pos, serial, suffix)
		if _, err := l.dir.fs.Stat(name); errors.Is(err, fs.ErrNotExist) {
			return name, nil
		} else if err != nil {
			return "", err
		}
	}
}

func cutName(segment string, pos int64, serial int, suffix string) string {
	return fmt.Sprintf("%s.%d.%d%s", segment, pos, serial, suffix)
}
