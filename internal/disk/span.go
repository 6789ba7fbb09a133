package disk

import (
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
)

// Span is a range of a file, or of memory, that stays readable until Close. The zero Span is
// empty. Of several copies of one Span, exactly one is closed.
type Span struct {
	handle *Handle
	memory *memory
	offset int64
	length int64
}

// Span holds a range of the file.
func (h *Handle) Span(offset, length int64) Span {
	h.Hold()
	return Span{handle: h, offset: offset, length: length}
}

// Len returns the number of bytes not yet sent.
func (s *Span) Len() int { return int(s.length) }

// Slice holds length bytes of the span, which must have them, from a position in it.
func (s *Span) Slice(from, length int) Span {
	if s.memory != nil {
		return s.memory.span(s.offset+int64(from), int64(length))
	}
	return s.handle.Span(s.offset+int64(from), int64(length))
}

// Join takes over next, if that starts in the same file where the span ends.
func (s *Span) Join(next *Span) bool {
	if s.handle != next.handle || s.memory != next.memory || s.offset+s.length != next.offset {
		return false
	}
	s.length += next.length
	next.Close()
	return true
}

// Close releases the file and empties the span.
func (s *Span) Close() {
	if s.handle != nil {
		s.handle.Release()
	} else if s.memory != nil {
		s.memory.drop()
	}
	*s = Span{}
}

// Fill reads the span's first len(p) bytes into p.
func (s *Span) Fill(p []byte) error {
	if len(p) == 0 {
		return nil
	}
	if s.memory != nil {
		return s.memory.fill(p, s.offset)
	}
	n, err := s.handle.ReadAt(p, s.offset)
	switch {
	case s.wasCut():
		return s.shortFile()
	case n == len(p):
		return nil
	case errors.Is(err, io.EOF):
		err = s.shortFile()
	}
	return s.fileFailed(err)
}

func (s *Span) wasCut() bool {
	size := s.handle.cutAt.Load()
	return size != nil && s.offset+s.length > *size
}

// fileFailed notes an error that is the file's and not the receiver's.
func (s *Span) fileFailed(err error) error {
	if !IsOutOfFiles(err) {
		s.handle.spanFailed.Store(true)
	}
	return err
}

// TakeSpanFailure reports whether a Span has failed to read the file since the
// last call. The owner makes a span without reading it, and would not know otherwise.
func (h *Handle) TakeSpanFailure() bool { return h.spanFailed.Load() && h.spanFailed.Swap(false) }

// WriteTo sends the span, with sendfile if w is a TCP socket and the file is
// real. It drops what it sent from the span, so a call that met a deadline can
// be repeated.
func (s *Span) WriteTo(w io.Writer) (int64, error) {
	before := s.length
	if before == 0 {
		return 0, nil
	}
	if s.memory != nil {
		err := s.writeMemory(w)
		return before - s.length, err
	}
	f, err := s.handle.use()
	if err != nil {
		return 0, s.fileFailed(err)
	}
	defer s.handle.done()
	conn, isSocket := w.(*net.TCPConn)
	if file, isReal := f.(*osFile); isSocket && isReal {
		if err := s.sendfile(conn, file.fd); !errors.Is(err, errNoSendfile) {
			return before - s.length, err
		}
	}
	err = s.copyTo(w)
	return before - s.length, err
}

var errNoSendfile = errors.New("the file system cannot sendfile")

func (s *Span) sendfile(conn *net.TCPConn, fd int) error {
	raw, err := conn.SyscallConn()
	if err != nil {
		return err
	}
	var failure error
	err = raw.Write(func(socket uintptr) (finished bool) {
		for s.length > 0 && failure == nil {
			// The offset is explicit because other readers share the descriptor.
			// Linux advances it and macOS does not, so ours is a copy.
			offset := s.offset
			n, err := unix.Sendfile(int(socket), fd, &offset, int(min(s.length, 1<<30)))
			s.advance(max(n, 0))
			switch {
			case s.wasCut():
				failure = s.shortFile()
			case errors.Is(err, syscall.EAGAIN):
				return false
			case errors.Is(err, syscall.EINTR):
			case errors.Is(err, syscall.EINVAL), errors.Is(err, errors.ErrUnsupported):
				failure = errNoSendfile
			case errors.Is(err, syscall.EIO):
				failure = s.fileFailed(pathError("sendfile", s.handle.Name(), err))
			case err != nil:
				failure = os.NewSyscallError("sendfile", err)
			case n == 0:
				failure = s.fileFailed(s.shortFile())
			}
		}
		return true
	})
	return errors.Join(err, failure)
}

var copyBuffers = sync.Pool{New: func() any { return new([64 << 10]byte) }}

func (s *Span) copyTo(w io.Writer) error {
	buf, _ := copyBuffers.Get().(*[64 << 10]byte)
	defer copyBuffers.Put(buf)
	for s.length > 0 {
		chunk := buf[:min(s.length, int64(len(buf)))]
		if err := s.Fill(chunk); err != nil {
			return err
		}
		n, err := w.Write(chunk)
		s.advance(n)
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *Span) advance(n int) {
	s.offset += int64(n)
	s.length -= int64(n)
}

func (s *Span) shortFile() error { return pathError("read", s.handle.Name(), io.ErrUnexpectedEOF) }
