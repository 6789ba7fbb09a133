package disk

import (
	"errors"
	"io"
	"io/fs"
	"path/filepath"
	"syscall"
)

// TempSuffix marks a file that Replace has not yet moved into place.
const TempSuffix = ".tmp"

// SyncError is a failed sync. What it covered may be lost, so the caller must
// stop trusting the directory rather than try again.
type SyncError struct{ Err error }

func (e *SyncError) Error() string { return e.Err.Error() }
func (e *SyncError) Unwrap() error { return e.Err }

// Synced marks the error of a sync, if any, as a SyncError. Running out of
// descriptors is left unmarked, since it stops a sync before it begins.
func Synced(err error) error {
	if err == nil || IsOutOfFiles(err) {
		return err
	}
	return &SyncError{err}
}

// IsOutOfFiles reports whether err means that no more files can be opened for now.
func IsOutOfFiles(err error) bool {
	return errors.Is(err, syscall.EMFILE) || errors.Is(err, syscall.ENFILE)
}

// ReadFile returns a whole file.
func ReadFile(fsys FS, name string) ([]byte, error) {
	info, err := fsys.Stat(name)
	if err != nil {
		return nil, err
	}
	f, err := fsys.Open(name)
	if err != nil {
		return nil, err
	}
	data := make([]byte, info.Size)
	n, err := f.ReadAt(data, 0)
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return data[:n], errors.Join(err, f.Close())
}

// WriteFile creates a file and does not sync it.
func WriteFile(fsys FS, name string, data []byte) error {
	f, err := fsys.Create(name)
	if err != nil {
		return err
	}
	_, err = f.WriteAt(data, 0)
	return errors.Join(err, f.Close())
}

// SyncFile syncs a file that is not open.
func SyncFile(fsys FS, by Syncer, name string) error {
	f, err := fsys.Open(name)
	if err != nil {
		return err
	}
	return errors.Join(Synced(by.Sync(f)), f.Close())
}

// Replace durably gives a file new contents. A crash leaves the old or the new.
// After a SyncError the new contents are in place but may not last; after any
// other error the old ones are.
func Replace(fsys FS, name string, data []byte) error {
	temp := name + TempSuffix
	f, err := fsys.Create(temp)
	if err != nil {
		return err
	}
	if _, err = f.WriteAt(data, 0); err == nil {
		// No SyncError: nothing depends on the temporary file yet.
		err = f.Sync()
	}
	if err = errors.Join(err, f.Close()); err == nil {
		err = fsys.Rename(temp, name)
	}
	if err != nil {
		_ = fsys.Remove(temp) // The next Replace overwrites a leftover.
		return err
	}
	if err := fsys.SyncDir(filepath.Dir(name)); err != nil {
		return &SyncError{err}
	}
	return nil
}

// MkdirAll durably makes a directory and any missing parents.
func MkdirAll(fsys FS, name string) error {
	parent := filepath.Dir(name)
	info, err := fsys.Stat(name)
	switch {
	case err == nil && !info.IsDir:
		return pathError("mkdir", name, syscall.ENOTDIR)
	case parent == name:
		return err
	case err == nil:
		// Whoever made it may not have lived to sync its name. A parent that
		// cannot be synced at all is not one in which it was just made.
		err = fsys.SyncDir(parent)
		if errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.EROFS) || errors.Is(err, syscall.EINVAL) {
			return nil
		}
		return Synced(err)
	case !errors.Is(err, fs.ErrNotExist):
		return err
	}
	if err := MkdirAll(fsys, parent); err != nil {
		return err
	}
	if err := fsys.Mkdir(name); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return Synced(fsys.SyncDir(parent))
}
