package objects

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"path/filepath"
	"strings"
	"time"

	"github.com/klamm-io/klamm/internal/disk"
)

const (
	// uploadsDir holds the files of puts under way. No object's name can lead into it.
	uploadsDir = ".uploads"
	// abandonedAfter is how long an upload's file may go unwritten. To remove a live one only fails its put.
	abandonedAfter = time.Hour
	copyBytes      = 1 << 20
	// placeAttempts bounds the races with a Delete that removes the directory of a new object.
	placeAttempts = 5
)

// Dir is a Store of files, which several processes may share. It never makes its
// root: without one every call fails, since the share may just not be mounted.
type Dir struct {
	fs   disk.FS
	root string
}

// NewDir does not touch the file system.
func NewDir(fsys disk.FS, root string) *Dir { return &Dir{fs: fsys, root: filepath.Clean(root)} }

func (d *Dir) path(name string) string { return filepath.Join(d.root, name) }

// checkRoot returns an error that does not match fs.ErrNotExist.
func (d *Dir) checkRoot() error {
	info, err := d.fs.Stat(d.root)
	if errors.Is(err, fs.ErrNotExist) || err == nil && !info.IsDir {
		return fmt.Errorf("the tier's directory %s is missing; mount it, or make it if the tier is new", d.root)
	}
	return err
}

// explain tells a missing file from a missing root.
func (d *Dir) explain(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		if rootErr := d.checkRoot(); rootErr != nil {
			return rootErr
		}
	}
	return err
}

// Put implements Store.
func (d *Dir) Put(ctx context.Context, name string, body io.ReaderAt, size int64) error {
	if err := errors.Join(CheckName(name), ctx.Err()); err != nil {
		return err
	}
	if err := d.mkdirs(uploadsDir); err != nil {
		return d.explain(err)
	}
	temp := d.path(path.Join(uploadsDir, rand.Text()))
	err := d.write(ctx, temp, body, size)
	if err == nil {
		err = d.place(temp, name)
	}
	if err != nil {
		_ = d.fs.Remove(temp) // List collects a leftover.
	}
	return d.explain(err)
}

func (d *Dir) write(ctx context.Context, temp string, body io.ReaderAt, size int64) error {
	file, err := d.fs.Create(temp)
	if err != nil {
		return err
	}
	buffer := make([]byte, min(size, copyBytes))
	for at := int64(0); at < size && err == nil; at += copyBytes {
		part := buffer[:min(size-at, copyBytes)]
		if err = errors.Join(readFull(body, part, at), ctx.Err()); err == nil {
			_, err = file.WriteAt(part, at)
		}
	}
	if err == nil {
		err = file.Sync()
	}
	return errors.Join(err, file.Close())
}

func (d *Dir) place(temp, name string) (err error) {
	for range placeAttempts {
		if err = d.mkdirs(path.Dir(name)); err == nil {
			err = d.fs.Rename(temp, d.path(name))
		}
		if !errors.Is(err, fs.ErrNotExist) {
			break
		}
	}
	// Whoever made a parent may not have synced its name yet.
	for dir := name; dir != "." && err == nil; {
		dir = path.Dir(dir)
		err = d.fs.SyncDir(d.path(dir))
	}
	return err
}

func (d *Dir) mkdirs(dir string) error {
	if dir == "." {
		return nil
	}
	if err := d.mkdirs(path.Dir(dir)); err != nil {
		return err
	}
	if err := d.fs.Mkdir(d.path(dir)); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}

// Get implements Store.
func (d *Dir) Get(ctx context.Context, name string, offset int64, dst []byte) error {
	if len(dst) == 0 {
		return nil
	}
	size, err := d.Stat(ctx, name)
	if err != nil {
		return err
	}
	if offset < 0 || offset > size-int64(len(dst)) {
		return RangeError(name, offset, len(dst))
	}
	file, err := d.fs.Open(d.path(name))
	if err != nil {
		return d.explain(err)
	}
	return errors.Join(readFull(file, dst, offset), file.Close())
}

// Stat implements Store.
func (d *Dir) Stat(ctx context.Context, name string) (int64, error) {
	if err := errors.Join(CheckName(name), ctx.Err()); err != nil {
		return 0, err
	}
	info, err := d.fs.Stat(d.path(name))
	if err == nil && info.IsDir {
		return 0, fmt.Errorf("object %s: %w", name, fs.ErrNotExist)
	}
	return info.Size, d.explain(err)
}

// Delete implements Store. It syncs nothing: what a power cut brings back is deleted again.
func (d *Dir) Delete(ctx context.Context, names ...string) error {
	for _, name := range names {
		if err := errors.Join(CheckName(name), ctx.Err()); err != nil {
			return err
		}
		if err := d.explain(d.fs.Remove(d.path(name))); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		for dir := path.Dir(name); dir != "." && d.fs.Remove(d.path(dir)) == nil; {
			dir = path.Dir(dir)
		}
	}
	return nil
}

// List implements Store. It also removes the files that crashed puts left.
func (d *Dir) List(ctx context.Context, prefix string, each func(name string) error) error {
	uploads, _ := d.fs.ReadDir(d.path(uploadsDir)) // The next List tries again.
	for _, e := range uploads {
		temp := d.path(path.Join(uploadsDir, e.Name))
		if info, err := d.fs.Stat(temp); err == nil && time.Since(info.ModTime) > abandonedAfter {
			_ = d.fs.Remove(temp)
		}
	}
	return d.walk(ctx, "", prefix, each)
}

// walk takes a directory's name with its slash.
func (d *Dir) walk(ctx context.Context, dir, prefix string, each func(name string) error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	entries, err := d.fs.ReadDir(d.path(dir))
	if errors.Is(err, fs.ErrNotExist) {
		return d.checkRoot()
	}
	for _, e := range entries {
		switch name := dir + e.Name; {
		case err != nil:
			return err
		case CheckName(name) != nil || name == "lost+found":
		case e.IsDir && (strings.HasPrefix(name, prefix) || strings.HasPrefix(prefix, name+"/")):
			err = d.walk(ctx, name+"/", prefix, each)
		case !e.IsDir && strings.HasPrefix(name, prefix):
			err = each(name)
		}
	}
	return err
}

func readFull(r io.ReaderAt, p []byte, at int64) error {
	n, err := r.ReadAt(p, at)
	switch {
	case err != nil && !errors.Is(err, io.EOF):
		return err
	case n < len(p):
		return io.ErrUnexpectedEOF
	}
	return nil
}
