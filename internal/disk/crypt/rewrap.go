package crypt

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"

	"github.com/klamm-io/klamm/internal/disk"
)

// Rewrap puts the data key of every file under the active key, and then lists that
// key alone. The caller has locked the directory, and has none of its files open.
// If it is interrupted, the keys that were needed before still serve with the active one.
func (f *FS) Rewrap(dir string) (rewrapped int, err error) {
	ring := f.ring.Load()
	if active, err := f.Adopt(dir, ring); err != nil {
		return 0, err
	} else if active != ring.Active() {
		return 0, fmt.Errorf("the disk is too full to list the key %q", ring.Active())
	}
	// Everything is synced, so that no power cut brings back a header or a file under an old key.
	err = eachHeader(f.FS, dir, f.isPlain, func(file disk.File, im *image) error {
		h, err := im.decode(ring)
		if h != nil {
			// An earlier run may have torn one copy, or seen the sync of one fail.
			err = h.store(file)
		}
		if err == nil {
			err = file.Sync()
		}
		if err != nil || h == nil || h.record.keyName() == ring.Active() {
			return err
		}
		rewrapped++
		return rewrap(file, h, ring)
	}, f.SyncDir)
	if err != nil {
		return rewrapped, err
	}
	return rewrapped, disk.Replace(f.FS, filepath.Join(dir, ListName), keyList{ring.Active(): ring.Check(ring.Active())}.encode())
}

// rewrap changes one copy at a time, and only once the other is sound and durable.
func rewrap(file disk.File, h *header, ring *Ring) error {
	key, err := h.record.unwrap(ring)
	if err != nil {
		return err
	}
	record := newKeyRecord(ring, h.record.id(), key)
	// The first copy is the one that is read, so it goes last: until then, another run starts afresh.
	for _, at := range []int64{copyBytes, 0} {
		if _, err := file.WriteAt(record[:], at); err != nil {
			return err
		}
		if err := file.Sync(); err != nil {
			return err
		}
	}
	return nil
}

// eachHeader visits the encrypted files of a tree, and then each directory if leave is set.
// It passes over what vanishes meanwhile, and the directory that only root may read on a volume of its own.
func eachHeader(stored disk.FS, dir string, isPlain func(string) bool, visit func(disk.File, *image) error, leave func(string) error) error {
	entries, err := stored.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	for _, e := range entries {
		switch path := filepath.Join(dir, e.Name); {
		case e.Name == "lost+found" || e.Name == ListName:
		case e.IsDir:
			err = eachHeader(stored, path, isPlain, visit, leave)
		case !isPlain(path):
			err = visitHeader(stored, path, visit)
		}
		if err != nil {
			return err
		}
	}
	if leave == nil {
		return nil
	}
	return leave(dir)
}

func visitHeader(stored disk.FS, path string, visit func(disk.File, *image) error) error {
	file, err := stored.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	im := newImage()
	defer images.Put(im)
	if err = im.read(file); err == nil {
		err = visit(file, im)
	}
	if errors.Is(err, ErrKey) {
		err = fmt.Errorf("%s: %w", path, err)
	}
	return errors.Join(err, file.Close())
}
