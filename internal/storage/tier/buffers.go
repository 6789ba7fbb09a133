package tier

import (
	"math/bits"
	"sync"
)

// buffers has pools for four sizes in each doubling, since clearing fresh memory for each chunk costs as much as reading it.
var buffers [8 * bits.UintSize]sync.Pool

// bufferFor returns the pool for a size, and the memory that its buffers take.
func bufferFor(size int64) (*sync.Pool, int64) {
	shift := max(bits.Len64(uint64(max(size, 1)-1))-3, 6)
	steps := (max(size, 1)-1)>>shift + 1
	return &buffers[8*int64(shift)+steps-1], steps << shift
}

func takeBuffer(size int64) *[]byte {
	pool, capacity := bufferFor(size)
	buffer, pooled := pool.Get().(*[]byte)
	if !pooled {
		buffer = new(make([]byte, capacity))
	}
	*buffer = (*buffer)[:size]
	return buffer
}

func returnBuffer(buffer *[]byte) {
	if buffer != nil {
		pool, _ := bufferFor(int64(cap(*buffer)))
		pool.Put(buffer)
	}
}
