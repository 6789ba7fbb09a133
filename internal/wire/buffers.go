package wire

import (
	"math/bits"
	"slices"
	"sync"
)

// Fresh memory costs a page fault for every 4 KiB, which is more than receiving
// into it does, so buffers are used again. The budget counts only those in use,
// so the idle ones have bounds of their own.
const (
	maxSpareBytes   = 48 << 20
	maxSpareBuffers = 256
	// maxSparedSize keeps one huge frame from displacing every ordinary buffer.
	maxSparedSize = maxSpareBytes / 3
)

// smallBuffers serve the frames that need no part of the budget.
var smallBuffers = sync.Pool{New: func() any { return new([freeBytes]byte) }}

// bufferSize rounds a large frame's size up to one of four sizes to each
// doubling, so a buffer wastes at most a fifth of itself.
func bufferSize(n int) int {
	shift := bits.Len(uint(n-1)) - 3
	return ((n-1)>>shift + 1) << shift
}

// spares holds idle buffers for large frames.
type spares struct {
	mu sync.Mutex
	// buffers has the longest idle first.
	buffers [][]byte
	bytes   int
}

// get returns a buffer of a size that bufferSize gave.
func (s *spares) get(size int) []byte {
	s.mu.Lock()
	for i, b := range slices.Backward(s.buffers) {
		if len(b) == size {
			s.buffers, s.bytes = slices.Delete(s.buffers, i, i+1), s.bytes-size
			s.mu.Unlock()
			return b
		}
	}
	s.mu.Unlock()
	return make([]byte, size)
}

func (s *spares) put(b []byte) {
	if len(b) > maxSparedSize {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.buffers, s.bytes = append(s.buffers, b), s.bytes+len(b)
	for s.bytes > maxSpareBytes || len(s.buffers) > maxSpareBuffers {
		s.bytes -= len(s.buffers[0])
		s.buffers = slices.Delete(s.buffers, 0, 1)
	}
}
