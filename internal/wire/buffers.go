package wire

import (
	"math/bits"
	"sync"
)

// Buffers come in four sizes to each doubling, so one wastes at most a fifth of
// itself. Even the largest are pooled: fresh memory costs a page fault for
// every 4 KiB, which is more than receiving into it does.
const (
	stepBits     = 2
	maxFrameBits = 32
)

var buffers [(maxFrameBits + 1) << stepBits]sync.Pool

// bufferClass returns the pool for frames of n bytes, which is over ownBytes, and the size of its buffers.
func bufferClass(n int) (class, size int) {
	shift := bits.Len(uint(n-1)) - 1 - stepBits
	steps := (n-1)>>shift + 1
	return shift<<stepBits + steps, steps << shift
}

// bufferSize rounds a frame's size up to that of the buffer that will hold it.
func bufferSize(n int) int {
	_, size := bufferClass(n)
	return size
}

func getBuffer(n int) *[]byte {
	class, size := bufferClass(n)
	if b, ok := buffers[class].Get().(*[]byte); ok {
		return b
	}
	return new(make([]byte, size))
}

func putBuffer(b *[]byte) {
	class, _ := bufferClass(len(*b))
	buffers[class].Put(b)
}
