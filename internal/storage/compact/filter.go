package compact

import (
	"slices"
	"time"

	"github.com/klamm-io/klamm/internal/record"
)

// Filter judges the batches of one cleaning, which it is shown in order of offset.
type Filter struct {
	// Keys is nil for a cleaning that only removes tombstones.
	Keys *Keys
	// End is the offset from which nothing is touched.
	End int64
	// Bound is the offset below which tombstones may go. Earlier cleanings must have passed it.
	Bound int64
	// LastSequences holds, by id, the sequence with which each live producer's last batch ends.
	LastSequences        map[int64]int32
	NowMs                int64
	DeleteRetention      time.Duration
	MaxDecompressedBytes int

	// Kept describes the tombstones that stay.
	Kept Tombstones

	keep []bool
}

// isSettled reports whether a batch's records are known to count. Any other
// batch neither supersedes nor goes. It is the one place that has to learn the
// outcome of transactions.
func isSettled(b record.Batch) bool { return !b.Control() && !b.Transactional() }

// Apply returns what takes the place of a whole batch: itself, a thinner one, or
// nil if only its offsets need to be covered.
func (f *Filter) Apply(b record.Batch) (kept record.Batch, changed bool, err error) {
	if b.BaseOffset() >= f.End || !isSettled(b) {
		return b, false, nil
	}
	tombstonesEnd, err := f.judge(b)
	if err != nil {
		return nil, false, err
	}
	horizon := b.DeleteHorizon()
	// The clock is for the whole batch, so it waits until all of that has been mapped.
	if tombstonesEnd > 0 && b.NextOffset() <= f.End {
		if horizon == record.NoHorizon {
			horizon = f.NowMs + f.DeleteRetention.Milliseconds()
		}
		f.Kept.note(Tombstone{End: tombstonesEnd, HorizonMs: horizon})
	}
	switch anyKept := slices.Contains(f.keep, true); {
	case !anyKept && b.NextOffset() > f.End && b.Count() == 0:
		return b, false, nil
	case !anyKept && f.isProducersLast(b):
		return b.Emptied(), b.Count() > 0, nil
	case !anyKept:
		return nil, !b.IsPlaceholder(), nil
	case horizon == b.DeleteHorizon() && !slices.Contains(f.keep, false):
		return b, false, nil
	}
	kept, err = b.Thin(f.keep, horizon, f.MaxDecompressedBytes)
	return kept, true, err
}

func (f *Filter) isProducersLast(b record.Batch) bool {
	sequence, live := f.LastSequences[b.ProducerID()]
	return live && sequence == b.LastSequence()
}

// judge fills f.keep, and returns the offset after the last tombstone that stays, or 0.
func (f *Filter) judge(b record.Batch) (tombstonesEnd int64, _ error) {
	expired := b.DeleteHorizon() != record.NoHorizon && b.DeleteHorizon() <= f.NowMs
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
