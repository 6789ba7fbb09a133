package storage

import (
	"context"
	"maps"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/disk"
	"github.com/klamm-io/klamm/internal/kafkaerr"
	"github.com/klamm-io/klamm/internal/record"
)

// ExportRequest asks for the batches from the one that holds From to the end of its segment.
type ExportRequest struct {
	From int64
	// Limit is an offset that the segment must not reach past, and is not above the last stable one.
	Limit int64
	// Before gives the state at From. Without it, or if that is not known, the log uses what it still remembers.
	Before func() (_ State, known bool, _ error)
	// IdleSince leaves producers that have not written since then out of the state.
	IdleSince time.Time
	// Batch is shown each header, and Bytes then all of that batch, in pieces. Neither may keep them.
	Batch func(header record.Batch)
	Bytes func([]byte)
}

// Export is part of a closed segment, and what a reader needs besides. The caller closes Span.
type Export struct {
	Partition PartitionID
	Span      disk.Span
	Next      int64
	// WrittenMs is the broker's time of the segment's last write.
	WrittenMs int64
	// Aborted has all that overlap the batches, wherever their markers are, in order of first offset.
	Aborted []Aborted
	// State is that at Next.
	State State
}

// Export checks every batch against its checksum, even if this process wrote it.
// It returns nil if the segment is not closed or reaches past the limit. Damage
// is an error, and shows in Damage.
func (l *Log) Export(ctx context.Context, req ExportRequest) (*Export, error) {
	var v view
	if opened, err := l.beginExport(req, &v); !opened {
		return nil, err
	}
	defer v.close()
	before, err := l.stateBefore(req)
	if err != nil {
		return nil, err
	}
	all, txns := before.restore()
	if txns == nil {
		txns = new(transactions)
	}
	if _, err := v.seek(req.From); err != nil {
		return nil, err
	}
	from := v.at.pos
	for v.readAhead = farBytes; !v.done(); {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		h, err := v.exportBatch(&req)
		if err != nil {
			return nil, v.exportFailed(err)
		}
		all.record(h, v.writtenMs)
		if id := h.ProducerID(); h.Transactional() && id >= 0 {
			txns.apply(h, v.writtenMs)
			txns.ended, all[id].inTransaction = txns.ended[:0], txns.of(id) != nil
		}
		v.advance(h)
	}
	if v.at != v.segment.end {
		return nil, l.damagedAt(v.at.offset)
	}
	maps.DeleteFunc(all, func(id int64, p *producer) bool { return p.seenMs < req.IdleSince.UnixMilli() && txns.of(id) == nil })
	e := &Export{Partition: l.id, Next: v.at.offset, WrittenMs: v.writtenMs, State: State{all.describe(), txns.describe().GetOpen()}}
	if e.Aborted, err = l.Aborted(nil, req.From, e.Next); err != nil {
		return nil, err
	}
	if err := v.checkCurrent(); err != nil {
		return nil, err
	}
	e.Span = v.segment.file.Span(from, v.at.pos-from)
	return e, nil
}

func (l *Log) beginExport(req ExportRequest, v *view) (opened bool, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if err := l.usable(); err != nil || req.From >= l.offsets.End {
		return false, err
	}
	if req.From < l.offsets.Start {
		return false, kafkaerr.New(kerr.OffsetOutOfRange, "partition %s starts at offset %d on this disk, after %d", l.id, l.offsets.Start, req.From)
	}
	s := l.segments[l.segmentIndex(req.From)]
	switch {
	case req.From < s.base || req.From >= s.end.offset:
		return false, l.damagedAt(req.From)
	case s == l.active() || s.end.offset > min(req.Limit, l.txns.oldest()):
		return false, nil
	}
	v.open(l, s)
	return true, nil
}

// stateBefore falls back on the origin, or on the producers that have written nothing from the offset on.
func (l *Log) stateBefore(req ExportRequest) (state State, err error) {
	known := false
	if req.Before != nil {
		if state, known, err = req.Before(); err != nil {
			return State{}, err
		}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	switch restored := l.origin.isAt(req.From); {
	case known && restored:
		// A transaction that the log was restored without gets no marker, and would stay open in every later state.
		return State{producers: state.producers, open: l.origin.state.open}, nil
	case known:
		return state, nil
	case restored:
		return l.origin.state, nil
	}
	all := maps.Clone(l.producers)
	for _, id := range all.cut(req.From) {
		delete(all, id)
	}
	return State{producers: all.describe()}, nil
}

// exportBatch returns the next batch's header, or all of a marker.
func (v *view) exportBatch(req *ExportRequest) (record.Batch, error) {
	h, err := v.header()
	if err != nil {
		return nil, err
	}
	req.Batch(h)
	req.Bytes(h)
	if err := v.verifyInto(req.Bytes, v.at.pos, h); err != nil {
		return nil, err
	}
	return v.withMarker(h)
}

func (v *view) exportFailed(cause error) error {
	v.log.Recheck(v.at.offset)
	if !isBadBatch(cause) {
		return v.unreadable(cause)
	}
	if err := v.checkCurrent(); err != nil {
		return err
	}
	return v.log.damagedAt(v.at.offset)
}
