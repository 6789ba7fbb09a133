package crypt

import (
	"errors"
	"io/fs"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/klamm-io/klamm/internal/disk"
)

// FS encrypts the files of another file system. Each file must go by one path,
// and be written through one FS at a time.
type FS struct {
	disk.FS
	ring    atomic.Pointer[Ring]
	isPlain func(name string) bool

	// naming keeps a file's name from changing between its opening and the finding of its state.
	naming sync.RWMutex
	mu     sync.Mutex
	root   entry
}

// entry mirrors a name that has been opened, or a directory above one.
type entry struct {
	state    *state
	children map[string]*entry
}

// New encrypts every file of inner except those for whose paths isPlain holds.
func New(inner disk.FS, ring *Ring, isPlain func(name string) bool) *FS {
	f := &FS{FS: inner, isPlain: isPlain}
	f.ring.Store(ring)
	return f
}

// Ring returns the keys in use.
func (f *FS) Ring() *Ring { return f.ring.Load() }

// find needs f.mu. Unless it may add entries, it returns nil for an unknown path.
func (f *FS) find(path string, add bool) *entry {
	at := &f.root
	for name := range strings.SplitSeq(filepath.Clean(path), string(filepath.Separator)) {
		if name == "" {
			continue
		}
		if at.children[name] == nil {
			if !add {
				return nil
			}
			if at.children == nil {
				at.children = map[string]*entry{}
			}
			at.children[name] = &entry{}
		}
		at = at.children[name]
	}
	return at
}

// detach needs f.mu.
func (f *FS) detach(path string) *entry {
	dir, name := filepath.Split(filepath.Clean(path))
	parent := f.find(filepath.Clean(dir), false)
	if dir == "" {
		parent = &f.root
	}
	if parent == nil {
		return nil
	}
	e := parent.children[name]
	delete(parent.children, name)
	return e
}

// Open implements disk.FS.
func (f *FS) Open(name string) (disk.File, error) { return f.open(name, f.FS.Open, false) }

// Create implements disk.FS. The file gets its key and header at its first write,
// so that an empty one takes no space.
func (f *FS) Create(name string) (disk.File, error) { return f.open(name, f.FS.Create, true) }

func (f *FS) open(name string, open func(string) (disk.File, error), empties bool) (disk.File, error) {
	if f.isPlain(name) {
		return open(name)
	}
	opened, err := f.attach(name, open)
	if err != nil {
		return nil, err
	}
	if err := opened.acquire(empties); err != nil {
		return nil, errors.Join(err, opened.inner.Close())
	}
	return opened, nil
}

func (f *FS) attach(name string, open func(string) (disk.File, error)) (*file, error) {
	f.naming.RLock()
	defer f.naming.RUnlock()
	inner, err := open(name)
	if err != nil {
		return nil, err
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	e := f.find(name, true)
	if e.state == nil {
		e.state = &state{}
	}
	return &file{inner: inner, state: e.state, fs: f, name: name}, nil
}

// Rename implements disk.FS. A file cannot move between a plain name and an encrypted one.
func (f *FS) Rename(oldName, newName string) error {
	if f.isPlain(oldName) != f.isPlain(newName) {
		return &fs.PathError{Op: "rename", Path: oldName, Err: syscall.EXDEV}
	}
	f.naming.Lock()
	defer f.naming.Unlock()
	if err := f.FS.Rename(oldName, newName); err != nil {
		return err
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	moved := f.detach(oldName)
	if f.detach(newName); moved != nil {
		*f.find(newName, true) = *moved
	}
	return nil
}

// Remove implements disk.FS.
func (f *FS) Remove(name string) error {
	err := f.FS.Remove(name)
	if err == nil || errors.Is(err, fs.ErrNotExist) {
		f.removed(name)
	}
	return err
}

// RemoveAll implements disk.FS.
func (f *FS) RemoveAll(name string) error {
	defer f.removed(name) // Even a failure may have removed files.
	return f.FS.RemoveAll(name)
}

// removed takes the lock only afterwards, because removing a large file is slow.
func (f *FS) removed(name string) {
	f.naming.Lock()
	defer f.naming.Unlock()
	f.mu.Lock()
	defer f.mu.Unlock()
	f.detach(name)
}

// Stat implements disk.FS.
func (f *FS) Stat(name string) (disk.Info, error) {
	info, err := f.FS.Stat(name)
	if err == nil && !info.IsDir && !f.isPlain(name) {
		info.Size = max(info.Size-HeaderBytes, 0)
	}
	return info, err
}

// SyncVolume implements disk.FS.
func (f *FS) SyncVolume(name string) (disk.Syncer, error) {
	by, err := f.FS.SyncVolume(name)
	if err != nil {
		return nil, err
	}
	return syncer{by}, nil
}

// syncer hands a Syncer the files that it knows.
type syncer struct{ disk.Syncer }

func (s syncer) Sync(f disk.File) error {
	if ours, ok := f.(*file); ok {
		return ours.synced(s.Syncer.Sync(ours.inner))
	}
	return s.Syncer.Sync(f)
}
