package storage

import (
	"time"

	"github.com/klamm-io/klamm/internal/disk"
)

// finish places the log's end, which never falls below what was synced or trimmed.
func (r *recovery) finish() error {
	var reached int64
	if len(r.segments) > 0 {
		reached = r.active().end.offset
	}
	r.reportMissing(reached, r.durable)
	if r.offsets.End < r.durable {
		r.txns.passDamage(offsetRange{r.offsets.End, r.durable})
	}
	r.offsets.Synced, r.offsets.End = r.durable, max(reached, r.durable)
	r.flushedTo, r.epochs = r.offsets.End, r.epochs.from(r.offsets.Start)
	if r.offsets.End > reached {
		r.producers = nil
	}
	if !r.onDisk && r.offsets.End == 0 {
		return nil
	}
	// On a full disk the log can be read without a mark, and the next append makes one.
	if err := r.materialize(); err != nil && (!r.onDisk || !disk.IsFull(err)) {
		return err
	}
	if err := r.placeEnd(reached); err != nil {
		return err
	}
	r.resumeFromOrigin()
	// Other records may come to have the offsets that were lost.
	r.highWatermark = max(min(r.saved.highWatermark, r.offsets.End), 0)
	if r.txns != nil {
		// The checkpoint may have a later one, and has forgotten the markers below that.
		r.highWatermark = max(r.highWatermark, min(r.txns.committed, r.offsets.End))
		r.txns.commit(r.highWatermark)
	}
	if err := r.markWatermark(); err != nil {
		return err
	}
	r.inheritedNames, r.newDirectory = true, r.newDirectory || r.durable == 0
	if r.newDirectory && r.saved.unsettled {
		if err := r.rewriteTopicID(); err != nil {
			return err
		}
	}
	r.queueUpkeep()
	return nil
}

// placeEnd leaves the log ready for a batch at its end, which the segments may not have reached.
func (r *recovery) placeEnd(reached int64) error {
	switch end := r.offsets.End; {
	case end > reached && end == r.offsets.Start:
		// As after Reset, the next batch may begin below the start, so no segment can be named yet.
		for _, s := range r.segments {
			s.retire()
		}
		r.segments, r.epochs, r.txns = nil, nil, nil
		found, err := r.removeSegments(0, r.dir.fs.Remove)
		if err != nil || !found && !r.hasCheckpoint {
			return err
		}
		return r.checkpointCut(&cut{})
	case end > reached || r.sealed:
		return r.roll(end, time.Now().UnixMilli())
	}
	return nil
}

// queueUpkeep takes up the work that the last process left undone.
func (r *recovery) queueUpkeep() {
	if r.uncheckpointed >= minCheckpointBytes {
		r.armTimers()
	}
	if r.changed {
		r.queueCheckpoint()
	}
	if len(r.segments) > 0 && r.segments[0].base < r.offsets.Start && r.segments[0].end.offset <= r.offsets.Start {
		r.queueTrim()
	}
}
