package storage

import (
	"fmt"

	"github.com/klamm-io/klamm/internal/record"
)

// passBadBatch takes the bad batch at the scanner for a torn tail, for damage,
// or for a sign of old metadata, which is an error.
func (r *recovery) passBadBatch(s *segment, scan *scanner, cause error) error {
	if err := r.checkMetadataAge(scan); err != nil {
		return err
	}
	if r.markLost && scan.at.offset >= r.durable {
		if next, err := scan.nextIntact(); err != nil {
			return err
		} else if next != scan.end {
			r.durable = next.offset
		}
	}
	if scan.at.offset >= r.durable || scan.at.offset == scan.end.offset {
		return r.cutTail(scan, cause)
	}
	return r.skipDamage(s, scan, cause)
}

// checkMetadataAge fails if the next two batches are sound but for epochs that
// the metadata has not reached. One alone may be a flipped bit.
func (r *recovery) checkMetadataAge(scan *scanner) error {
	at, epoch := scan.at, r.maxEpoch
	for range 2 {
		h, err := scan.soundAt(at.pos)
		if h == nil || h.BaseOffset() != at.offset || h.LeaderEpoch() <= r.maxEpoch || h.LeaderEpoch() < epoch {
			return err
		}
		at, epoch = boundary{offset: h.NextOffset(), pos: at.pos + int64(h.Size())}, h.LeaderEpoch()
	}
	return r.epochAhead(epoch)
}

func (r *recovery) epochAhead(epoch int32) error {
	return fmt.Errorf("the partition has reached leader epoch %d, but the cluster's metadata only %d: %w", epoch, r.maxEpoch, errOldMetadata)
}

// checkEpoch holds a batch's epoch, which its checksum omits, against the rule
// that epochs never fall.
func (r *recovery) checkEpoch(h record.Batch) error {
	epoch, latest := h.LeaderEpoch(), r.epochs.latest()
	if epoch < latest {
		if !r.epochIsNew || h.BaseOffset() >= r.durable || epoch < r.epochs[:len(r.epochs)-1].latest() {
			return errEpochFalls
		}
		// The batch before stands out from both its neighbours. It now leaves the
		// history, so that whoever checks it again reports it.
		for _, s := range r.segments[max(len(r.segments)-2, 0):] {
			s.integrity.forget()
		}
	}
	r.epochIsNew = epoch > latest
	return nil
}

// skipDamage goes on at the next good batch, or leaves the rest of the file as it is.
func (r *recovery) skipDamage(s *segment, scan *scanner, cause error) error {
	next, err := scan.nextIntact()
	if err != nil {
		return err
	}
	if next.offset > r.durable || next == scan.end {
		if scan.at.pos == 0 && r.durable == r.offsets.Start {
			// The first batch after a Reset may begin below the start, and be torn like any other.
			return r.cutTail(scan, cause)
		}
		// What follows the synced offsets cannot be tied to them, so it counts as never written.
		next, r.sealed = boundary{offset: min(r.durable, scan.end.offset), pos: scan.end.pos}, true
	}
	if s.skipped == nil {
		if s.skipped, err = s.fingerprint(scan.at.pos, next.pos-scan.at.pos); err != nil {
			return err
		}
	}
	r.reportDamage(s, hole{from: scan.at, to: next}, cause)
	r.noteDamage(scan.at.offset, next.offset)
	s.integrity.noteHole(hole{from: scan.at, to: next})
	// The damage may be to the epoch itself, which a reader sees only against the history.
	if epoch := r.saved.epochs().at(scan.at.offset); epoch > r.epochs.latest() {
		r.epochs = r.epochs.begin(epoch, scan.at.offset)
	}
	if doubt := r.txns.passDamage(offsetRange{scan.at.offset, next.offset}); doubt.from < doubt.to {
		x := r.abortsOf(s)
		x.addDoubt(doubt)
		x.oldestOpen = noneOpen
	}
	// A producer's last batch may be among those lost.
	scan.at, s.end, r.offsets.End, r.producers, r.changed = next, next, next.offset, nil, true
	return nil
}

func (r *recovery) reportMissing(from, to int64) {
	if from = max(from, r.offsets.Start); from >= to {
		return
	}
	details := []any{"dir", r.path, "from_offset", from, "to_offset", to}
	if i := r.segmentIndex(from); i < len(r.segments) && r.segments[i].base <= from {
		details = append(details, "after_file", r.segments[i].file.Name(), "position", r.segments[i].end.pos)
	}
	r.noteDamage(from, to)
	r.dir.metrics.damage.Inc()
	r.dir.logger.Error("synced records are missing: a segment file is gone or too short", details...)
}
