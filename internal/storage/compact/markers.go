package compact

import (
	"github.com/klamm-io/klamm/internal/record"
)

// maxHolders bounds the producers of which a cleaning remembers that they have
// records left. Those records need no marker any more, so the rest lose nothing.
const maxHolders = 100_000

// Producer says which of a live producer's batches its state is rebuilt from.
type Producer struct {
	// Epoch and LastSequence tell its last batch of data.
	Epoch        int16
	LastSequence int32
	// MarkerOffset is that of its last marker, or negative.
	MarkerOffset int64
}

// noteRecordsLeft has the next marker of a batch's producer stay.
func (f *Filter) noteRecordsLeft(b record.Batch) {
	if id := b.ProducerID(); id >= 0 && len(f.holders) < maxHolders {
		if f.holders == nil {
			f.holders = map[int64]struct{}{}
		}
		f.holders[id] = struct{}{}
	}
}

// applyToControl never empties a marker. Clients stop dropping a producer's
// records only at the record of an abort, and the coordinator's epoch is in it too.
func (f *Filter) applyToControl(b record.Batch) (kept record.Batch, changed bool, err error) {
	_, isMarker := b.Marker()
	if !isMarker && b.Count() > 0 {
		return b, false, nil
	}
	id, horizon := b.ProducerID(), b.DeleteHorizon()
	_, hasRecords := f.holders[id]
	delete(f.holders, id)
	p, live := f.Producers[id]
	isLast := live && p.MarkerOffset == b.BaseOffset()
	// A marker that Kafka has emptied has had its time.
	expired := !isMarker || f.hasExpired(b)
	switch {
	case hasRecords:
		return b, false, nil
	case expired && b.NextOffset() <= f.Bound && !isLast:
		return nil, true, nil
	case !isMarker:
		return b, false, nil
	case horizon == record.NoHorizon:
		horizon, changed = f.newHorizon(), true
	}
	if !isLast {
		f.Kept.note(Tombstone{End: b.NextOffset(), HorizonMs: horizon})
	}
	if changed {
		b, err = b.Thin([]bool{true}, horizon, f.MaxDecompressedBytes)
	}
	return b, changed, err
}
