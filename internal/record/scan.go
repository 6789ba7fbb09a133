package record

import (
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/kafkaerr"
)

const (
	// The payload bits in the longest encodings of a 32-bit and a 64-bit integer.
	varintBits  = 5 * 7
	varlongBits = 10 * 7

	// maxHeaders bounds one record's headers. An empty one takes 2 bytes in a
	// payload and 40 as a Header, so the limit on payloads is not enough.
	maxHeaders = 1 << 20
)

// A scanner steps through the records of a payload and checks their structure.
// Only next refuses a record; skipPlain is a short cut past faultless ones.
type scanner struct {
	rest  []byte
	count int32
	// index is that of the current record, which the fields below describe.
	index int32
	err   error

	body           []byte // Everything after the record's length.
	timestampDelta int64
	offsetDelta    int32
	// Positions in body. Holding these is cheaper than holding slices.
	offsetDeltaAt, keyAt int
	hasKey               bool
}

func newScanner(payload []byte, count int32) scanner {
	return scanner{rest: payload, count: count, index: -1}
}

// next moves to the next record. After it returns false, err says whether the
// payload held exactly the declared records.
func (s *scanner) next() bool {
	if s.index++; s.index >= s.count || len(s.rest) == 0 {
		s.finish()
		return false
	}
	length, at := varint(s.rest, 0, varintBits)
	if at < 0 || length < 1 || length > int64(len(s.rest)-at) {
		return s.fail("its length does not fit the batch")
	}
	body := s.rest[at : at+int(length)]
	s.body, s.rest = body, s.rest[at+int(length):]

	// The first byte is the record's attributes, which have no meaning yet.
	s.timestampDelta, at = varint(body, 1, varlongBits)
	if at == 1+varlongBits/7 && body[at-1] > 1 {
		return s.fail("its timestamp delta has more than 64 bits")
	}
	s.offsetDeltaAt = at
	delta, at := varint(body, at, varintBits)
	if at < 0 || delta != int64(int32(delta)) {
		return s.fail("its timestamp delta or offset delta is malformed")
	}
	s.offsetDelta, s.keyAt = int32(delta), at

	size, at := varint(body, at, varintBits)
	s.hasKey = size >= 0
	size, at = varint(body, skip(body, at, size), varintBits)
	headers, at := varint(body, skip(body, at, size), varintBits)
	if at < 0 {
		return s.fail("its key and value do not fit its length")
	}
	if headers < 0 || headers > maxHeaders {
		return s.fail("its header count is out of range")
	}
	for range headers {
		if size, at = varint(body, at, varintBits); size < 0 {
			return s.fail("a header has a null key")
		}
		size, at = varint(body, skip(body, at, size), varintBits)
		if at = skip(body, at, size); at < 0 {
			return s.fail("its headers do not fit its length")
		}
	}
	if at != len(body) {
		return s.fail("bytes follow its last header")
	}
	return true
}

func (s *scanner) finish() {
	if s.index != s.count {
		s.err = kafkaerr.New(kerr.InvalidRecord, "the batch declares %d records but holds %d", s.count, s.index)
	} else if len(s.rest) > 0 {
		s.err = kafkaerr.New(kerr.InvalidRecord, "%d bytes follow the %d records that the batch declares", len(s.rest), s.count)
	}
}

func (s *scanner) fail(reason string) bool {
	s.err = kafkaerr.New(kerr.InvalidRecord, "record %d of the batch is invalid: %s", s.index, reason)
	return false
}

// varint reads a zigzag integer at b[at] and returns the position after it. That
// position is -1 on failure, and varint and skip both fail when given -1, so a
// run of calls needs one check. Unlike binary.Varint, it is inlined.
func varint(b []byte, at int, maxBits uint) (value int64, next int) {
	var u uint64
	for shift := uint(0); uint(at) < uint(len(b)) && shift < maxBits; shift += 7 {
		c := b[at]
		at++
		u |= uint64(c&0x7f) << (shift & 63)
		if c < 0x80 {
			return int64(u>>1) ^ -int64(u&1), at
		}
	}
	return 0, -1
}

// skip passes over size bytes at b[at], where a size of -1 stands for null.
func skip(b []byte, at int, size int64) int {
	if at < 0 || size < -1 || size > int64(len(b)-at) {
		return -1
	}
	return at + int(max(size, 0))
}
