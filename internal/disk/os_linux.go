package disk

import (
	"errors"

	"golang.org/x/sys/unix"
)

// Sync skips the modification time, which saves a journal write on overwrites.
func (f *osFile) Sync() error {
	return pathError("sync", f.Name(), retryInterrupted(func() error { return unix.Fdatasync(f.fd) }))
}

func (f *osFile) Reserve(size int64) error {
	err := retryInterrupted(func() error { return unix.Fallocate(f.fd, unix.FALLOC_FL_KEEP_SIZE, 0, size) })
	if errors.Is(err, errors.ErrUnsupported) {
		return nil
	}
	return pathError("reserve", f.Name(), err)
}
