package record

import (
	"cmp"
	"slices"
	"unsafe"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/kafkaerr"
)

// Opened is a batch's records, decompressed and indexed, in memory of its own. It never changes.
type Opened struct {
	header  Batch
	records []byte
	places  []place
}

// place is a record's offset delta, and where it and its key start in the payload.
type place struct{ delta, at, keyAt int32 }

// Open copies the records of a whole batch. It does not check the CRC.
func (b Batch) Open(maxDecompressedBytes int) (*Opened, error) {
	p, err := b.openWhole(maxDecompressedBytes)
	if err != nil {
		return nil, err
	}
	defer p.close()
	const leastRecordBytes = 7
	places := make([]place, 0, min(max(int(b.Count()), 0), len(p.bytes)/leastRecordBytes))
	s := newScanner(p.bytes, b.Count())
	for at, last := 0, int32(-1); s.next(); last = s.offsetDelta {
		if s.offsetDelta <= last || s.offsetDelta > b.lastOffsetDelta() {
			return nil, kafkaerr.New(kerr.InvalidRecord, "record %d of the batch has an offset out of order", s.index)
		}
		end := len(p.bytes) - len(s.rest)
		places = append(places, place{delta: s.offsetDelta, at: int32(at), keyAt: int32(end - len(s.body) + s.keyAt)})
		at = end
	}
	if s.err != nil {
		return nil, s.err
	}
	return &Opened{header: slices.Clone(b[:HeaderSize]), records: slices.Clone(p.bytes), places: places}, nil
}

// Len is the number of records.
func (o *Opened) Len() int { return len(o.places) }

// MemoryBytes is roughly the memory that o holds.
func (o *Opened) MemoryBytes() int {
	return HeaderSize + cap(o.records) + cap(o.places)*int(unsafe.Sizeof(place{}))
}

// Offset is that of the record with an index.
func (o *Opened) Offset(i int) int64 { return o.header.BaseOffset() + int64(o.places[i].delta) }

// Key is that of the record with an index, or nil if it is null. The caller must not change it.
func (o *Opened) Key(i int) []byte {
	key, _ := cutBytes(o.records, int(o.places[i].keyAt))
	return key
}

// Range is the offsets from First to Last, both included.
type Range struct{ First, Last int64 }

// Pick returns an uncompressed batch with just the records in ranges, which ascend and do not
// overlap. The rest of the header stays, so a consumer takes it for one that compaction has thinned.
// It returns nil if the batch would be larger than maxBytes.
func (o *Opened) Pick(ranges []Range, maxBytes int) Batch {
	size, count := HeaderSize, 0
	for _, r := range ranges {
		records, n := o.within(r)
		size, count = size+len(records), count+n
	}
	if size > maxBytes {
		return nil
	}
	b := append(make(Batch, 0, size), o.header...)
	for _, r := range ranges {
		records, _ := o.within(r)
		b = append(b, records...)
	}
	b.setAttributes(b.attributes() &^ codecMask)
	b.putInt32(countAt, int32(count))
	b.seal()
	return b
}

func (o *Opened) within(r Range) (records []byte, count int) {
	from, to := o.search(r.First), o.search(min(r.Last, o.header.LastOffset())+1)
	if from >= to {
		return nil, 0
	}
	records = o.records
	if to < len(o.places) {
		records = records[:o.places[to].at]
	}
	return records[o.places[from].at:], to - from
}

// search returns the index of the first record at or after an offset.
func (o *Opened) search(offset int64) int {
	i, _ := slices.BinarySearchFunc(o.places, offset-o.header.BaseOffset(), func(p place, delta int64) int {
		return cmp.Compare(int64(p.delta), delta)
	})
	return i
}
