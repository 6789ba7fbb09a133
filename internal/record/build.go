package record

import (
	"encoding/binary"
	"errors"
	"math"
	"math/bits"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/kafkaerr"
)

// BuildOptions shape a new batch. The zero value gives a plain one.
type BuildOptions struct {
	Codec    Codec
	Producer *Producer
}

// Producer is the identity that an idempotent producer puts on a batch.
type Producer struct {
	ID            int64
	Epoch         int16
	BaseSequence  int32
	Transactional bool
}

// Build encodes one or more records as a batch at offset 0 with no leader epoch.
// It numbers the records densely and ignores their Offset.
func Build(records []Record, opts BuildOptions) (Batch, error) {
	if len(records) == 0 {
		return nil, kafkaerr.New(kerr.InvalidRecord, "a batch needs at least one record")
	}
	if !opts.Codec.known() {
		return nil, kafkaerr.New(kerr.UnsupportedCompressionType, "cannot compress with %s", opts.Codec)
	}
	baseTimestamp, maxTimestamp, size := records[0].Timestamp, int64(NoTimestamp), HeaderSize
	for i := range records {
		r := &records[i]
		if len(r.Headers) > maxHeaders {
			return nil, kafkaerr.New(kerr.InvalidRecord, "record %d has more than %d headers", i, maxHeaders)
		}
		maxTimestamp = max(maxTimestamp, r.Timestamp)
		size += prefixedSize(r.bodySize(i, baseTimestamp))
	}
	if size > math.MaxInt32 {
		return nil, kafkaerr.New(kerr.MessageTooLarge, "%d bytes of records do not fit one batch", size)
	}

	b := make(Batch, HeaderSize, size)
	b[MagicOffset] = Magic
	b.SetLeaderEpoch(-1)
	b.putInt32(lastOffsetDeltaAt, int32(len(records)-1))
	b.putInt32(countAt, int32(len(records)))
	b.putInt64(baseTimestampAt, baseTimestamp)
	b.putInt64(maxTimestampAt, maxTimestamp)
	b.setProducer(opts.Producer)
	for i := range records {
		b = records[i].appendTo(b, i, baseTimestamp)
	}
	if opts.Codec != None {
		ordinaryLane.enter()
		defer ordinaryLane.leave()
		var err error
		if b, err = b.withPayload(b[HeaderSize:], opts.Codec, 0, math.MaxInt32); err != nil {
			return nil, err
		}
	}
	b.seal()
	return b, nil
}

func (b Batch) setProducer(p *Producer) {
	if p == nil {
		p = &Producer{ID: -1, Epoch: -1, BaseSequence: -1}
	}
	b.putInt64(producerIDAt, p.ID)
	binary.BigEndian.PutUint16(b[producerEpochAt:], uint16(p.Epoch))
	b.putInt32(baseSequenceAt, p.BaseSequence)
	if p.Transactional {
		b.setAttributes(b.attributes() | transactionalBit)
	}
}

// withPayload returns a new, unsealed batch of b's header and the given records.
// The caller holds a slot unless codec is None.
func (b Batch) withPayload(records []byte, codec Codec, level, maxBatchBytes int) (Batch, error) {
	out := boundedBuffer{bytes: slices.Clone(b[:HeaderSize]), limit: min(maxBatchBytes, math.MaxInt32)}
	var err error
	if codec == None {
		_, err = out.Write(records)
	} else {
		err = formats[codec].encode(&out, records, level)
	}
	// A pooled encoder still points at out, and must not keep the batch alive.
	rebuilt := Batch(out.bytes)
	out.bytes = nil
	if errors.Is(err, errOverflow) {
		return nil, kafkaerr.New(kerr.MessageTooLarge,
			"rewritten with compression %s, the batch is over the limit of %d bytes (max.message.bytes)", codec, out.limit)
	}
	if err != nil {
		return nil, kafkaerr.New(kerr.UnknownServerError, "compress with %s: %w", codec, err)
	}
	rebuilt.setAttributes(b.attributes()&^codecMask | uint16(codec))
	return rebuilt, nil
}

func (r *Record) bodySize(index int, baseTimestamp int64) int {
	size := 1 + varintSize(r.Timestamp-baseTimestamp) + varintSize(int64(index)) +
		prefixedSize(len(r.Key)) + prefixedSize(len(r.Value)) + varintSize(int64(len(r.Headers)))
	for _, h := range r.Headers {
		size += prefixedSize(len(h.Key)) + prefixedSize(len(h.Value))
	}
	return size
}

func (r *Record) appendTo(dst []byte, index int, baseTimestamp int64) []byte {
	dst = binary.AppendVarint(dst, int64(r.bodySize(index, baseTimestamp)))
	dst = append(dst, 0) // Attributes.
	dst = binary.AppendVarint(dst, r.Timestamp-baseTimestamp)
	dst = binary.AppendVarint(dst, int64(index))
	dst = appendNullable(appendNullable(dst, r.Key), r.Value)
	dst = binary.AppendVarint(dst, int64(len(r.Headers)))
	for _, h := range r.Headers {
		dst = append(binary.AppendVarint(dst, int64(len(h.Key))), h.Key...)
		dst = appendNullable(dst, h.Value)
	}
	return dst
}

func appendNullable(dst, field []byte) []byte {
	if field == nil {
		return binary.AppendVarint(dst, -1)
	}
	return append(binary.AppendVarint(dst, int64(len(field))), field...)
}

// prefixedSize is the size of n bytes with their length. Null takes one byte, as
// empty does.
func prefixedSize(n int) int { return varintSize(int64(n)) + n }

func varintSize(v int64) int { return (bits.Len64(uint64(v<<1^v>>63)|1) + 6) / 7 }
