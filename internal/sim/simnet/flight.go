package simnet

import "time"

// keepAlive is how long package net lets a connection idle before it probes the peer.
const keepAlive = 15 * time.Second

type packetKind int

const (
	data packetKind = iota
	fin
	rst
)

// packet is something on its way to a stream's reader. Its bytes are in the stream's buffer.
type packet struct {
	kind  packetKind
	bytes int
	due   time.Time
}

// send puts a packet behind those in flight. It needs the stream's lock.
func (s *stream) send(kind packetKind, bytes int) {
	s.flight = append(s.flight, packet{kind, bytes, time.Now().Add(s.link.delay())})
	if len(s.flight) == 1 {
		s.deliver()
	}
}

// deliver lands the packets that are due, in order, and arranges to run again for the rest.
func (s *stream) deliver() {
	for len(s.flight) > 0 && !s.parked {
		next := s.flight[0]
		if wait := time.Until(next.due); wait > 0 {
			s.deliverAfter(wait)
			return
		}
		if s.parked = s.link.park(s); s.parked {
			return
		}
		s.flight = s.flight[:copy(s.flight, s.flight[1:])]
		s.land(next)
	}
}

func (s *stream) deliverAfter(wait time.Duration) {
	if s.timer != nil {
		s.timer.Reset(wait)
		return
	}
	s.timer = time.AfterFunc(wait, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.deliver()
	})
}

func (s *stream) land(p packet) {
	switch p.kind {
	case data:
		s.arrived += p.bytes
	case fin:
		s.ended, s.reverse.unwanted = true, true
		s.reverse.changed.Broadcast()
	case rst:
		s.reverse.breakSender()
	}
	s.changed.Broadcast()
	s.reverse.disown()
}

// resume sends the held packets again, one after another, so that a reader
// has time for the bytes that came before a reset.
func (s *stream) resume() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.parked = false
	due := time.Now()
	for i := range s.flight {
		if i == 0 || s.flight[i].kind != data {
			due = due.Add(s.link.delay())
		}
		s.flight[i].due = due
	}
	s.deliver()
}

// breakSender fails the reads and writes of the end that writes to s.
func (s *stream) breakSender() {
	s.writer.broken, s.reverse.reader.broken = true, true
	s.changed.Broadcast()
	s.reverse.changed.Broadcast()
}

// reset breaks the end that writes to s at once, and the other when it hears.
func (s *stream) reset() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.writer.broken {
		s.breakSender()
		s.send(rst, 0)
	}
}

// vanish breaks the end that writes to s and tells nobody. What it had in flight is lost.
func (s *stream) vanish() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.breakSender()
	s.buffer.Truncate(s.arrived)
	s.flight, s.orphaned = nil, true
	time.AfterFunc(keepAlive, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.disown()
	})
}

// disown is the answer of a host that is asked about a connection from before it lost power.
func (s *stream) disown() {
	if s.orphaned {
		s.orphaned = false
		s.send(rst, 0)
	}
}
