package disk

import (
	"errors"

	"golang.org/x/sys/unix"
)

// SyncVolume implements FS with syncfs, on the file systems where that is as
// good as a sync of each file. On FUSE, for one, it never reaches the server.
func (OS) SyncVolume(name string) (Syncer, error) {
	fd, err := unix.Open(name, unix.O_RDWR|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, pathError("open", name, err)
	}
	defer func() { _ = unix.Close(fd) }() // Nothing was written.
	var volume unix.Statfs_t
	var file unix.Stat_t
	if err := errors.Join(unix.Fstatfs(fd, &volume), unix.Fstat(fd, &file)); err != nil {
		return nil, pathError("stat", name, err)
	}
	switch uint32(volume.Type) {
	case unix.EXT4_SUPER_MAGIC, unix.XFS_SUPER_MAGIC, unix.BTRFS_SUPER_MAGIC:
	default:
		return nil, pathError("syncfs", name, errors.ErrUnsupported)
	}
	if err = retryInterrupted(func() error { return unix.Syncfs(fd) }); isForbidden(err) {
		return nil, pathError("syncfs", name, errors.ErrUnsupported)
	} else if err == nil {
		// Without a journal, syncfs writes its last blocks after it has flushed the
		// drive's cache. And before Linux 5.17 it hides that the journal has failed.
		err = retryInterrupted(func() error { return unix.Fdatasync(fd) })
	}
	if err != nil {
		return nil, &SyncError{pathError("syncfs", name, err)}
	}
	return syncedVolume{file}, nil
}

// isForbidden reports whether a sandbox has kept a call from the kernel.
func isForbidden(err error) bool {
	return errors.Is(err, errors.ErrUnsupported) || errors.Is(err, unix.EPERM)
}

// syncedVolume is the volume that holds a file. Links and mounts can lead off it.
type syncedVolume struct{ file unix.Stat_t }

// Sync collects the file's write-back errors as fdatasync would. syncfs misses
// those that an earlier call reported, and before Linux 5.8 all of them.
func (v syncedVolume) Sync(file File) error {
	var stat unix.Stat_t
	f, ok := file.(*osFile)
	if !ok || unix.Fstat(f.fd, &stat) != nil || stat.Dev != v.file.Dev {
		return file.Sync()
	}
	err := retryInterrupted(func() error { return unix.SyncFileRange(f.fd, 0, 0, unix.SYNC_FILE_RANGE_WAIT_AFTER) })
	if isForbidden(err) {
		return file.Sync()
	}
	return pathError("sync", f.Name(), err)
}

func (v syncedVolume) SyncDir(name string) error {
	var stat unix.Stat_t
	if unix.Stat(name, &stat) != nil || stat.Dev != v.file.Dev {
		return OS{}.SyncDir(name)
	}
	return nil
}
