package record

import (
	"encoding/binary"
	"math"
	"slices"
)

// NoHorizon is the delete horizon of a batch that has none.
const NoHorizon = -1

// DeleteHorizon is the time in milliseconds from which compaction may remove the
// batch's tombstones, or NoHorizon.
func (b Batch) DeleteHorizon() int64 {
	if b.attributes()&deleteHorizonBit == 0 {
		return NoHorizon
	}
	return max(b.BaseTimestamp(), NoHorizon)
}

// Placeholder returns a batch without records or a producer that covers the
// offsets from base up to next, which must number from 1 to 2^31.
func Placeholder(base, next int64, leaderEpoch int32) Batch {
	b := make(Batch, HeaderSize)
	b[MagicOffset] = Magic
	b.SetBaseOffset(base)
	b.SetLeaderEpoch(leaderEpoch)
	b.putInt32(lastOffsetDeltaAt, int32(next-base-1))
	b.putInt64(baseTimestampAt, NoTimestamp)
	b.putInt64(maxTimestampAt, NoTimestamp)
	b.setProducer(nil)
	b.seal()
	return b
}

// IsPlaceholder reports whether the batch says nothing but which offsets it covers.
func (b Batch) IsPlaceholder() bool { return b.Count() == 0 && b.ProducerID() < 0 }

// Emptied returns a copy of the batch without its records. Its offsets, leader
// epoch, producer and maximum timestamp stay.
func (b Batch) Emptied() Batch {
	empty := slices.Clone(b[:HeaderSize])
	empty.setAttributes(b.attributes() &^ (codecMask | deleteHorizonBit))
	empty.putInt64(baseTimestampAt, NoTimestamp)
	empty.putInt32(countAt, 0)
	empty.seal()
	return empty
}

// Settled returns a copy of a whole batch of data that is part of no transaction, and so needs no marker.
func (b Batch) Settled() Batch {
	plain := slices.Clone(b)
	plain.setAttributes(b.attributes() &^ transactionalBit)
	plain.seal()
	return plain
}

// Thin returns a copy of a whole batch with the records whose index is set in
// keep, and the given delete horizon, which may be NoHorizon. The records keep
// their offsets and times, and the batch its offsets, epoch, producer and codec.
func (b Batch) Thin(keep []bool, horizon int64, maxDecompressedBytes int) (Batch, error) {
	p, err := b.openWhole(maxDecompressedBytes)
	if err != nil {
		return nil, err
	}
	defer p.close()
	var records []byte
	var count int32
	base, latest := horizon, int64(NoTimestamp)
	s := newScanner(p.bytes, b.Count())
	for s.next() {
		if int(s.index) >= len(keep) || !keep[s.index] {
			continue
		}
		timestamp, rest := b.BaseTimestamp()+s.timestampDelta, s.body[s.offsetDeltaAt:]
		if count++; count == 1 && horizon == NoHorizon {
			base = timestamp
		}
		latest = max(latest, timestamp)
		records = append(binary.AppendVarint(records, int64(1+varintSize(timestamp-base)+len(rest))), s.body[0])
		records = append(binary.AppendVarint(records, timestamp-base), rest...)
	}
	if s.err != nil {
		return nil, s.err
	}
	if count == 0 {
		return b.Emptied(), nil
	}
	p.ensureSlot()
	thin, err := b.withPayload(records, b.Codec(), 0, math.MaxInt32)
	if err != nil {
		return nil, err
	}
	if thin.setAttributes(thin.attributes() &^ deleteHorizonBit); horizon != NoHorizon {
		thin.setAttributes(thin.attributes() | deleteHorizonBit)
	}
	if !b.LogAppendTime() {
		thin.putInt64(maxTimestampAt, latest)
	}
	thin.putInt64(baseTimestampAt, base)
	thin.putInt32(countAt, count)
	thin.seal()
	return thin, nil
}
