package record

import "iter"

// Record is one record of a batch. A nil Key or Value is null, which differs
// from empty.
type Record struct {
	Offset, Timestamp int64
	Key, Value        []byte
	Headers           []Header
}

// Header is one of a record's headers. A nil Value is null.
type Header struct {
	Key   string
	Value []byte
}

// Records iterates over a whole batch, and ends after yielding an error. A
// record's slices are valid until the next step. It does not check the CRC.
//
// The decompressed batch stays in memory while the loop runs, outside the
// package's bound. Code that clients can run many times at once should use
// [Batch.Find].
func (b Batch) Records(maxDecompressedBytes int) iter.Seq2[Record, error] {
	return func(yield func(Record, error) bool) {
		p, err := b.openWhole(maxDecompressedBytes)
		if err != nil {
			yield(Record{}, err)
			return
		}
		defer p.close()
		// The loop's body may block, or open another batch.
		p.releaseSlot()

		var headers []Header
		s := newScanner(p.bytes, b.Count())
		for s.next() {
			var r Record
			r.Offset, r.Timestamp = b.locate(&s)
			r.Key, r.Value, headers = s.contents(headers[:0])
			if len(headers) > 0 {
				r.Headers = headers
			}
			if !yield(r, nil) {
				return
			}
		}
		if s.err != nil {
			yield(Record{}, s.err)
		}
	}
}

// Match is the record that [Batch.Find] found.
type Match struct{ Offset, Timestamp int64 }

// Find returns the first record of a whole batch that is at or after both
// minOffset and minTimestamp. Its memory stays within the package's bound.
func (b Batch) Find(minOffset, minTimestamp int64, maxDecompressedBytes int) (m Match, found bool, err error) {
	p, err := b.openWhole(maxDecompressedBytes)
	if err != nil {
		return Match{}, false, err
	}
	defer p.close()
	s := newScanner(p.bytes, b.Count())
	for s.next() {
		if m.Offset, m.Timestamp = b.locate(&s); m.Offset >= minOffset && m.Timestamp >= minTimestamp {
			return m, true, nil
		}
	}
	return Match{}, false, s.err
}

func (b Batch) openWhole(limit int) (payload, error) {
	if err := b.checkWhole(); err != nil {
		return payload{}, err
	}
	if b.Count() == 0 {
		// Compaction leaves empty batches, and no consumer opens their payload.
		return payload{}, nil
	}
	return b.open(limit)
}

// locate returns the offset and timestamp that a consumer sees for s's record.
func (b Batch) locate(s *scanner) (offset, timestamp int64) {
	offset = b.BaseOffset() + int64(s.offsetDelta)
	if b.LogAppendTime() {
		return offset, b.MaxTimestamp()
	}
	return offset, b.BaseTimestamp() + s.timestampDelta
}

// contents cuts up the current record, whose lengths next has checked.
func (s *scanner) contents(headers []Header) (key, value []byte, _ []Header) {
	key, at := cutBytes(s.body, s.keyAt)
	value, at = cutBytes(s.body, at)
	count, at := varint(s.body, at, varintBits)
	for range count {
		var name, content []byte
		name, at = cutBytes(s.body, at)
		content, at = cutBytes(s.body, at)
		headers = append(headers, Header{Key: string(name), Value: content})
	}
	return key, value, headers
}

func cutBytes(body []byte, at int) (field []byte, next int) {
	size, at := varint(body, at, varintBits)
	if size < 0 {
		return nil, at
	}
	end := at + int(size)
	return body[at:end:end], end
}
