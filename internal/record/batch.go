package record

import (
	"encoding/binary"
	"math"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/kafkaerr"
)

const (
	// HeaderSize is the number of bytes in a batch before its records.
	HeaderSize = 61
	// MagicOffset is where every message format keeps its version byte.
	MagicOffset = 16
	// Magic is the version byte of the one format supported.
	Magic = 2
	// NoTimestamp is the timestamp of a record that has none.
	NoTimestamp = -1
)

// Positions of the header's fields, which are big-endian.
const (
	baseOffsetAt      = 0
	lengthAt          = 8
	leaderEpochAt     = 12
	crcAt             = 17
	attributesAt      = 21
	lastOffsetDeltaAt = 23
	baseTimestampAt   = 27
	maxTimestampAt    = 35
	producerIDAt      = 43
	producerEpochAt   = 51
	baseSequenceAt    = 53
	countAt           = 57

	// prefixSize covers the base offset and the length, which the length omits.
	prefixSize = 12
)

// Bits of the attributes field.
const (
	codecMask        = 0x07
	appendTimeBit    = 0x08
	transactionalBit = 0x10
	controlBit       = 0x20
	deleteHorizonBit = 0x40
)

// These are made once because a search past damage tries every byte position.
var (
	errShortHeader = kafkaerr.New(kerr.CorruptMessage, "fewer than the %d bytes of a batch header", HeaderSize)
	errMagic       = kafkaerr.New(kerr.CorruptMessage, "the batch's magic byte is not %d", Magic)
	errLength      = kafkaerr.New(kerr.CorruptMessage, "the batch's length field is out of range")
	errOffsets     = kafkaerr.New(kerr.CorruptMessage, "the batch's offsets are out of range")
	errCodec       = kafkaerr.New(kerr.CorruptMessage, "the batch names an unknown compression codec")
)

// Batch is a view of one magic-2 batch. The header's accessors need only the
// first HeaderSize bytes.
type Batch []byte

// ParseHeader checks that b starts with a plausible batch header, and returns
// that header alone. b may hold less or more than the batch. It never allocates.
func ParseHeader(b []byte) (Batch, error) {
	if len(b) < HeaderSize {
		return nil, errShortHeader
	}
	h := Batch(b[:HeaderSize])
	if h[MagicOffset] != Magic {
		return nil, errMagic
	}
	if length := h.int32At(lengthAt); length < HeaderSize-prefixSize || length > math.MaxInt32-prefixSize {
		return nil, errLength
	}
	if base, delta := h.BaseOffset(), int64(h.lastOffsetDelta()); base < 0 || delta < 0 || base >= math.MaxInt64-delta {
		return nil, errOffsets
	}
	if !h.Codec().known() {
		return nil, errCodec
	}
	return h, nil
}

// BaseOffset is the offset that the records' deltas count from.
func (b Batch) BaseOffset() int64 { return b.int64At(baseOffsetAt) }

// LastOffset is the last offset the batch covers, even if compaction has removed
// that record.
func (b Batch) LastOffset() int64 { return b.BaseOffset() + int64(b.lastOffsetDelta()) }

// NextOffset is the first offset after the batch.
func (b Batch) NextOffset() int64 { return b.LastOffset() + 1 }

// Size is the number of bytes in the whole batch, according to its header.
func (b Batch) Size() int { return prefixSize + int(b.int32At(lengthAt)) }

// LeaderEpoch is the epoch of the leader that appended the batch.
func (b Batch) LeaderEpoch() int32 { return b.int32At(leaderEpochAt) }

// CRC is the stored CRC-32C, which covers everything from the attributes on.
func (b Batch) CRC() uint32 { return binary.BigEndian.Uint32(b[crcAt:]) }

// Codec is the compression of the records.
func (b Batch) Codec() Codec { return Codec(b.attributes() & codecMask) }

// LogAppendTime reports whether MaxTimestamp stands for every record's own time.
func (b Batch) LogAppendTime() bool { return b.attributes()&appendTimeBit != 0 }

// Transactional reports whether the batch belongs to a transaction.
func (b Batch) Transactional() bool { return b.attributes()&transactionalBit != 0 }

// Control reports whether the batch holds markers and no client data.
func (b Batch) Control() bool { return b.attributes()&controlBit != 0 }

// BaseTimestamp is the time in milliseconds that the records' deltas count from.
func (b Batch) BaseTimestamp() int64 { return b.int64At(baseTimestampAt) }

// MaxTimestamp is the latest record's time in milliseconds, or NoTimestamp.
func (b Batch) MaxTimestamp() int64 { return b.int64At(maxTimestampAt) }

// ProducerID is negative unless the producer is idempotent.
func (b Batch) ProducerID() int64 { return b.int64At(producerIDAt) }

// ProducerEpoch is the epoch that goes with ProducerID.
func (b Batch) ProducerEpoch() int16 { return int16(binary.BigEndian.Uint16(b[producerEpochAt:])) }

// BaseSequence is the sequence number at BaseOffset, or -1.
func (b Batch) BaseSequence() int32 { return b.int32At(baseSequenceAt) }

// LastSequence is the sequence number at LastOffset, or -1. Sequences wrap from
// math.MaxInt32 to 0.
func (b Batch) LastSequence() int32 {
	base := b.BaseSequence()
	if base < 0 {
		return -1
	}
	return (base + b.lastOffsetDelta()) & math.MaxInt32
}

// Count is the number of records. After compaction it may be less than the
// number of offsets, or zero.
func (b Batch) Count() int32 { return b.int32At(countAt) }

// SetBaseOffset moves the batch to offset. The CRC does not cover this field.
func (b Batch) SetBaseOffset(offset int64) { b.putInt64(baseOffsetAt, offset) }

// SetLeaderEpoch stamps the leader's epoch. The CRC does not cover this field.
func (b Batch) SetLeaderEpoch(epoch int32) { b.putInt32(leaderEpochAt, epoch) }

// SetAppendTime gives every record the broker's time and recomputes the CRC. It
// needs the whole batch.
func (b Batch) SetAppendTime(ms int64) {
	b.setAttributes(b.attributes() | appendTimeBit)
	b.putInt64(maxTimestampAt, ms)
	b.seal()
}

func (b Batch) lastOffsetDelta() int32 { return b.int32At(lastOffsetDeltaAt) }
func (b Batch) attributes() uint16     { return binary.BigEndian.Uint16(b[attributesAt:]) }
func (b Batch) setAttributes(a uint16) { binary.BigEndian.PutUint16(b[attributesAt:], a) }

func (b Batch) int32At(at int) int32     { return int32(binary.BigEndian.Uint32(b[at:])) }
func (b Batch) int64At(at int) int64     { return int64(binary.BigEndian.Uint64(b[at:])) }
func (b Batch) putInt32(at int, v int32) { binary.BigEndian.PutUint32(b[at:], uint32(v)) }
func (b Batch) putInt64(at int, v int64) { binary.BigEndian.PutUint64(b[at:], uint64(v)) }
