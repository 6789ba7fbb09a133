package compact

import (
	"maps"
	"slices"
	"time"

	"github.com/klamm-io/klamm/internal/record"
)

// Filter judges the batches of one cleaning, which it is shown in order of offset.
type Filter struct {
	// Keys is nil for a cleaning that only removes tombstones.
	Keys *Keys
	// End is the offset from which nothing is touched. Every transaction that begins below it has ended,
	// unless it is the log's start.
	End int64
	// Bound is the offset below which tombstones and markers may go. Earlier cleanings must have passed it.
	Bound int64
	// Producers holds the live ones by id.
	Producers            map[int64]Producer
	NowMs                int64
	DeleteRetention      time.Duration
	MaxDecompressedBytes int

	// Kept describes the tombstones and markers that wait for their horizon or the bound.
	Kept Tombstones

	keep []bool
	// holders are the producers that have records left since their last marker.
	holders map[int64]struct{}
}

// Fork returns a filter that goes on from here and leaves f as it is.
func (f *Filter) Fork() Filter {
	fork := *f
	fork.Kept, fork.keep, fork.holders = slices.Clone(f.Kept), nil, maps.Clone(f.holders)
	return fork
}

// Apply returns what takes the place of a whole batch: itself, a thinner one, or
// nil if only its offsets need to be covered. What it leaves of a transaction's data is no longer transactional.
func (f *Filter) Apply(b record.Batch, aborted bool) (kept record.Batch, changed bool, err error) {
	switch {
	case b.BaseOffset() >= f.End:
		return b, false, nil
	case b.Transactional() && b.NextOffset() > f.End && f.Keys == nil:
		// The log starts inside the batch, whose transaction may be open.
		return b, false, nil
	case b.Control():
		return f.applyToControl(b)
	case aborted:
		kept = f.withoutRecords(b)
	default:
		kept, changed, err = f.thin(b)
	}
	if err != nil || !b.Transactional() {
		return kept, changed, err
	}
	if kept != nil {
		kept = kept.Settled()
	}
	return kept, true, nil
}

func (f *Filter) thin(b record.Batch) (kept record.Batch, changed bool, err error) {
	tombstonesEnd, err := f.judge(b)
	if err != nil {
		return nil, false, err
	}
	if !slices.Contains(f.keep, true) {
		if b.NextOffset() > f.End && b.Count() == 0 {
			return b, false, nil
		}
		kept = f.withoutRecords(b)
		return kept, b.Count() > 0 || kept == nil && !b.IsPlaceholder(), nil
	}
	f.noteRecordsLeft(b)
	horizon := b.DeleteHorizon()
	// The clock is for the whole batch, so it waits until all of that has been mapped.
	if tombstonesEnd > 0 && b.NextOffset() <= f.End {
		if horizon == record.NoHorizon {
			horizon = f.newHorizon()
		}
		f.Kept.note(Tombstone{End: tombstonesEnd, HorizonMs: horizon})
	}
	if horizon == b.DeleteHorizon() && !slices.Contains(f.keep, false) {
		return b, false, nil
	}
	kept, err = b.Thin(f.keep, horizon, f.MaxDecompressedBytes)
	return kept, true, err
}

// withoutRecords returns nil unless the batch is a live producer's last.
func (f *Filter) withoutRecords(b record.Batch) record.Batch {
	if p, live := f.Producers[b.ProducerID()]; live && p.Epoch == b.ProducerEpoch() && p.LastSequence == b.LastSequence() {
		return b.Emptied()
	}
	return nil
}

func (f *Filter) newHorizon() int64 { return f.NowMs + f.DeleteRetention.Milliseconds() }

func (f *Filter) hasExpired(b record.Batch) bool {
	return b.DeleteHorizon() != record.NoHorizon && b.DeleteHorizon() <= f.NowMs
}

// judge fills f.keep, and returns the offset after the last tombstone that stays, or 0.
func (f *Filter) judge(b record.Batch) (tombstonesEnd int64, _ error) {
	expired := f.hasExpired(b)
	f.keep = f.keep[:0]
	for r, err := range b.Records(f.MaxDecompressedBytes) {
		if err != nil {
			return 0, err
		}
		goes := r.Offset < f.End && (r.Key == nil || r.Value == nil && expired && r.Offset < f.Bound || f.Keys.supersedes(r.Key, r.Offset))
		if f.keep = append(f.keep, !goes); !goes && r.Value == nil {
			tombstonesEnd = r.Offset + 1
		}
	}
	return tombstonesEnd, nil
}
