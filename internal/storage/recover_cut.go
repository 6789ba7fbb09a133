package storage

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"

	"github.com/klamm-io/klamm/internal/disk"
)

// A power cut can leave the mark too low, so damage just below the true synced
// end would look like a torn tail. Whole batches are therefore not destroyed by
// a cut, unless the disk has no room for them: they move to a file beside the log.

// cutTail ends a segment, and the scan, at the scanner.
func (r *recovery) cutTail(scan *scanner, cause error) error {
	details := []any{"file", scan.file.Name(), "position", scan.at.pos, "offset", scan.at.offset, "bytes", scan.end.pos - scan.at.pos, "cause", cause}
	sound, err := scan.anySound()
	if err != nil {
		return err
	}
	if sound || r.markLost {
		switch kept, err := r.keepTail(scan); {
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

// keepTail durably copies what is left of the scan to a new file.
func (r *recovery) keepTail(scan *scanner) (name string, err error) {
	if name, err = r.freeCutName(scan.file.Name(), scan.at.pos); err != nil {
		return "", err
	}
	f, err := r.dir.fs.Create(name)
	if err != nil {
		return "", err
	}
	if _, err = io.Copy(io.NewOffsetWriter(f, 0), io.NewSectionReader(scan.file, scan.at.pos, scan.end.pos-scan.at.pos)); err == nil {
		err = f.Sync()
	}
	if err = errors.Join(err, f.Close()); err != nil {
		return "", errors.Join(err, r.dir.fs.Remove(name))
	}
	return name, disk.Synced(r.dir.fs.SyncDir(r.path))
}

// cutSegments takes segments that follow a gap out of the log.
func (r *recovery) cutSegments(bases []int64) error {
	for _, base := range bases {
		path := r.segmentPath(base)
		kept, err := r.freeCutName(path, 0)
		if err != nil {
			return err
		}
		if err := r.dir.fs.RemoveAll(filepath.Join(r.path, segmentName(base, indexSuffix))); err != nil {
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

func (r *recovery) reportNotKept(details ...any) {
	r.dir.logger.Error("the disk is full, so what is cut from a log cannot be kept", details...)
}

// freeCutName spares earlier cuts, since a log can be cut at one place many times.
func (r *recovery) freeCutName(segment string, pos int64) (string, error) {
	for serial := 1; ; serial++ {
		name := cutName(segment, pos, serial)
		if _, err := r.dir.fs.Stat(name); errors.Is(err, fs.ErrNotExist) {
			return name, nil
		} else if err != nil {
			return "", err
		}
	}
}

func cutName(segment string, pos int64, serial int) string {
	return fmt.Sprintf("%s.%d.%d%s", segment, pos, serial, cutSuffix)
}
