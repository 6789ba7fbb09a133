package simdisk

import (
	"errors"
	"io"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"
	"syscall"

	"github.com/klamm-io/klamm/internal/disk"
)

// mount is one process's view of a Disk.
type mount struct {
	disk *Disk
	era  uint64
}

func (m *mount) Open(name string) (disk.File, error) { return m.open(OpOpen, name) }

func (m *mount) Create(name string) (disk.File, error) { return m.open(OpCreate, name) }

func (m *mount) Lock(name string) (io.Closer, error) { return m.open(OpLock, name) }

// open is Open, Create or Lock, according to kind.
func (m *mount) open(kind OpKind, name string) (file disk.File, err error) {
	d := m.disk
	err = m.run(Op{Kind: kind, Path: name}, steps{apply: func() error {
		at, n, err := d.root.walk(name)
		switch {
		case err != nil:
			return err
		case n == nil && kind == OpOpen:
			return syscall.ENOENT
		case n == nil:
			n = newFile()
			d.names.move(n, slot{}, at)
		case n.isDir():
			return syscall.EISDIR
		case kind == OpLock && n.locker != nil:
			return disk.ErrLocked
		}
		h := &handle{mount: m, node: n, path: name}
		n.openers++
		d.handles[h] = struct{}{}
		if kind == OpCreate {
			h.truncate(0)
		}
		if kind == OpLock {
			n.locker = h
		}
		file = h
		return nil
	}})
	return file, err
}

func (m *mount) Mkdir(name string) error {
	return m.run(Op{Kind: OpMkdir, Path: name}, steps{apply: func() error {
		at, n, err := m.disk.root.walk(name)
		if err != nil {
			return err
		}
		if n != nil {
			return syscall.EEXIST
		}
		m.disk.names.move(newDirectory(), slot{}, at)
		return nil
	}})
}

func (m *mount) Remove(name string) error {
	d := m.disk
	return m.run(Op{Kind: OpRemove, Path: name}, steps{apply: func() error {
		at, n, err := d.root.walk(name)
		switch {
		case err != nil:
			return err
		case n == nil:
			return syscall.ENOENT
		case n == d.root:
			return syscall.EBUSY
		case len(n.entries) > 0:
			return syscall.ENOTEMPTY
		}
		d.names.move(n, at, slot{})
		n.removed = true
		d.reclaim(n)
		return nil
	}})
}

func (m *mount) RemoveAll(name string) error {
	entries, err := m.ReadDir(name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil && !errors.Is(err, syscall.ENOTDIR) {
		return err
	}
	// A real directory yields its names in no useful order.
	m.disk.mu.Lock()
	m.disk.rng.Shuffle(len(entries), func(i, j int) { entries[i], entries[j] = entries[j], entries[i] })
	m.disk.mu.Unlock()
	for _, e := range entries {
		remove := m.Remove
		if e.IsDir {
			remove = m.RemoveAll
		}
		if err := remove(path.Join(name, e.Name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	if err := m.Remove(name); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

func (m *mount) Rename(oldName, newName string) error {
	d := m.disk
	return m.run(Op{Kind: OpRename, Path: oldName, NewPath: newName}, steps{apply: func() error {
		from, n, err := d.root.walk(oldName)
		if err != nil {
			return err
		}
		to, replaced, err := d.root.walk(newName)
		switch {
		case err != nil:
			return err
		case n == nil:
			return syscall.ENOENT
		case replaced != nil && replaced.isDir():
			return syscall.EEXIST // Linux would replace an empty one, but os.Rename refuses.
		case n == replaced:
			return nil
		case n == d.root:
			return syscall.EBUSY
		case strings.HasPrefix(path.Clean(newName), path.Clean(oldName)+"/"):
			return syscall.EINVAL
		case replaced != nil && n.isDir():
			return syscall.ENOTDIR
		}
		d.names.move(n, from, to)
		if replaced != nil {
			replaced.removed = true
			d.reclaim(replaced)
		}
		return nil
	}})
}

func (m *mount) SyncDir(name string) error {
	d := m.disk
	var covered uint64
	return m.run(Op{Kind: OpSyncDir, Path: name}, steps{
		begin: func() { covered = d.names.seq },
		apply: func() error {
			dir, err := d.root.findDir(name)
			if err == nil {
				d.names.sync(dir, covered)
			}
			return err
		},
	})
}

func (m *mount) ReadDir(name string) (entries []disk.Entry, err error) {
	err = m.run(Op{Kind: OpReadDir, Path: name}, steps{apply: func() error {
		dir, err := m.disk.root.findDir(name)
		if err != nil {
			return err
		}
		for _, child := range slices.Sorted(maps.Keys(dir.entries)) {
			entries = append(entries, disk.Entry{Name: child, IsDir: dir.entries[child].isDir()})
		}
		return nil
	}})
	return entries, err
}

func (m *mount) Stat(name string) (info disk.Info, err error) {
	err = m.run(Op{Kind: OpStat, Path: name}, steps{apply: func() error {
		n, err := m.disk.root.find(name)
		if err != nil {
			return err
		}
		info = disk.Info{ModTime: n.modTime, IsDir: n.isDir()}
		if !n.isDir() {
			info.Size = n.data.cached.size
		}
		return nil
	}})
	return info, err
}

func (m *mount) Usage(name string) (usage disk.Usage, err error) {
	d := m.disk
	err = m.run(Op{Kind: OpUsage, Path: name}, steps{apply: func() error {
		if _, err := d.root.find(name); err != nil {
			return err
		}
		usage = disk.Usage{TotalBytes: d.capacityBytes, FreeBytes: d.freeBytes()}
		return nil
	}})
	return usage, err
}
