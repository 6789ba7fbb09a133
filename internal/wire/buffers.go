package wire

import (
	"math/bits"
	"slices"
	"sync"
	"sync/atomic"
	"time"
	"unsafe"
	"weak"
)

// Fresh memory costs a page fault for every 4 KiB, which is more than receiving
// into it does, so buffers are used again. The budget counts only those in use,
// so the idle ones have bounds of their own.
const (
	maxSpareBytes = 32 << 20
	sparesPerSize = 64
	// maxSparedSize keeps one huge frame from displacing every ordinary buffer.
	maxSparedSize = 16 << 20
	// A buffer is dropped when it has been idle for between one and two such intervals.
	spareInterval = time.Second

	sizesPerDoubling = 4
	// sparedSizes counts those above freeBytes, up to maxSparedSize.
	sparedSizes = 9 * sizesPerDoubling
)

// smallBuffers serve the frames that need no part of the budget.
var smallBuffers = sync.Pool{New: func() any { return new([freeBytes]byte) }}

// bufferSize rounds a large frame's size up to one of four sizes to each
// doubling, so a buffer wastes at most a fifth of itself.
func bufferSize(n int) int {
	shift := bits.Len(uint(n-1)) - 3
	return ((n-1)>>shift + 1) << shift
}

// sizeClass numbers the sizes that bufferSize gives above freeBytes, and classSize undoes that.
func sizeClass(size int) int {
	shift := bits.Len(uint(size-1)) - 3
	return (shift-bits.Len(freeBytes)+2)*sizesPerDoubling + (size-1)>>shift
}

func classSize(class int) int {
	return freeBytes / sizesPerDoubling * (sizesPerDoubling + 1 + class%sizesPerDoubling) << (class / sizesPerDoubling)
}

// spares holds idle buffers for large frames. All connections share it, so only huge frames take a lock.
type spares struct {
	slots [sparedSizes][sparesPerSize]spare
	// bytes counts the idle buffers, and the room that those in use have beyond the size asked for.
	bytes atomic.Int64
	// aging is set while a call of age is due.
	aging atomic.Bool

	mu sync.Mutex
	// huge holds buffers only until the collector wants them. A run of huge
	// frames thus makes no garbage, and a single one keeps no memory.
	huge []hugeSpare
}

// spare points to a buffer's first byte, since a slice cannot be swapped atomically. Its row gives the size.
type spare struct {
	first atomic.Pointer[byte]
	fresh atomic.Bool
}

type hugeSpare struct {
	first weak.Pointer[byte]
	size  int
}

func (s *spare) take() *byte {
	if s.first.Load() == nil {
		return nil
	}
	return s.first.Swap(nil)
}

// get returns a buffer of a size that bufferSize gave. It may be the start of
// one that is up to twice as large, so that frames of varying sizes share a few.
func (s *spares) get(size int) []byte {
	if size > maxSparedSize {
		return s.getHuge(size)
	}
	least := sizeClass(size)
	for class := least; class <= min(least+sizesPerDoubling, sparedSizes-1); class++ {
		for i := range s.slots[class] {
			if first := s.slots[class][i].take(); first != nil {
				s.bytes.Add(-int64(size))
				return unsafe.Slice(first, classSize(class))[:size]
			}
		}
	}
	return make([]byte, size)
}

// put takes back what get returned.
func (s *spares) put(b []byte) {
	if cap(b) > maxSparedSize {
		s.putHuge(b)
		return
	}
	s.bytes.Add(int64(len(b)))
	// Two turns suffice: the first leaves no buffer fresh.
	for range 2 {
		s.sweep(maxSpareBytes)
	}
	row := &s.slots[sizeClass(cap(b))]
	for i := 0; i < len(row) && s.bytes.Load() <= maxSpareBytes; i++ {
		if row[i].first.Load() == nil && row[i].first.CompareAndSwap(nil, &b[0]) {
			row[i].fresh.Store(true)
			s.ageSoon()
			return
		}
	}
	s.bytes.Add(-int64(cap(b)))
}

// sweep drops buffers that have been idle since it last passed them, until only keep bytes are left.
func (s *spares) sweep(keep int64) {
	for class := 0; class < sparedSizes && s.bytes.Load() > keep; class++ {
		for i := sparesPerSize - 1; i >= 0 && s.bytes.Load() > keep; i-- {
			if slot := &s.slots[class][i]; slot.first.Load() != nil && !slot.fresh.Swap(false) && slot.take() != nil {
				s.bytes.Add(-int64(classSize(class)))
			}
		}
	}
}

func (s *spares) ageSoon() {
	if !s.aging.Load() && !s.aging.Swap(true) {
		time.AfterFunc(spareInterval, s.age)
	}
}

func (s *spares) age() {
	s.sweep(0)
	if s.aging.Store(false); s.bytes.Load() > 0 {
		s.ageSoon()
	}
}

func (s *spares) getHuge(size int) []byte {
	s.mu.Lock()
	for i, h := range s.huge {
		if h.size != size {
			continue
		}
		if first := h.first.Value(); first != nil {
			s.huge = slices.Delete(s.huge, i, i+1)
			s.mu.Unlock()
			return unsafe.Slice(first, size)
		}
	}
	s.mu.Unlock()
	return make([]byte, size)
}

func (s *spares) putHuge(b []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.huge = slices.DeleteFunc(s.huge, func(h hugeSpare) bool { return h.first.Value() == nil })
	s.huge = append(s.huge, hugeSpare{first: weak.Make(&b[0]), size: len(b)})
}
