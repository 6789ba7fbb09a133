package record

import (
	"encoding/binary"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/kafkaerr"
)

// Rules are a topic's demands on the batches that clients send.
type Rules struct {
	// MaxBatchBytes bounds a batch both as sent and as stored.
	MaxBatchBytes int
	// MaxDecompressedBytes bounds the records of a compressed batch. Zero means
	// DefaultMaxDecompressedBytes.
	MaxDecompressedBytes int
	// RequireKeys is set on a compacted topic.
	RequireKeys bool
	// LogAppendTime says that the caller will call SetAppendTime, so the records'
	// own times are not held to the bounds.
	LogAppendTime bool
	// How far a record's time may lie from now; math.MaxInt64 is no limit.
	TimestampBeforeMaxMs, TimestampAfterMaxMs int64
	// Recompress stores every batch in Codec; one that arrives in it is kept as it
	// is. Level is Kafka's compression.*.level for Codec, or 0 for its default.
	Recompress bool
	Codec      Codec
	Level      int
}

// Validate makes every check on a client's batch that needs no producer state,
// in Kafka's order. It returns b with its header corrected in place, or a new
// batch if the records had to be recompressed or renumbered. A refused batch is
// left unchanged. An error about particular records wraps a [*RecordsError].
func Validate(b Batch, rules *Rules, nowMs int64) (Batch, error) {
	if err := checkHeader(b, rules); err != nil {
		return nil, err
	}
	p, err := b.open(rules.MaxDecompressedBytes)
	if err != nil {
		return nil, err
	}
	defer p.close()
	found, err := checkRecords(b, p.bytes, rules, nowMs)
	if err != nil {
		return nil, err
	}

	codec, level := b.Codec(), 0
	if rules.Recompress {
		codec, level = rules.Codec, rules.Level
	}
	rewrite := found.misnumbered || codec != b.Codec()
	if rewrite {
		p.ensureSlot()
		records := p.bytes
		if found.misnumbered {
			records = renumber(records, b.Count())
		}
		if b, err = b.withPayload(records, codec, level, rules.MaxBatchBytes); err != nil {
			return nil, err
		}
	}
	// The other bits are the broker's to set. With the delete-horizon bit, say, a
	// client could have its tombstones cleaned before any consumer saw them.
	attributes := b.attributes() & (codecMask | transactionalBit)
	if rewrite || attributes != b.attributes() || found.maxTimestamp != b.MaxTimestamp() {
		b.setAttributes(attributes)
		b.putInt64(maxTimestampAt, found.maxTimestamp)
		b.seal()
	}
	return b, nil
}

func checkHeader(b Batch, rules *Rules) error {
	switch {
	case len(b) < HeaderSize:
		return errShortHeader
	case b[MagicOffset] != Magic:
		return errMagic
	case b.BaseOffset() != 0:
		return kafkaerr.New(kerr.InvalidRecord, "a client's batch must have the base offset 0, not %d", b.BaseOffset())
	case len(b) > rules.MaxBatchBytes:
		return kafkaerr.New(kerr.MessageTooLarge, "the batch has %d bytes, over the limit of %d (max.message.bytes)", len(b), rules.MaxBatchBytes)
	}
	if err := b.Verify(); err != nil {
		return err
	}
	switch {
	case !b.Codec().known():
		return kafkaerr.New(kerr.InvalidRecord, "the batch names the unknown compression codec %d", b.Codec())
	case b.Count() < 1:
		return kafkaerr.New(kerr.InvalidRecord, "the batch declares %d records and needs at least one", b.Count())
	case b.lastOffsetDelta() != b.Count()-1:
		return kafkaerr.New(kerr.InvalidRecord, "the batch declares %d records but its last offset delta is %d", b.Count(), b.lastOffsetDelta())
	case b.Control():
		return kafkaerr.New(kerr.InvalidRecord, "only brokers write control batches")
	case b.ProducerID() >= 0 && b.BaseSequence() < 0:
		return kafkaerr.New(kerr.InvalidRecord, "the batch of producer %d has the negative sequence %d", b.ProducerID(), b.BaseSequence())
	}
	return nil
}

// findings is what a walk over acceptable records learns.
type findings struct {
	maxTimestamp int64
	// misnumbered says that the offset deltas are not 0, 1, 2 and so on. Kafka
	// accepts that and renumbers compressed batches only. We renumber all, since a
	// consumer would otherwise see offsets repeat or jump.
	misnumbered bool
}

func checkRecords(b Batch, records []byte, rules *Rules, nowMs int64) (findings, error) {
	var (
		found  = findings{maxTimestamp: NoTimestamp}
		faults faultList
		base   = b.BaseTimestamp()
		bounds = newTimeBounds(rules, nowMs)
		// A CreateTime topic forgives the flag if it comes with a time, and Validate
		// then clears it.
		falseClaim = b.LogAppendTime() && (rules.LogAppendTime || b.MaxTimestamp() == NoTimestamp)
	)
	s := newScanner(records, b.Count())
	if !falseClaim {
		found.maxTimestamp = s.skipPlain(base, bounds, rules.RequireKeys)
	}
	for s.next() {
		timestamp := base + s.timestampDelta
		found.maxTimestamp = max(found.maxTimestamp, timestamp)
		if s.offsetDelta != s.index {
			found.misnumbered = true
		}
		switch {
		case rules.RequireKeys && !s.hasKey:
			faults.missingKey(s.index)
		case falseClaim:
			faults.claimsAppendTime(s.index)
		case !bounds.allow(timestamp):
			faults.outOfBounds(s.index, timestamp, bounds)
		}
	}
	if s.err != nil {
		return findings{}, s.err
	}
	return found, faults.err()
}

// renumber copies well-formed records, giving them the offset deltas 0 to count-1.
func renumber(records []byte, count int32) []byte {
	// A delta grows from one byte at the least, and its record's length by one at most.
	out := make([]byte, 0, len(records)+int(count)*varintSize(int64(count)))
	for s := newScanner(records, count); s.next(); {
		before, after := s.body[:s.offsetDeltaAt], s.body[s.keyAt:]
		out = binary.AppendVarint(out, int64(len(before)+varintSize(int64(s.index))+len(after)))
		out = append(out, before...)
		out = binary.AppendVarint(out, int64(s.index))
		out = append(out, after...)
	}
	return out
}
