package disk

import (
	"errors"
	"io/fs"
	"os"

	"golang.org/x/sys/unix"
)

// HasRecordLock reports whether another process holds a POSIX lock on a real file, which
// is the kind that Java takes. It needs only to read the file, and takes no lock itself.
func HasRecordLock(name string) (bool, error) {
	f, err := os.Open(name) //nolint:gosec // The operator names the directory.
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	defer func() { _ = f.Close() }() // It was only read.
	lock := unix.Flock_t{Type: unix.F_WRLCK}
	if err := unix.FcntlFlock(f.Fd(), unix.F_GETLK, &lock); err != nil {
		return false, pathError("test the lock of", name, err)
	}
	return lock.Type != unix.F_UNLCK, nil
}
