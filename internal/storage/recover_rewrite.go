package storage

import (
	"errors"
	"io/fs"
	"path/filepath"

	"github.com/klamm-io/klamm/internal/disk"
)

// After a failed sync the kernel still serves the bytes that it could not write,
// and no later sync writes them. Writing them over themselves mends that, and
// works on a full disk.

// rewrite writes the next n bytes over themselves.
func rewrite(scan *scanner, n int64) error {
	for pos, end := scan.at.pos, scan.at.pos+n; pos < end; {
		chunk, err := scan.bytes(pos, 1)
		if err != nil {
			return err
		}
		written, err := scan.file.WriteAt(chunk[:min(int64(len(chunk)), end-pos)], pos)
		if err != nil {
			return err
		}
		pos += int64(written)
	}
	return nil
}

// rewriteTopicID covers the other file of a log's first sync.
func (r *recovery) rewriteTopicID() error {
	f, err := r.dir.fs.Open(filepath.Join(r.path, topicIDName))
	if err == nil {
		_, err = f.WriteAt(encodeTopicID(r.id.TopicID), 0)
		err = errors.Join(err, f.Close())
	}
	if errors.Is(err, fs.ErrNotExist) || disk.IsFull(err) {
		return nil // The id was lost already, and the directory is known without it.
	}
	return err
}
