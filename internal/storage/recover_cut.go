package storage

import (
	"errors"
	"fmt"
	"io"
	"path/filepath"
)

// A power cut can leave the mark too low, so damage just below the true synced
// end would look like a torn tail. Whole batches are therefore never destroyed
// by a cut: they are moved to a file beside the log.

// cutTail ends a segment at the scanner.
func (r *recovery) cutTail(scan *scanner, cause error) error {
	details := []any{"file", scan.file.Name(), "position", scan.at.pos, "offset", scan.at.offset, "bytes", scan.end.pos - scan.at.pos, "cause", cause}
	if next, err := scan.nextIntact(); err != nil {
		return err
	} else if next != scan.end {
		kept := cutName(scan.file.Name(), scan.at.pos)
		details = append(details, "kept_in", kept)
		if err := r.copyTail(scan, kept); err != nil {
			details = append(details, "keeping_failed", errors.Join(err, r.dir.fs.RemoveAll(kept)))
		}
	}
	r.dir.logger.Warn("cut a torn tail that was not known to be synced", details...)
	if err := scan.file.Truncate(scan.at.pos); err != nil {
		return err
	}
	// If the cut did not last, old batches could reappear behind new ones.
	return scan.file.Sync()
}

func (r *recovery) copyTail(scan *scanner, to string) error {
	f, err := r.dir.fs.Create(to)
	if err != nil {
		return err
	}
	_, err = io.Copy(io.NewOffsetWriter(f, 0), io.NewSectionReader(scan.file, scan.at.pos, scan.end.pos-scan.at.pos))
	return errors.Join(err, f.Close())
}

// cutSegments takes segments that follow a gap out of the log.
func (r *recovery) cutSegments(bases []int64) error {
	for _, base := range bases {
		path := r.segmentPath(base)
		r.dir.logger.Warn("cut a segment that follows a torn tail", "file", path, "kept_in", cutName(path, 0))
		err := errors.Join(
			r.dir.fs.RemoveAll(filepath.Join(r.path, segmentName(base, indexSuffix))),
			r.dir.fs.Rename(path, cutName(path, 0)),
		)
		if err != nil {
			return err
		}
	}
	return r.dir.fs.SyncDir(r.path)
}

func cutName(segment string, pos int64) string {
	return fmt.Sprintf("%s.%d%s", segment, pos, cutSuffix)
}
