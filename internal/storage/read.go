package storage

import (
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/disk"
	"github.com/klamm-io/klamm/internal/kafkaerr"
	"github.com/klamm-io/klamm/internal/record"
)

// ReadRequest asks for whole batches, starting with the one that holds Offset.
type ReadRequest struct {
	Offset int64
	// Limit is the first offset that the reader may not see.
	Limit    int64
	MaxBytes int
	// AtLeastOne admits a first batch that is larger than MaxBytes.
	AtLeastOne bool
	// SkipEmpty starts at the first batch that compaction has left records in,
	// or else at the last below Limit. Some clients never get past a reply without records.
	SkipEmpty bool
}

// Batches is the result of a Read. The caller closes Span.
type Batches struct {
	Span disk.Span
	// Next is the offset after the last batch, or the requested one if there is none.
	Next int64
}

// Read returns batches of one segment. An offset from Limit up to the log's
// end gives none. It stops short of damage, and fails if it starts there.
func (l *Log) Read(req ReadRequest) (Batches, error) {
	batches, empty, err := l.readSegment(req)
	for empty && batches.Next < req.Limit {
		req.Offset = batches.Next
		later, laterEmpty, err := l.readSegment(req)
		if err != nil || later.Span.Len() == 0 {
			break // What stops this read is left for the next one to report.
		}
		batches.Span.Close()
		batches, empty = later, laterEmpty
	}
	return batches, err
}

// readSegment is Read within one segment. It also reports whether SkipEmpty found no records there.
func (l *Log) readSegment(req ReadRequest) (_ Batches, empty bool, _ error) {
	none := Batches{Next: req.Offset}
	var v view
	if ready, opened, err := l.beginRead(req, &v); !opened {
		return ready, false, err
	}
	defer v.close()
	h, err := v.seek(req.Offset)
	if err != nil || h.NextOffset() > req.Limit {
		return none, false, err
	}
	for req.SkipEmpty && h.Count() == 0 {
		from := v.at.pos
		v.advance(h)
		if h, err = v.next(); err != nil || h.NextOffset() > req.Limit {
			return Batches{Span: v.segment.file.Span(from, v.at.pos-from), Next: v.at.offset}, true, nil
		}
	}
	if h.Size() > req.MaxBytes && !req.AtLeastOne {
		return none, false, nil
	}
	from := v.at.pos
	v.advance(h)
	if err := v.extendTo(boundary{offset: req.Limit, pos: from + min(int64(req.MaxBytes), v.segment.end.pos)}); err != nil {
		return none, false, err
	}
	return Batches{Span: v.segment.file.Span(from, v.at.pos-from), Next: v.at.offset}, false, nil
}

// beginRead opens a view, unless the answer is ready without one.
func (l *Log) beginRead(req ReadRequest, v *view) (ready Batches, opened bool, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	none := Batches{Next: req.Offset}
	if err := l.usable(); err != nil {
		return none, false, err
	}
	if req.Offset < l.offsets.Start || req.Offset > l.offsets.End {
		return none, false, kafkaerr.New(kerr.OffsetOutOfRange, "offset %d is outside partition %s, which runs from %d to %d",
			req.Offset, l.id, l.offsets.Start, l.offsets.End)
	}
	if rest, found := l.readTail(req); found {
		return rest, false, nil
	}
	if req.Offset >= min(req.Limit, l.offsets.End) || req.MaxBytes < record.HeaderSize && !req.AtLeastOne {
		return none, false, nil
	}
	s := l.segments[l.segmentIndex(req.Offset)]
	if req.Offset < s.base || req.Offset >= s.end.offset {
		return none, false, l.damagedAt(req.Offset)
	}
	v.open(l, s)
	return none, true, nil
}

// extendTo moves over as many good batches as end at or before limit.
func (v *view) extendTo(limit boundary) error {
	if v.at.pos+record.HeaderSize > limit.pos {
		return nil
	}
	// Batches that are known to be good need not be looked at.
	reach, end := min(limit.pos, v.checkedUntil()), v.segment.end
	if end.pos <= reach && end.offset <= limit.offset {
		v.at = end
		return nil
	}
	if reach-v.at.pos > nearBytes {
		e, err := v.floor(func(e indexEntry) bool {
			return int64(e.pos) <= reach && v.base+int64(e.offsetDelta) <= limit.offset
		})
		if err != nil {
			return err
		}
		if int64(e.pos) > v.at.pos {
			v.at = v.index.boundary(e)
		}
	}
	if reach < limit.pos {
		v.readAhead = int(min(limit.pos-v.at.pos+record.HeaderSize, farBytes))
	}
	for !v.done() && v.at.offset < limit.offset {
		h, err := v.header()
		// What stops this read is left for the next one to report.
		if err != nil || h.NextOffset() > limit.offset || v.at.pos+int64(h.Size()) > limit.pos || v.check(h) != nil {
			break
		}
		v.advance(h)
	}
	return nil
}
