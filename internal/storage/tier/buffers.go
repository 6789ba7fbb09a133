package tier

import (
	"math/bits"
	"sync"
)

const minBufferBytes = 512

// buffers has a pool for each power of two, since clearing fresh memory for each chunk costs as much as reading it.
var buffers [bits.UintSize]sync.Pool

func bufferClass(size int64) int { return bits.Len64(uint64(max(size, minBufferBytes) - 1)) }

// bufferBytes is the memory that a buffer of a size takes.
func bufferBytes(size int64) int64 { return 1 << bufferClass(size) }

func takeBuffer(size int64) *[]byte {
	buffer, pooled := buffers[bufferClass(size)].Get().(*[]byte)
	if !pooled {
		buffer = new(make([]byte, bufferBytes(size)))
	}
	*buffer = (*buffer)[:size]
	return buffer
}

func returnBuffer(buffer *[]byte) {
	if buffer != nil {
		buffers[bufferClass(int64(cap(*buffer)))].Put(buffer)
	}
}
