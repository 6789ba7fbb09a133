package source

import (
	"cmp"
	"math"
	"slices"

	"github.com/klamm-io/klamm/internal/record"
	"github.com/klamm-io/klamm/internal/storage"
)

const (
	// maxScanBatches bounds the result of one Scan.
	maxScanBatches = 10_000
	// stepBytes is the most that a Scan asks of the log at once, which may have to check all of it.
	stepBytes = 1 << 20
)

// Scan asks what the log holds from an offset on.
type Scan struct {
	From int64
	// Committed stops at the last stable offset and marks aborted batches. Keys asks for every record's key.
	Committed, Keys bool
	// The result ends with the batch that reaches MaxRecords, counted from From, and before one that would pass MaxBytes.
	MaxRecords, MaxBytes int
}

// Batch describes a batch.
type Batch struct {
	// First and Last are the offsets that it covers, whichever of them have records.
	First, Last int64
	Bytes       int
	// Skip is set for a control batch, an aborted one, and one without records.
	Skip bool
	// Records is nil for a batch to skip, and if every offset has a record and Keys is not set.
	// It covers the whole batch, and is shared: the caller must not change it.
	Records []Entry
}

// Entry describes a record.
type Entry struct {
	Offset int64
	// Key is a hash, which holds for as long as the Reader. It is 0 for a null key, and unless Keys is set.
	Key uint64
}

// Scan describes the batches from the one that holds From on, leaving no offset out. It returns at
// least one if any is readable. It stops short of a fault, and fails if it starts there. It does not wait
// for the tier: it fails with replica.ErrLoading, and watchers hear when to ask again.
func (l *Log) Scan(want Scan) ([]Batch, error) {
	s := scan{Scan: want, next: want.From}
	for more := true; more; {
		var err error
		if more, err = s.step(l); err != nil && len(s.batches) == 0 {
			return nil, err
		}
	}
	return s.batches, nil
}

// scan is a Scan under way.
type scan struct {
	Scan
	batches        []Batch
	next           int64
	records, bytes int
	// abortedUntil has the marker's offset of each producer's latest aborted transaction to have begun.
	abortedUntil map[int64]int64
}

// step adds the batches of one read.
func (s *scan) step(l *Log) (more bool, err error) {
	room := s.MaxBytes - s.bytes
	from, err := l.read(storage.ReadRequest{Offset: s.next, Limit: math.MaxInt64, MaxBytes: max(min(room, stepBytes), 0), AtLeastOne: true}, s.Committed, false)
	if err != nil {
		return false, err
	}
	defer from.close()
	for {
		if found, err := from.next(); !found {
			return err == nil && from.Span.Len() > 0, err
		}
		if len(s.batches) > 0 && from.header.Size() > s.MaxBytes-s.bytes {
			return false, nil
		}
		b, err := s.describe(from)
		if err != nil {
			return false, err
		}
		s.batches = append(s.batches, b)
		s.next, s.records, s.bytes = b.Last+1, s.records+b.recordsFrom(s.next), s.bytes+b.Bytes
		if s.records >= s.MaxRecords || s.bytes >= s.MaxBytes || len(s.batches) == maxScanBatches {
			return false, nil
		}
	}
}

func (s *scan) describe(from *stretch) (Batch, error) {
	h := from.header
	b := Batch{First: h.BaseOffset(), Last: h.LastOffset(), Bytes: h.Size()}
	switch {
	case h.Control() || h.Count() == 0:
		// No consumer will check this batch, and one flipped bit must not drop records.
		_, err := from.verified()
		b.Skip = true
		return b, err
	case s.isAborted(h, from):
		b.Skip = true
	case s.Keys || int64(h.Count()) != b.Last-b.First+1:
		records, err := from.open()
		if err != nil {
			return b, err
		}
		b.Records = records.entries(s.Keys, from.log.reader.seed)
	}
	return b, nil
}

func (s *scan) isAborted(h record.Batch, from *stretch) bool {
	for ; len(from.aborted) > 0 && from.aborted[0].FirstOffset <= h.LastOffset(); from.aborted = from.aborted[1:] {
		if s.abortedUntil == nil {
			s.abortedUntil = map[int64]int64{}
		}
		s.abortedUntil[from.aborted[0].ProducerID] = from.aborted[0].MarkerOffset
	}
	return h.Transactional() && h.BaseOffset() < s.abortedUntil[h.ProducerID()]
}

// recordsFrom counts the records to deliver from an offset of the batch on.
func (b Batch) recordsFrom(offset int64) int {
	switch {
	case b.Skip:
		return 0
	case b.Records == nil:
		return int(b.Last - offset + 1)
	}
	before, _ := slices.BinarySearchFunc(b.Records, offset, func(e Entry, offset int64) int { return cmp.Compare(e.Offset, offset) })
	return len(b.Records) - before
}
