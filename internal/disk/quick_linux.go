//go:build !race

package disk

import (
	"sync/atomic"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Small reads and writes of the page cache are made without telling the scheduler.
// Told, it wakes its monitor thread, which then polls for a millisecond.
//
// The price is that a call which blocks keeps its processor, and holds up a
// collection. A read is made so that it cannot block. A write cannot be, on most
// file systems, so after a slow one all take the ordinary way for a while.
//
// The race detector learns of the order between a write and a read only through
// package syscall, so a build with it does without this.
const (
	maxQuickWriteBytes, maxQuickReadBytes = 4 << 10, 32 << 10
	slowWrite, waryFor                    = 20 * time.Millisecond, 10 * time.Second
)

var (
	started = time.Now()
	// waryUntil counts from started.
	waryUntil atomic.Int64
	// noQuickReads is set once a file system has refused them.
	noQuickReads atomic.Bool
)

// mayBeQuick leaves to package os the calls that it would refuse.
func (f *osFile) mayBeQuick(p []byte, off int64, maxBytes int) bool {
	return len(p) > 0 && len(p) <= maxBytes && off >= 0 && unsafe.Sizeof(uintptr(0)) == 8 && !f.closed.Load()
}

func (f *osFile) WriteAt(p []byte, off int64) (int, error) {
	if !f.mayBeQuick(p, off, maxQuickWriteBytes) {
		return f.File.WriteAt(p, off)
	}
	began, done := time.Since(started), 0
	var err error
	if began >= time.Duration(waryUntil.Load()) {
		if n, _, errno := unix.RawSyscall6(unix.SYS_PWRITE64, uintptr(f.fd), uintptr(unsafe.Pointer(&p[0])), uintptr(len(p)), uintptr(off), 0, 0); errno == 0 {
			done = int(n)
		} else if errno != syscall.EINTR {
			// A second try could hide it: some file systems report a failed write-back only once.
			err = pathError("write", f.Name(), errno)
		}
	}
	var n int
	if done < len(p) && err == nil {
		n, err = f.File.WriteAt(p[done:], off+int64(done))
	}
	if ended := time.Since(started); ended-began >= slowWrite {
		waryUntil.Store(int64(ended + waryFor))
	}
	return done + n, err
}

func (f *osFile) ReadAt(p []byte, off int64) (int, error) {
	if !f.mayBeQuick(p, off, maxQuickReadBytes) || noQuickReads.Load() {
		return f.File.ReadAt(p, off)
	}
	into := unix.Iovec{Base: &p[0]}
	into.SetLen(len(p))
	n, _, errno := unix.RawSyscall6(unix.SYS_PREADV2, uintptr(f.fd), uintptr(unsafe.Pointer(&into)), 1, uintptr(off), 0, unix.RWF_NOWAIT)
	switch {
	case errno == 0 && int(n) == len(p):
		return len(p), nil
	case errno == syscall.EOPNOTSUPP || errno == syscall.ENOSYS:
		noQuickReads.Store(true)
	}
	return f.File.ReadAt(p, off)
}
