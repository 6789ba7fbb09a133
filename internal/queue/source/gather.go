package source

import (
	"errors"
	"math"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/kafkaerr"
	"github.com/klamm-io/klamm/internal/record"
	"github.com/klamm-io/klamm/internal/storage"
)

const (
	// A batch is thinned if at most one in thinRatio of its records is wanted.
	thinRatio = 3
	// maxThinnedBytes bounds the memory of one Payload. Past it, batches go whole.
	maxThinnedBytes = 1 << 20
)

// Run is the offsets from First to Last.
type Run = record.Range

// Payload returns the batches that hold runs, which ascend, do not overlap and lie below the high
// watermark. It is no larger than those batches are in the log. The caller closes or appends it.
func (l *Log) Payload(runs []Run) (Payload, error) {
	rest, err := joined(runs)
	var p Payload
	for err == nil && len(rest) > 0 {
		var next int64
		if next, err = l.gather(&p, rest); err == nil {
			rest = trimmed(rest, next)
		}
	}
	if err != nil {
		p.Close()
	}
	l.tenure.CountOut(p.Len())
	return p, err
}

// joined returns a copy of runs in which no two touch.
func joined(runs []Run) ([]Run, error) {
	var all []Run
	last := int64(-1)
	for _, r := range runs {
		switch {
		case r.First <= last || r.Last < r.First || r.Last == math.MaxInt64:
			return nil, kafkaerr.New(kerr.UnknownServerError, "cannot read offsets %d to %d after offset %d", r.First, r.Last, last)
		case len(all) > 0 && r.First == last+1:
			all[len(all)-1].Last = r.Last
		default:
			all = append(all, r)
		}
		last = r.Last
	}
	return all, nil
}

// trimmed drops what comes before an offset, in place.
func trimmed(runs []Run, offset int64) []Run {
	for len(runs) > 0 && runs[0].Last < offset {
		runs = runs[1:]
	}
	if len(runs) > 0 {
		runs[0].First = max(runs[0].First, offset)
	}
	return runs
}

// gather adds the batch in which runs begin, and those after it in its file
// that end within the first run. It returns the offset after them.
func (l *Log) gather(p *Payload, runs []Run) (next int64, err error) {
	s, err := l.readRun(runs[0])
	if err != nil {
		return 0, err
	}
	defer s.close()
	thinned, err := thin(s, runs, maxThinnedBytes-p.copied)
	if err != nil {
		return 0, err
	}
	skip := 0
	if thinned != nil {
		p.addThinned(thinned)
		skip = s.header.Size()
	}
	if skip < s.Span.Len() {
		p.addSpan(s.Span.Slice(skip, s.Span.Len()-skip))
	}
	return s.Next, nil
}

// readRun returns a stretch that is at the batch in which a run begins. Any later batches of it end within the run.
func (l *Log) readRun(run Run) (*stretch, error) {
	for _, req := range [...]storage.ReadRequest{
		{Offset: run.First, Limit: run.Last + 1, MaxBytes: math.MaxInt32},
		{Offset: run.First, Limit: math.MaxInt64, AtLeastOne: true},
	} {
		s, err := l.read(req, false, true)
		if err != nil {
			return nil, err
		}
		found, err := s.next()
		if found {
			return s, nil
		}
		if s.close(); err != nil {
			return nil, err
		}
	}
	return nil, kafkaerr.New(kerr.OffsetOutOfRange, "offset %d of partition %s is not committed", run.First, l.tenure.ID())
}

// thin returns what runs want of the current batch, or nil if the whole is cheaper or room is short.
func thin(s *stretch, runs []Run, room int) (record.Batch, error) {
	h := s.header
	if beyond := slices.IndexFunc(runs, func(r Run) bool { return r.First > h.LastOffset() }); beyond >= 0 {
		runs = runs[:beyond]
	}
	var wanted int64
	for _, r := range runs {
		wanted += min(r.Last, h.LastOffset()) - r.First + 1
	}
	if h.Size() < smallBytes || wanted*thinRatio > int64(h.Count()) || room < smallBytes {
		return nil, nil
	}
	records, err := s.open()
	switch {
	case errors.Is(err, kerr.MessageTooLarge):
		return nil, nil // The limit has been lowered since the batch was written, and does not bind consumers.
	case err != nil:
		return nil, err
	}
	return records.Pick(runs, min(room, h.Size())), nil
}

// Records returns copies of the records that the log has in a run, which lies below the high watermark.
// It leaves out markers, but not the records of aborted transactions. The caller bounds the run.
func (l *Log) Records(run Run) (all []record.Record, err error) {
	rest, err := joined([]Run{run})
	for err == nil && len(rest) > 0 {
		var next int64
		all, next, err = l.appendRecords(all, rest[0])
		rest = trimmed(rest, next)
	}
	if err != nil {
		return nil, err
	}
	return all, nil
}

// appendRecords copies the records of one read, and returns the offset after its batches.
func (l *Log) appendRecords(all []record.Record, run Run) (_ []record.Record, next int64, err error) {
	s, err := l.readRun(run)
	if err != nil {
		return nil, 0, err
	}
	defer s.close()
	for found := true; found; found, err = s.next() {
		if s.header.Control() {
			continue
		}
		records, err := s.open()
		if err != nil {
			return nil, 0, err
		}
		// The records of an uncompressed batch point into it, and nobody else has this one.
		for r, err := range records.Pick([]Run{run}, math.MaxInt).Records(0) {
			if err != nil {
				return nil, 0, err
			}
			r.Headers = slices.Clone(r.Headers)
			all = append(all, r)
		}
	}
	return all, s.Next, err
}
