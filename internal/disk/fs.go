// Package disk is the only way from the broker to a file system, so that tests
// can put a simulated one (package simdisk) in its place.
//
// # Durability
//
// A write is durable once File.Sync has returned nil. A created, renamed or
// removed name is durable once FS.SyncDir of its directory has. After a failed
// sync nothing is known about the bytes it covered: they may read back
// correctly and still be gone after a power cut, even if a later sync succeeds.
//
// # Errors
//
// Errors name the file and match fs.ErrNotExist, fs.ErrExist, ErrLocked and
// IsFull as on a real system.
//
// # Open files
//
// A Cache bounds how many files are open. Its Handles open their file on
// demand, and a Span keeps a range of one readable even after the file is
// removed. All three are safe for concurrent use.
package disk

import (
	"errors"
	"io"
	"syscall"
	"time"
)

// FS is a file system. It is safe for concurrent use.
type FS interface {
	// Open opens an existing file for reading and writing.
	Open(name string) (File, error)
	// Create makes an empty file, or empties an existing one.
	Create(name string) (File, error)
	// Remove removes a file or an empty directory. Open files stay readable.
	Remove(name string) error
	// RemoveAll removes a tree. A missing one is no error.
	RemoveAll(name string) error
	// Rename moves a file or directory, atomically replacing a file at newName.
	Rename(oldName, newName string) error
	// Mkdir makes one directory, whose parent must exist.
	Mkdir(name string) error
	// ReadDir lists a directory, sorted by name.
	ReadDir(name string) ([]Entry, error)
	// Stat describes a file or directory.
	Stat(name string) (Info, error)
	// SyncDir makes the names in a directory durable.
	SyncDir(name string) error
	// SyncVolume syncs the whole volume that holds the named file, which is far
	// quicker than syncing many files. It returns a Syncer that is good only for what
	// was done before the call. After a SyncError, any file's sync may have failed.
	// After another error, such as errors.ErrUnsupported, nothing has been tried.
	SyncVolume(name string) (Syncer, error)
	// Lock creates the named file if need be and takes an exclusive lock, which
	// ends on Close or with the process. It fails with ErrLocked at once.
	Lock(name string) (io.Closer, error)
	// Usage describes the volume that holds name.
	Usage(name string) (Usage, error)
}

// File is an open file. It is safe for concurrent use.
type File interface {
	io.ReaderAt
	// WriterAt may store a prefix of the bytes when it fails.
	io.WriterAt
	io.Closer
	// Sync makes the contents and size durable.
	Sync() error
	// Truncate sets the size, and gives up space reserved beyond it.
	Truncate(size int64) error
	// Reserve sets space aside so that writes below size do not find the disk
	// full. It leaves the file's size alone, and does nothing where the file
	// system cannot reserve.
	Reserve(size int64) error
}

// Syncer stands in for File.Sync and FS.SyncDir, and reports the same errors.
type Syncer interface {
	Sync(File) error
	SyncDir(name string) error
}

// OneByOne is the Syncer that calls File.Sync and FS.SyncDir.
type OneByOne struct{ FS }

// Sync implements Syncer.
func (OneByOne) Sync(f File) error { return f.Sync() }

// Entry is one name in a directory.
type Entry struct {
	Name  string
	IsDir bool
}

// Info describes a file or directory.
type Info struct {
	Size    int64
	ModTime time.Time
	IsDir   bool
}

// Usage is the capacity of a volume.
type Usage struct {
	TotalBytes int64
	FreeBytes  int64
}

// ErrLocked means that another holder has the lock.
var ErrLocked = errors.New("locked by another process")

// An encrypting file system refuses some writes, since it must never reuse a keystream.
var (
	// ErrOverwrite refuses a write that would change bytes before a file's tail.
	ErrOverwrite = errors.New("an encrypted file can be changed only at its end")
	// ErrWorn refuses a write to a file that has been resumed too often. A new file takes it.
	ErrWorn = errors.New("the encrypted file has been resumed too many times")
)

// Wearing is a File that may come to fail with ErrWorn.
type Wearing interface {
	// IsWearing reports whether the file is half way there.
	IsWearing() bool
}

// IsFull reports whether err means that the volume or the quota is used up.
func IsFull(err error) bool {
	return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT)
}
