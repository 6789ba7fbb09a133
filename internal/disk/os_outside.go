package disk

import (
	"errors"
	"os"
	"syscall"
)

// AppendFile adds bytes to a real file outside the data directory and syncs it.
// It opens the file each time, so that a tool may rotate it by any method. A write
// that fails is taken back, since the next would otherwise continue its last line.
func AppendFile(name string, p []byte) (err error) {
	f, err := os.OpenFile(name, os.O_WRONLY|os.O_APPEND|os.O_CREATE, fileMode)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, f.Close()) }()
	before, err := f.Stat()
	if err != nil {
		return err
	}
	if n, err := f.Write(p); err != nil {
		if n > 0 && before.Mode().IsRegular() {
			err = errors.Join(err, f.Truncate(before.Size()))
		}
		return err
	}
	// A pipe or a terminal has nothing to sync.
	if err := f.Sync(); !errors.Is(err, syscall.EINVAL) && !errors.Is(err, errors.ErrUnsupported) {
		return err
	}
	return nil
}

// ReadSecret reads a real file outside the data directory, which unlike FS it need not be able to write.
func ReadSecret(name string) ([]byte, error) { return os.ReadFile(name) }
