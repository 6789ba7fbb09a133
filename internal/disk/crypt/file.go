package crypt

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/klamm-io/klamm/internal/disk"
)

// maxPosition keeps sums of positions from overflowing.
const maxPosition = 1 << 60

// state is what all the handles of one file share.
type state struct {
	// header is nil if the file has none, or is not open.
	header atomic.Pointer[header]

	mu      sync.Mutex // Held across a write, and never across a sync.
	handles int
	own     ownership
}

// ownership is a generation that this process began. It outlives the file's handles.
type ownership struct {
	nonce nonce
	// spent is the position below which the keystream may have been used.
	spent int64
	// end is where the last successful write ended. What lies beyond is left by a failed one.
	end int64
	// stored is set once this process has written the header. One that it only
	// read may be in memory alone, after a sync that failed.
	stored bool
}

func (s *state) forget() {
	s.header.Store(nil)
	s.own = ownership{}
}

type file struct {
	inner disk.File
	*state
	fs     *FS
	name   string
	closed atomic.Bool
}

func (f *file) fail(op string, err error) error { return &fs.PathError{Op: op, Path: f.name, Err: err} }

func inRange(pos int64) bool { return pos >= 0 && pos <= maxPosition }

func (f *file) ReadAt(p []byte, pos int64) (int, error) {
	if !inRange(pos) {
		return 0, f.fail("read", syscall.EINVAL)
	}
	n, err := f.inner.ReadAt(p, HeaderBytes+pos)
	f.header.Load().apply(p[:n], p[:n], pos)
	return n, err
}

func (f *file) WriteAt(p []byte, pos int64) (int, error) {
	if !inRange(pos) {
		return 0, f.fail("write", syscall.EINVAL)
	}
	if len(p) == 0 {
		return 0, nil
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	repeats, err := f.prepare(p, pos)
	if err != nil {
		return 0, err
	}
	h, end := f.header.Load(), pos+int64(len(p))
	if !f.own.stored {
		if err := h.store(f.inner); err != nil {
			return 0, err
		}
		f.own.stored = true
	}
	if repeats {
		return f.write(h, p, pos)
	}
	f.own.spent = end
	n, err := f.write(h, p, pos)
	if err == nil {
		f.own.end = end
	}
	return n, err
}

// prepare leaves the file with a header under which p may be written: either its
// keystream is unused there, or p repeats what the file holds.
func (f *file) prepare(p []byte, pos int64) (repeats bool, err error) {
	h, owned := f.header.Load(), f.own.nonce != nonce{}
	if owned && pos >= f.own.spent {
		return false, nil
	}
	if !owned || pos != f.own.end {
		same, more, err := f.compare(p, pos)
		switch {
		case err != nil:
			return false, err
		case same && h != nil:
			return true, nil
		case more:
			return false, f.fail("write", disk.ErrOverwrite)
		}
	}
	if h == nil {
		h = newHeader(f.fs.ring.Load())
	}
	if h, err = h.begin(pos); err != nil {
		return false, f.fail("write", err)
	}
	f.header.Store(h)
	f.own = ownership{nonce: h.last().nonce, spent: pos, end: pos}
	return false, nil
}

// compare reports whether the file holds p at pos, and whether it goes on after that place.
func (f *file) compare(p []byte, pos int64) (same, more bool, err error) {
	buf, _ := buffers.Get().(*buffer)
	defer buffers.Put(buf)
	n, err := f.inner.ReadAt(buf[:1], HeaderBytes+pos+int64(len(p)))
	more, same = n > 0, true
	for len(p) > 0 && same && (err == nil || errors.Is(err, io.EOF)) {
		want := p[:min(len(p), len(buf))]
		n, err = f.ReadAt(buf[:len(want)], pos)
		same, p, pos = bytes.Equal(buf[:n], want), p[len(want):], pos+int64(len(want))
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return same, more, err
}

type buffer [256 << 10]byte

var buffers = sync.Pool{New: func() any { return new(buffer) }}

func (f *file) write(h *header, p []byte, pos int64) (written int, err error) {
	buf, _ := buffers.Get().(*buffer)
	defer buffers.Put(buf)
	for written < len(p) && err == nil {
		n, at := min(len(p)-written, len(buf)), pos+int64(written)
		h.apply(buf[:n], p[written:written+n], at)
		n, err = f.inner.WriteAt(buf[:n], HeaderBytes+at)
		written += n
	}
	return written, err
}

func (f *file) Sync() error { return f.synced(f.inner.Sync()) }

func (f *file) synced(err error) error {
	if err != nil {
		f.mu.Lock()
		f.own.stored = false
		f.mu.Unlock()
	}
	return err
}

func (f *file) Truncate(size int64) error {
	if !inRange(size) {
		return f.fail("truncate", syscall.EINVAL)
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if size > 0 {
		return f.inner.Truncate(HeaderBytes + size)
	}
	err := f.inner.Truncate(0)
	if err == nil {
		f.forget()
	}
	return err
}

func (f *file) Reserve(size int64) error {
	if !inRange(size) {
		return f.fail("reserve", syscall.EINVAL)
	}
	return f.inner.Reserve(HeaderBytes + size)
}

// IsWearing implements disk.Wearing.
func (f *file) IsWearing() bool { return f.header.Load().last().slot >= slotCount/2 }

func (f *file) Close() error {
	err := f.inner.Close()
	if !f.closed.Swap(true) {
		f.release()
	}
	return err
}

func (f *file) release() {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.handles--; f.handles == 0 {
		f.header.Store(nil)
	}
}

// acquire reads the header, unless another handle has.
func (f *file) acquire(emptied bool) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if emptied {
		f.forget()
	} else if f.handles == 0 {
		h, err := readHeader(f.inner, f.fs.ring.Load())
		if errors.Is(err, ErrKey) {
			return f.fail("open", err)
		} else if err != nil {
			return err
		}
		if f.header.Store(h); h == nil || h.last().nonce != f.own.nonce {
			f.own = ownership{}
		}
	}
	f.handles++
	return nil
}
