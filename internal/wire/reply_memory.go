package wire

import (
	"sync"
	"unsafe"
)

// A long poll has its Reply while it waits. So a pooled Reply keeps only this
// much memory, and borrows more for just as long as it has bytes to send.
const (
	maxKeptBytes = 4 << 10
	maxKeptSpans = 32
)

// maxUncountedBytes is the most memory of a reply being sent that counts against no limit.
const maxUncountedBytes = 2 * freeBytes

var copyBuffers = sync.Pool{New: func() any { return new([maxCopiedBytes]byte) }}

// loan is what a reply has borrowed, and the buffer of its own that it has set aside.
type loan struct {
	own   []byte
	small *[freeBytes]byte
	large *[maxCopiedBytes]byte
	// countedBytes is the reply's part of its server's replyBytes, until it is closed.
	countedBytes int64
}

// extend lengthens Bytes by n bytes of no particular value, to maxCopiedBytes at most.
func (r *Reply) extend(n int) {
	size := len(r.Bytes) + n
	switch {
	case size <= cap(r.Bytes):
	case size <= maxKeptBytes:
		r.Bytes = append(make([]byte, 0, min(2*size, maxKeptBytes)), r.Bytes...)
	case size <= freeBytes:
		r.loan.small, _ = smallBuffers.Get().(*[freeBytes]byte)
		r.moveTo(r.loan.small[:0])
	default:
		r.loan.large, _ = copyBuffers.Get().(*[maxCopiedBytes]byte)
		r.moveTo(r.loan.large[:0])
		// Thousands of replies may be reading from disk at once, so this cannot wait until they are sent.
		r.count(r.server, maxCopiedBytes)
	}
	r.Bytes = r.Bytes[:size]
}

func (r *Reply) moveTo(buffer []byte) {
	if r.loan.own == nil {
		r.loan.own = r.Bytes
	}
	r.Bytes = append(buffer, r.Bytes...)
}

// count raises the reply's part of the server's replyBytes to bytes.
func (r *Reply) count(s *Server, bytes int64) {
	if s != nil && bytes > r.loan.countedBytes {
		s.replyBytes.Add(bytes - r.loan.countedBytes)
		r.server, r.loan.countedBytes = s, bytes
	}
}

// memoryBytes is what the reply holds while it is being sent.
func (r *Reply) memoryBytes() int64 {
	return int64(cap(r.Bytes) + cap(r.spans)*int(unsafe.Sizeof(placedSpan{})))
}

func (r *Reply) recycle() {
	if r.loan.countedBytes > 0 {
		r.server.replyBytes.Add(-r.loan.countedBytes)
	}
	if r.loan.small != nil {
		smallBuffers.Put(r.loan.small)
	}
	if r.loan.large != nil {
		copyBuffers.Put(r.loan.large)
	}
	if r.loan.own != nil {
		r.Bytes = r.loan.own
	}
	*r = Reply{Bytes: emptied(r.Bytes, maxKeptBytes), spans: emptied(r.spans, maxKeptSpans)}
	replies.Put(r)
}

func emptied[T any](s []T, maxKept int) []T {
	if cap(s) > maxKept {
		return nil
	}
	return s[:0]
}

// shortOfReplyMemory reports whether replies should do without memory that only
// makes them faster. That starts well before slow readers are cut off.
func (s *Server) shortOfReplyMemory() bool {
	return s != nil && s.replyBytes.Load() > s.budget.limit/2
}

// queueLimit is how much memory one connection's waiting replies may hold before it stops reading.
func (s *Server) queueLimit() int64 {
	if s.shortOfReplyMemory() {
		return freeBytes
	}
	return maxQueuedBytes
}
