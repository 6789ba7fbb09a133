package disk

import (
	"container/list"
	"errors"
	"io/fs"
	"sync"
	"sync/atomic"
)

// Handle is a file that is open only while its Cache has room for it.
//
// A file may be closed between a write and the sync that covers it. Linux
// reports a write-back error that nobody has seen to the next descriptor that
// syncs the file, for as long as it caches the inode.
type Handle struct {
	cache *Cache
	name  atomic.Pointer[string] // Changed under mu.
	place *list.Element          // Guarded by cache.mu.

	spanFailed atomic.Bool
	// cutAt is the size that Cut gave the file, or nil.
	cutAt atomic.Pointer[int64]

	mu      sync.Mutex
	file    File
	uses    int32 // Calls under way, which need file to stay open.
	holds   int32 // Readers that need the contents to stay reachable.
	recent  bool
	retired bool
}

// Name returns the file's path.
func (h *Handle) Name() string { return *h.name.Load() }

// Rename moves the file without disturbing its readers. If there is no file, the
// handle takes the name all the same, and the error says so.
func (h *Handle) Rename(name string) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	if name == h.Name() {
		return nil
	}
	err := h.cache.fs.Rename(h.Name(), name)
	if err == nil || errors.Is(err, fs.ErrNotExist) {
		h.name.Store(&name)
	}
	return err
}

// ReadAt implements io.ReaderAt.
func (h *Handle) ReadAt(p []byte, off int64) (int, error) {
	f, err := h.use()
	if err != nil {
		return 0, err
	}
	defer h.done()
	return f.ReadAt(p, off)
}

// WriteAt implements io.WriterAt.
func (h *Handle) WriteAt(p []byte, off int64) (int, error) {
	f, err := h.use()
	if err != nil {
		return 0, err
	}
	defer h.done()
	return f.WriteAt(p, off)
}

// WriteLast is WriteAt for bytes after which nothing in the file counts, and may be dropped.
func (h *Handle) WriteLast(p []byte, off int64) error {
	_, err := h.WriteAt(p, off)
	if errors.Is(err, ErrOverwrite) {
		if err = h.Truncate(off); err == nil {
			_, err = h.WriteAt(p, off)
		}
	}
	return err
}

// Sync is File.Sync, with a failure marked as a SyncError.
func (h *Handle) Sync() error { return h.SyncBy(OneByOne{}) }

// SyncBy is Sync through a Syncer.
func (h *Handle) SyncBy(s Syncer) error {
	return h.with(func(f File) error { return Synced(s.Sync(f)) })
}

// Truncate is File.Truncate.
func (h *Handle) Truncate(size int64) error {
	return h.with(func(f File) error { return f.Truncate(size) })
}

// Cut shortens a file that will not be written again. A Span that reaches past
// size fails from then on, since a read that races with a truncation can see zeros.
func (h *Handle) Cut(size int64) error {
	h.cutAt.Store(&size)
	return h.Truncate(size)
}

// Reserve is File.Reserve.
func (h *Handle) Reserve(size int64) error {
	return h.with(func(f File) error { return f.Reserve(size) })
}

// Hold keeps the contents reachable until Release, even if the owner retires
// the handle and removes the file. It costs no descriptor until that happens.
func (h *Handle) Hold() {
	h.mu.Lock()
	h.holds++
	h.mu.Unlock()
}

// Release ends one Hold.
func (h *Handle) Release() {
	h.mu.Lock()
	h.holds--
	h.unlockAndCloseIfUnused()
}

// Retire ends the owner's use. The owner may then rename or remove the file.
func (h *Handle) Retire() {
	h.mu.Lock()
	if h.holds > 0 && h.file == nil && !h.retired {
		// If this fails, the holders' reads fail with fs.ErrClosed.
		if f, err := h.cache.fs.Open(h.Name()); err == nil {
			h.file = f
		}
	}
	h.retired = true
	h.unlockAndCloseIfUnused()
}

func (h *Handle) with(call func(File) error) error {
	f, err := h.use()
	if err != nil {
		return err
	}
	defer h.done()
	return call(f)
}

func (h *Handle) use() (File, error) {
	h.mu.Lock()
	miss := h.file == nil
	if miss {
		if h.retired {
			h.mu.Unlock()
			return nil, pathError("open", h.Name(), fs.ErrClosed)
		}
		f, err := h.cache.fs.Open(h.Name())
		if err != nil {
			h.mu.Unlock()
			return nil, err
		}
		h.file = f
	}
	h.uses++
	h.recent = true
	f := h.file
	h.mu.Unlock()
	if miss {
		h.cache.admit(h)
	}
	return f, nil
}

func (h *Handle) done() {
	h.mu.Lock()
	h.uses--
	h.unlockAndCloseIfUnused()
}

func (h *Handle) unlockAndCloseIfUnused() {
	f := h.file
	if !h.retired || h.uses > 0 || h.holds > 0 || f == nil {
		h.mu.Unlock()
		return
	}
	h.file = nil
	h.mu.Unlock()
	_ = f.Close() // Durability rests on Sync, so Close has nothing to report.
	h.cache.forget(h)
}

// evict closes the file unless it is in use or has been since the last attempt.
func (h *Handle) evict() bool {
	if !h.mu.TryLock() {
		return false
	}
	defer h.mu.Unlock()
	if h.uses > 0 || h.recent || (h.retired && h.holds > 0) {
		h.recent = false
		return false
	}
	if h.file != nil {
		_ = h.file.Close()
		h.file = nil
	}
	return true
}
