package wire

import (
	"context"
	"encoding/binary"
	"sync"

	"github.com/klamm-io/klamm/internal/disk"
)

const (
	// A span below copyBelowBytes costs less to copy than a system call of its own would.
	copyBelowBytes = 32 << 10
	// maxCopiedBytes bounds what copying can add to the memory of one reply.
	maxCopiedBytes = 512 << 10
	// tailBytes of that are left for the fields that follow the last copy, which would else outgrow the buffer.
	tailBytes = 64 << 10
)

// Reply is a response being built.
type Reply struct {
	// Bytes holds the frame so far. A handler appends what follows the correlation id.
	Bytes []byte
	// Silent is set by a handler whose request gets no response.
	Silent bool
	// Deferred, if a handler of an overlapping request sets it, completes the
	// reply on another goroutine, and may block.
	Deferred func(context.Context, *Reply) error
	// DeferredBytes is roughly the memory that Deferred keeps alive.
	DeferredBytes int64

	spans []placedSpan
	loan  loan
	// server is nil for a reply that belongs to no connection.
	server *Server
}

// placedSpan goes out after the first at bytes of the reply.
type placedSpan struct {
	at   int
	span disk.Span
}

var replies = sync.Pool{New: func() any { return new(Reply) }}

func newReply(correlationID uint32) *Reply {
	r, _ := replies.Get().(*Reply)
	r.Bytes = binary.BigEndian.AppendUint32(append(r.Bytes, 0, 0, 0, 0), correlationID)
	return r
}

// AppendSpan adds the bytes of a file, and takes over closing the span.
func (r *Reply) AppendSpan(span disk.Span) error {
	at, n := len(r.Bytes), span.Len()
	if n > 0 && (n >= copyBelowBytes || at+n > maxCopiedBytes-tailBytes || at+n > maxKeptBytes && r.server.shortOfReplyMemory()) {
		r.spans = append(r.spans, placedSpan{at: at, span: span})
		return nil
	}
	defer span.Close()
	if n > 0 {
		r.extend(n)
	}
	return span.Fill(r.Bytes[at:])
}

func (r *Reply) heldBytes() int64 { return int64(len(r.Bytes)) + r.DeferredBytes }

// seal fills in the frame's size and returns its length in full.
func (r *Reply) seal() int {
	size := len(r.Bytes)
	for i := range r.spans {
		size += r.spans[i].span.Len()
	}
	binary.BigEndian.PutUint32(r.Bytes, uint32(size-sizeBytes))
	return size
}

// Close releases the reply's spans and memory.
func (r *Reply) Close() {
	for i := range r.spans {
		r.spans[i].span.Close()
	}
	r.recycle()
}
