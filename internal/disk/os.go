package disk

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"sync/atomic"

	"golang.org/x/sys/unix"
)

// Records are users' data, so other accounts on the machine may not read them.
const (
	fileMode = 0o640
	dirMode  = 0o750
)

// OS is the real file system.
type OS struct{}

type osFile struct {
	*os.File
	// fd stays valid while File is open, which a Handle's use count ensures.
	fd int
	// closed keeps a late read or write off the file that has the number by then.
	closed atomic.Bool
}

func (f *osFile) Close() error {
	f.closed.Store(true)
	return f.File.Close()
}

func openOS(name string, flags int) (File, error) {
	// os.OpenFile would spend four more system calls offering the file to the poller.
	var fd int
	err := retryInterrupted(func() (err error) {
		fd, err = unix.Open(name, flags|unix.O_RDWR|unix.O_CLOEXEC, fileMode)
		return err
	})
	if err != nil {
		return nil, pathError("open", name, err)
	}
	return &osFile{File: os.NewFile(uintptr(fd), name), fd: fd}, nil
}

// Open implements FS.
func (OS) Open(name string) (File, error) { return openOS(name, 0) }

// Create implements FS.
func (OS) Create(name string) (File, error) { return openOS(name, unix.O_CREAT|unix.O_TRUNC) }

// Remove implements FS.
func (OS) Remove(name string) error { return os.Remove(name) }

// RemoveAll implements FS.
func (OS) RemoveAll(name string) error { return os.RemoveAll(name) }

// Rename implements FS.
func (OS) Rename(oldName, newName string) error { return os.Rename(oldName, newName) }

// Mkdir implements FS.
func (OS) Mkdir(name string) error { return os.Mkdir(name, dirMode) }

// ReadDir implements FS. A link to a directory counts as one.
func (o OS) ReadDir(name string) ([]Entry, error) {
	found, err := os.ReadDir(name)
	if err != nil {
		return nil, err
	}
	entries := make([]Entry, len(found))
	for i, e := range found {
		entries[i] = Entry{Name: e.Name(), IsDir: e.IsDir()}
		if e.Type()&fs.ModeSymlink != 0 {
			info, err := o.Stat(name + "/" + e.Name())
			entries[i].IsDir = err == nil && info.IsDir
		}
	}
	return entries, nil
}

// Stat implements FS.
func (OS) Stat(name string) (Info, error) {
	info, err := os.Stat(name)
	if err != nil {
		return Info{}, err
	}
	return Info{Size: info.Size(), ModTime: info.ModTime(), IsDir: info.IsDir()}, nil
}

// SyncDir implements FS.
func (OS) SyncDir(name string) error {
	dir, err := os.Open(name)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

// Lock implements FS with flock, which also excludes other holders in this process.
func (OS) Lock(name string) (io.Closer, error) {
	f, err := os.OpenFile(name, os.O_CREATE|os.O_RDWR, fileMode)
	if err != nil {
		return nil, err
	}
	err = retryInterrupted(func() error { return unix.Flock(int(f.Fd()), unix.LOCK_EX|unix.LOCK_NB) })
	if errors.Is(err, unix.EWOULDBLOCK) {
		err = ErrLocked
	}
	if err != nil {
		return nil, errors.Join(pathError("lock", name, err), f.Close())
	}
	return f, nil
}

// Usage implements FS.
func (OS) Usage(name string) (Usage, error) {
	var s unix.Statfs_t
	if err := unix.Statfs(name, &s); err != nil {
		return Usage{}, pathError("statfs", name, err)
	}
	block := uint64(s.Bsize)
	return Usage{TotalBytes: int64(s.Blocks * block), FreeBytes: int64(s.Bavail * block)}, nil
}

// OpenFileLimit returns how many files and sockets this process may have open.
func OpenFileLimit() int {
	const usual, plenty = 1024, 1 << 20
	var limit unix.Rlimit
	if unix.Getrlimit(unix.RLIMIT_NOFILE, &limit) != nil {
		return usual
	}
	return int(min(limit.Cur, plenty))
}

func retryInterrupted(call func() error) error {
	for {
		if err := call(); !errors.Is(err, unix.EINTR) {
			return err
		}
	}
}

func pathError(op, name string, err error) error {
	if err == nil {
		return nil
	}
	return &fs.PathError{Op: op, Path: name, Err: err}
}
