package disk

import (
	"io"
	"sync/atomic"
)

// memory is the bytes behind the Spans that have no file.
type memory struct {
	parts   [][]byte
	holders atomic.Int32
	release func()
}

// MemorySpan returns a Span of some parts, one after the other. They must not change
// until release, which may be nil, is called: once the span and its slices are closed.
func MemorySpan(parts [][]byte, release func()) Span {
	var length int64
	for _, part := range parts {
		length += int64(len(part))
	}
	return (&memory{parts: parts, release: release}).span(0, length)
}

func (m *memory) span(offset, length int64) Span {
	m.holders.Add(1)
	return Span{memory: m, offset: offset, length: length}
}

func (m *memory) drop() {
	if m.holders.Add(-1) == 0 && m.release != nil {
		m.release()
	}
}

// from returns the rest of the part that holds a position, or nil past the end.
func (m *memory) from(offset int64) []byte {
	for _, part := range m.parts {
		if offset < int64(len(part)) {
			return part[offset:]
		}
		offset -= int64(len(part))
	}
	return nil
}

func (m *memory) fill(p []byte, offset int64) error {
	for len(p) > 0 {
		n := copy(p, m.from(offset))
		if n == 0 {
			return io.ErrUnexpectedEOF
		}
		p, offset = p[n:], offset+int64(n)
	}
	return nil
}

func (s *Span) writeMemory(w io.Writer) error {
	for s.length > 0 {
		part := s.memory.from(s.offset)
		if part == nil {
			return io.ErrUnexpectedEOF
		}
		n, err := w.Write(part[:min(int64(len(part)), s.length)])
		if s.advance(n); err != nil {
			return err
		}
	}
	return nil
}
