package file

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/klamm-io/klamm/connect"
)

const keyRoots = "klamm.file.roots"

// place is a file's name within the allowed directory that holds it. All access goes through root, which no link can leave.
type place struct {
	root *os.Root
	name string
}

func locate(worker connect.Config, file string) (place, error) {
	roots := worker.List(keyRoots)
	if len(roots) == 0 {
		return place{}, fmt.Errorf("this worker allows no files: set %s in its properties to the directories that connectors may use", keyRoots)
	}
	path, err := filepath.Abs(file)
	if err != nil {
		return place{}, err
	}
	for _, dir := range roots {
		if dir, err = filepath.Abs(dir); err != nil {
			return place{}, err
		}
		resolved, _ := filepath.EvalSymlinks(dir)
		for _, spelling := range []string{dir, resolved} {
			if name, err := filepath.Rel(spelling, path); err == nil && filepath.IsLocal(name) {
				root, err := os.OpenRoot(dir)
				if err != nil {
					return place{}, fmt.Errorf("a directory in the worker's %s cannot be opened: %w", keyRoots, err)
				}
				return place{root, name}, nil
			}
		}
	}
	return place{}, fmt.Errorf("%s is outside the directories in the worker's %s: move it, or add its directory there", path, keyRoots)
}

func (p place) stat(name string) (fs.FileInfo, error) {
	info, err := p.root.Stat(name)
	return info, p.explain(name, info, err)
}

// open does not block on a FIFO, and refuses it.
func (p place) open(name string, flag int, mode fs.FileMode) (*os.File, fs.FileInfo, error) {
	f, err := p.root.OpenFile(name, flag|syscall.O_NONBLOCK, mode)
	if err != nil {
		return nil, nil, p.explain(name, nil, err)
	}
	info, err := f.Stat()
	if err = p.explain(name, info, err); err != nil {
		return nil, nil, errors.Join(err, f.Close())
	}
	return f, info, nil
}

func (p place) explain(name string, info fs.FileInfo, err error) error {
	switch {
	case err != nil && !errors.As(err, new(syscall.Errno)):
		return fmt.Errorf("%w (a link must be relative, and stay within its directory of %s)", err, keyRoots)
	case err != nil:
		return fmt.Errorf("in %s: %w", p.root.Name(), err)
	case !info.Mode().IsRegular():
		return fmt.Errorf("%s is not a regular file", filepath.Join(p.root.Name(), name))
	}
	return nil
}

func unlessMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// inode identifies a file within its directory. The device is left out, since its number can change at a reboot.
func inode(info fs.FileInfo) int64 {
	if stat, ok := info.Sys().(*syscall.Stat_t); ok {
		return int64(stat.Ino)
	}
	return 0
}
