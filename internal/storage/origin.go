package storage

import (
	"path/filepath"
	"slices"

	"github.com/klamm-io/klamm/internal/disk"
	"github.com/klamm-io/klamm/internal/storage/storagepb"
)

// originName is a checkpoint without segments: the state that a log was restored with.
const originName = "klamm.origin"

// origin stands for the batches before a restored log, wherever a replay would
// have read them. It is kept until the log's first segment is removed.
type origin struct {
	offset    int64
	lastEpoch int32
	state     State
}

func (o *origin) isAt(offset int64) bool { return o != nil && o.offset == offset }

// epochsAt returns the history of a log that is empty at an offset.
func (o *origin) epochsAt(offset int64) epochs {
	if !o.isAt(offset) || o.lastEpoch == NoEpoch {
		return nil
	}
	return epochs{{o.lastEpoch, offset}}
}

// Restore is Reset for a log that goes on from batches kept elsewhere, given the
// epoch of the last of those and the state after it. A crash never leaves the
// log empty at a new start without that state.
func (l *Log) Restore(start int64, lastEpoch int32, state State) error {
	var o *origin
	if lastEpoch != NoEpoch || len(state.producers)+len(state.open) > 0 {
		o = &origin{offset: start, lastEpoch: lastEpoch, state: state}
	}
	if len(state.open) > 0 {
		if err := l.AllowTransactions(); err != nil {
			return err
		}
	}
	return l.reshape(start, func(old Offsets) error {
		// The origin counts once the log's start is its offset, so it is saved just before the step that empties the log there.
		steps := []func() error{
			func() error { return l.applyCut(cut{end: old.Start}) },
			func() error { return l.setOrigin(o) },
			func() error { return l.moveEmpty(start) },
		}
		if start == old.Start {
			steps = []func() error{steps[1], steps[0]}
		}
		for _, step := range steps {
			if err := step(); err != nil {
				return err
			}
		}
		l.mu.Lock()
		defer l.mu.Unlock()
		l.resumeFromOrigin()
		return nil
	})
}

// resumeFromOrigin gives a log that is empty at its origin the state there. It needs l.mu.
func (l *Log) resumeFromOrigin() {
	if end := l.offsets.End; l.origin.isAt(end) && l.offsets.Start == end {
		l.producers, l.txns = l.origin.state.restore()
		l.epochs = l.origin.epochsAt(end)
	}
}

// setOrigin durably replaces the origin, or removes it for nil. It runs inside l.maintaining.
func (l *Log) setOrigin(o *origin) error {
	var err error
	switch {
	case o != nil:
		if err = l.settle(0); err != nil {
			return err
		}
		err = writeMessage(l.dir.fs, filepath.Join(l.path, originName), l.describeOrigin(o))
	case l.origin != nil:
		err = l.removeOrigin()
	}
	if err != nil {
		return l.dir.fault(err)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.origin = o
	return nil
}

func (l *Log) describeOrigin(o *origin) *storagepb.Checkpoint {
	saved := o.state.describe()
	saved.TopicId, saved.StartOffset = l.id.TopicID[:], o.offset
	saved.Epochs = []*storagepb.Epoch{{Epoch: o.lastEpoch, StartOffset: o.offset}}
	return saved
}

func (l *Log) removeOrigin() error {
	if err := l.dir.fs.RemoveAll(filepath.Join(l.path, originName)); err != nil {
		return err
	}
	return disk.Synced(l.dir.fs.SyncDir(l.path))
}

// loadOrigin has the replay begin from the origin, unless a checkpoint is further on.
func (r *recovery) loadOrigin() error {
	if !r.hasOrigin {
		return nil
	}
	path := filepath.Join(r.path, originName)
	data, err := disk.ReadFile(r.dir.fs, path)
	if err != nil {
		return err
	}
	saved := r.decodeCheckpoint(data)
	if len(saved.GetEpochs()) != 1 {
		r.dir.logger.Warn("the state that a log was restored with is damaged; producers that have not written since may be forgotten", "file", path)
		return r.removeOrigin()
	}
	offset := saved.GetStartOffset()
	isFirst := slices.Index(r.bases, offset) == 0
	if offset > r.offsets.Start || offset < r.offsets.Start && !isFirst {
		return r.removeOrigin() // A crash interrupted a Restore or a trim.
	}
	r.origin = &origin{offset: offset, lastEpoch: saved.GetEpochs()[0].GetEpoch(), state: stateIn(saved)}
	if len(r.segments) == 0 && isFirst {
		r.producers, r.txns = r.origin.state.restore()
		r.offsets.End = max(r.offsets.End, offset)
	}
	return nil
}
