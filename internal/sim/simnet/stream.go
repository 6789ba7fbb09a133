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
	mu      *sync.Mutex // Shared with reverse.
	reverse *stream
	link    *link
	changed sync.Cond

	buffer         bytes.Buffer
	arrived        int      // How much of buffer the reader can see.
	flight         []packet // The rest of buffer, and any end of the stream.
	timer          *time.Timer
	parked         bool // The link holds the flight.
	reader, writer side
	writing        bool // A write is under way. Others wait, so that they do not interleave.
	queued         int  // How many wait so.
	ended          bool // The reader has heard that the writer closed.
	unwanted       bool // The writer has heard that the reader closed.
	orphaned       bool // The writer lost power, and the reader has yet to be told.
}

// side is the reading or the writing end of a stream.
type side struct {
	closed, broken bool
	deadline       time.Time
}

func newStreams(there, back *link) (out, in *stream) {
	mu := new(sync.Mutex)
	out, in = &stream{mu: mu, link: there}, &stream{mu: mu, link: back}
	out.reverse, in.reverse = in, out
	out.changed.L, in.changed.L = mu, mu
	return out, in
}

func (s *stream) read(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	err := s.await(&s.reader, func() bool { return s.arrived > 0 || s.ended || len(p) == 0 })
	if err != nil || len(p) == 0 {
		return 0, err
	}
	if s.arrived == 0 {
		return 0, io.EOF
	}
	n := copy(p, s.buffer.Next(min(len(p), s.arrived)))
	s.arrived -= n
	s.changed.Broadcast()
	return n, nil
}

func (s *stream) write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.queued++
	err := s.await(&s.writer, func() bool { return !s.writing })
	s.queued--
	if err != nil {
		return 0, err
	}
	s.writing = true
	defer func() {
		s.writing = false
		if s.queued > 0 {
			s.changed.Broadcast()
		}
	}()
	done := 0
	for done < len(p) {
		if err := s.await(&s.writer, func() bool { return s.buffer.Len() < bufferBytes || s.unwanted }); err != nil {
			return done, err
		}
		if s.unwanted {
			return done, syscall.EPIPE
		}
		n := min(len(p)-done, bufferBytes-s.buffer.Len())
		s.buffer.Write(p[done : done+n])
		s.send(data, n)
		done += n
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
		case end.broken:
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

// close closes the end that writes to s.
func (s *stream) close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.writer.closed, s.reverse.reader.closed = true, true
	s.changed.Broadcast()
	s.reverse.changed.Broadcast()
	if !s.writer.broken {
		s.send(fin, 0)
	}
}

// wake broadcasts under c's lock, or a goroutine about to wait could miss it.
func wake(c *sync.Cond) {
	c.L.Lock()
	defer c.L.Unlock()
	c.Broadcast()
}
