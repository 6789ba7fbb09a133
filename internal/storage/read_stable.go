package storage

import "errors"

// ReadStable is Read for a read_committed consumer, whose Limit is not above the
// last stable offset. It also returns the aborted transactions that overlap the batches.
//
// It reads less to keep their number within maxAborted. Only the one batch that
// AtLeastOne admits may come with more: those that were open at its offset.
func (l *Log) ReadStable(req ReadRequest, maxAborted int) (Batches, []Aborted, error) {
	var aborted []Aborted
	for {
		before := l.shape()
		// A cut since the caller chose its limit may have taken a marker.
		req.Limit = min(req.Limit, before.oldestOpen)
		batches, err := l.Read(req)
		size := batches.Span.Len()
		if err != nil || size == 0 {
			return batches, nil, err
		}
		aborted, err = l.Aborted(aborted[:0], req.Offset, batches.Next)
		hidden, isHidden := errors.AsType[hiddenError](err)
		switch after := l.shape(); {
		case after.cuts != before.cuts || after.swaps != before.swaps || after.start > req.Offset:
			// The span may hold records of a transaction that the log has since forgotten.
		case isHidden && hidden.from > req.Offset:
			req.Limit = hidden.from // The next read reports it.
		case err != nil:
			batches.Span.Close()
			return Batches{Next: req.Offset}, nil, err
		case len(aborted) <= maxAborted || size > req.MaxBytes && req.AtLeastOne:
			return batches, aborted, nil
		default:
			req.MaxBytes = min(size, req.MaxBytes) / 2
		}
		batches.Span.Close()
	}
}

// shape tells whether a log has lost batches, and where its open transactions begin.
type shape struct {
	start, oldestOpen int64
	cuts, swaps       uint64
}

func (l *Log) shape() shape {
	l.mu.Lock()
	defer l.mu.Unlock()
	return shape{start: l.offsets.Start, oldestOpen: l.txns.oldest(), cuts: l.cuts, swaps: l.compaction.swaps}
}
