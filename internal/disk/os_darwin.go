package disk

import "errors"

// SyncVolume implements FS. Nothing on macOS flushes a drive's cache for a whole volume.
func (OS) SyncVolume(name string) (Syncer, error) {
	return nil, pathError("syncfs", name, errors.ErrUnsupported)
}

// Reserve does nothing: APFS copies on write, so no reservation guarantees a later write.
func (f *osFile) Reserve(int64) error { return nil }
