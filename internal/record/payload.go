package record

import (
	"errors"
	"math"
	"runtime"
	"sync"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/kafkaerr"
)

// DefaultMaxDecompressedBytes applies wherever such a limit is zero or less.
const DefaultMaxDecompressedBytes = 256 << 20

const (
	ordinaryBytes = 2 << 20
	// decodeSlack is the spare capacity after a decoder's buffer: one zstd block,
	// and the few bytes by which its wide copies overshoot.
	decodeSlack = 128<<10 + 64
)

// A lane bounds how many payloads of up to maxBytes are in memory at once.
//
// The lanes are made at start-up, so their channels work in and out of synctest
// bubbles. A bubble does not count a wait on one as idle, which is harmless
// because a slot's holder only computes.
type lane struct {
	maxBytes int
	slots    chan struct{}
}

func newLane(maxBytes, slots int) *lane { return &lane{maxBytes, make(chan struct{}, slots)} }

func (l *lane) enter() { l.slots <- struct{}{} }
func (l *lane) leave() { <-l.slots }

// A payload moves to the next lane when it proves too large for the last, so
// bombs end up queueing for the final slot, holding nothing, while other batches
// pass. Only the ordinary lane's buffers are pooled.
var (
	ordinaryLane = newLane(ordinaryBytes, 2*runtime.GOMAXPROCS(0))
	largeLanes   = [...]*lane{newLane(32<<20, min(runtime.GOMAXPROCS(0), 4)), newLane(math.MaxInt32, 1)}

	ordinaryBuffers = sync.Pool{New: func() any { return new(ordinaryBuffer) }}
)

type ordinaryBuffer [ordinaryBytes + decodeSlack]byte

// A payload is a batch's records, uncompressed, with what was taken to hold them.
type payload struct {
	bytes  []byte
	lane   *lane
	pooled *ordinaryBuffer
}

// open returns the records of a whole batch. The caller must close the payload.
func (b Batch) open(limit int) (payload, error) {
	codec, src := b.Codec(), b[HeaderSize:]
	if codec == None {
		return payload{bytes: src}, nil
	}
	if !codec.known() {
		return payload{}, errCodec
	}
	if limit <= 0 {
		limit = DefaultMaxDecompressedBytes
	}
	p, err := decompress(formats[codec], src, limit)
	switch {
	case err == nil:
		return p, nil
	case errors.Is(err, errOverflow):
		return payload{}, kafkaerr.New(kerr.MessageTooLarge,
			"the %s batch expands to more than %d bytes (klamm.decompressed.max.bytes)", codec, limit)
	case errors.Is(err, errZstdWindow):
		return payload{}, kafkaerr.New(kerr.MessageTooLarge,
			"the zstd batch asks for a window over the %d bytes that consumers accept; raising klamm.decompressed.max.bytes does not lift this",
			zstdMaxWindowBytes)
	default:
		return payload{}, kafkaerr.New(kerr.InvalidRecord, "the batch is not valid %s: %w", codec, err)
	}
}

func decompress(f format, src []byte, limit int) (payload, error) {
	p, err := decompressOrdinary(f, src, min(limit, ordinaryBytes))
	for _, l := range largeLanes {
		if !errors.Is(err, errOverflow) || limit <= ordinaryBytes {
			break
		}
		p, err = decompressLarge(l, f, src, min(limit, l.maxBytes))
	}
	return p, err
}

func decompressOrdinary(f format, src []byte, limit int) (payload, error) {
	ordinaryLane.enter()
	buffer, _ := ordinaryBuffers.Get().(*ordinaryBuffer)
	p := payload{lane: ordinaryLane, pooled: buffer}
	n, err := f.decode(buffer[:limit], src)
	if err != nil {
		p.close()
		return payload{}, err
	}
	p.bytes = buffer[:n]
	return p, nil
}

// decompressLarge measures before it allocates, so that a payload over the limit
// is never held at all.
func decompressLarge(l *lane, f format, src []byte, limit int) (payload, error) {
	l.enter()
	size, err := f.measure(src, limit, l.maxBytes)
	if err != nil {
		l.leave()
		return payload{}, err
	}
	buffer := make([]byte, size, size+decodeSlack)
	if size, err = f.decode(buffer, src); err != nil {
		l.leave()
		return payload{}, err
	}
	return payload{bytes: buffer[:size], lane: l}, nil
}

// ensureSlot lets a payload that needed no decoder run an encoder.
func (p *payload) ensureSlot() {
	if p.lane == nil {
		ordinaryLane.enter()
		p.lane = ordinaryLane
	}
}

// releaseSlot keeps the bytes but lets the next payload in.
func (p *payload) releaseSlot() {
	if p.lane != nil {
		p.lane.leave()
		p.lane = nil
	}
}

func (p *payload) close() {
	if p.pooled != nil {
		ordinaryBuffers.Put(p.pooled)
	}
	p.releaseSlot()
	*p = payload{}
}
