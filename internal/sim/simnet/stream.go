package simnet

import (
	"bytes"
	"io"
	"net"
	"os"
	"sync"
	"syscall"
	"time"
)

const bufferBytes = 256 << 10

// stream is one direction of a connection.
type stream struct {
	mu             sync.Mutex
	changed        sync.Cond
	buffer         bytes.Buffer
	reader, writer side
	writing        bool // A write is under way. Others wait, so that they do not interleave.
	broken         bool
}

// side is the reading or the writing end of a stream.
type side struct {
	closed   bool
	deadline time.Time
}

func newStream() *stream {
	s := &stream{}
	s.changed.L = &s.mu
	return s
}

func (s *stream) read(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	err := s.await(&s.reader, func() bool { return s.buffer.Len() > 0 || s.writer.closed || len(p) == 0 })
	if err != nil || len(p) == 0 {
		return 0, err
	}
	if s.buffer.Len() == 0 {
		return 0, io.EOF
	}
	s.changed.Broadcast()
	return s.buffer.Read(p)
}

func (s *stream) write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.await(&s.writer, func() bool { return !s.writing }); err != nil {
		return 0, err
	}
	s.writing = true
	defer func() {
		s.writing = false
		s.changed.Broadcast()
	}()
	done := 0
	for done < len(p) {
		if err := s.await(&s.writer, func() bool { return s.buffer.Len() < bufferBytes || s.reader.closed }); err != nil {
			return done, err
		}
		if s.reader.closed {
			return done, syscall.EPIPE
		}
		n := min(len(p)-done, bufferBytes-s.buffer.Len())
		s.buffer.Write(p[done : done+n])
		done += n
		s.changed.Broadcast()
	}
	return done, nil
}

// await blocks until ready holds or end can go no further. As on a real socket,
// a deadline that has passed fails even a call that would not have blocked.
func (s *stream) await(end *side, ready func() bool) error {
	for {
		switch {
		case end.closed:
			return net.ErrClosed
		case !end.deadline.IsZero() && !time.Now().Before(end.deadline):
			return os.ErrDeadlineExceeded
		case s.broken:
			return syscall.ECONNRESET
		case ready():
			return nil
		case end.deadline.IsZero():
			s.changed.Wait()
		default:
			timer := time.AfterFunc(time.Until(end.deadline), func() { wake(&s.changed) })
			s.changed.Wait()
			timer.Stop()
		}
	}
}

func (s *stream) setDeadline(end *side, t time.Time) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if end.closed {
		return net.ErrClosed
	}
	end.deadline = t
	s.changed.Broadcast()
	return nil
}

func (s *stream) close(end *side) {
	s.mu.Lock()
	defer s.mu.Unlock()
	end.closed = true
	s.changed.Broadcast()
}

func (s *stream) reset() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.broken, s.buffer = true, bytes.Buffer{}
	s.changed.Broadcast()
}

// wake broadcasts under c's lock, or a goroutine about to wait could miss it.
func wake(c *sync.Cond) {
	c.L.Lock()
	defer c.L.Unlock()
	c.Broadcast()
}
