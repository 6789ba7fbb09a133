package storage

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"path/filepath"

	"google.golang.org/protobuf/proto"

	"github.com/klamm-io/klamm/internal/disk"
)

// trySwitch takes steps 1 to 3, unless more than slack is left to copy.
func (m *Move) trySwitch(slack int64, owner Mover, pause func()) (done bool, err error) {
	l := m.log
	l.cleaning.enter()
	defer l.cleaning.leave()
	l.maintaining.enter()
	defer l.maintaining.leave()
	if _, left, err := m.survey(); err != nil || left > slack {
		return false, err
	}
	pause()
	l.syncing.enter()
	defer l.syncing.leave()
	parts, _, err := m.survey()
	if err == nil {
		err = m.copyParts(parts, func(bytes int) error {
			owner.Charge(bytes)
			return nil
		})
	}
	if err == nil {
		err = m.complete()
	}
	if err == nil {
		err = m.commit()
	}
	if err != nil {
		return false, err
	}
	// Whatever becomes of this sync, the source is stale.
	patience := deletePatience
	if err := awaitDescriptor(&patience, m.to.syncNames); err != nil {
		m.to.fail(err)
	}
	m.adopt()
	return true, m.to.Err()
}

// complete gives the copy the log's checkpoint, compaction, origin and mark, and makes it durable.
func (m *Move) complete() error {
	l := m.log
	l.mu.Lock()
	end, last := l.offsets.End, l.epochs.holding(l.offsets.End-1)
	if end == l.offsets.Start {
		last = epochStart{offset: end}
	}
	value := mark{start: l.offsets.Start, synced: end, epoch: last.epoch, epochOffset: last.offset, highWatermark: l.highWatermark}
	var err error
	var checkpoint, compaction, origin proto.Message
	if len(l.segments) > 0 {
		checkpoint = l.describe(l.segments, l.epochs, l.producers, l.txns)
	}
	if c := l.compaction.saved; c.end > 0 || c.bound > 0 {
		compaction = l.describeCleaned(c)
	}
	if l.origin != nil {
		origin = l.describeOrigin(l.origin)
	}
	l.mu.Unlock()
	if err = cmp.Or(m.putMessage(checkpointName, checkpoint), m.putMessage(compactionName, compaction), m.putMessage(originName, origin)); err != nil {
		return err
	}
	if err := disk.Synced(m.to.fs.SyncDir(m.staging())); err != nil {
		return m.fault(err)
	}
	if m.mark, err = m.to.marks.allocate(m.name.key, value); err == nil {
		err = m.to.marks.sync()
	}
	return m.fault(err)
}

func (m *Move) putMessage(name string, state proto.Message) error {
	if state == nil {
		return nil
	}
	data, err := encodeMessage(state)
	if err != nil {
		return err
	}
	return m.put(name, data)
}

// commit takes step 2 and renames the copy. After an error the source is either the replica or offline.
func (m *Move) commit() error {
	from, target := m.from, filepath.Join(m.to.path, m.log.id.String())
	if _, err := m.to.fs.Stat(target); !errors.Is(err, fs.ErrNotExist) {
		return cmp.Or(err, fmt.Errorf("%s: %w", target, fs.ErrExist))
	}
	if err := cmp.Or(from.Err(), m.to.Err()); err != nil {
		return err
	}
	// The note is empty, so a source that is full can have it.
	m.noted = true
	file, err := from.fs.Create(m.notePath())
	if err == nil {
		err = file.Close()
	}
	if err = from.fault(err); err == nil {
		err = from.syncNames()
	}
	if err == nil {
		if err = m.fault(m.to.fs.Rename(m.staging(), target)); err == nil {
			return nil
		}
		if _, unsure := m.to.fs.Stat(m.staging()); unsure != nil {
			m.to.fail(unsure) // The rename may have happened all the same, so there is no way back.
			return nil
		}
	}
	m.noted = !m.removeNote()
	return err
}

// adopt makes the copy the log's files. Readers that hold the old ones finish with those.
func (m *Move) adopt() {
	l, to := m.log, m.to
	m.from.forget(l)
	to.enlist(l)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.dir, l.path = to, filepath.Join(to.path, l.id.String())
	l.home.Store(to)
	l.mark, m.mark = m.mark, l.mark
	for _, s := range l.segments {
		s.retire()
		s.file, s.index.file, s.syncedPages = to.files.Handle(l.segmentPath(s.base)), to.files.Handle(l.indexPath(s.base)), s.index.pages
		if x := s.aborts; x != nil {
			x.file, x.syncedPages = to.files.Handle(l.abortsPath(s.base)), x.pages
		}
		// The copy is of whatever the old disk gave back.
		s.integrity = &integrity{checked: []extent{{s.end.pos, math.MaxInt64}}}
	}
	for i, a := range l.asides {
		l.asides[i].path = filepath.Join(l.path, filepath.Base(a.path))
	}
	l.onDisk, l.newDirectory, l.newSegments, l.inheritedNames = true, false, false, false
	l.offsets.Synced, l.uncheckpointed = l.offsets.End, 0
	stopTimer(&l.flushTimer)
	// What the old directory has queued may never run.
	l.syncQueued, l.checkpointQueued, l.sweepQueued, l.watermarkQueued, l.asideQueued, l.compaction.boundQueued = false, false, false, false, false, false
	l.queueWatermark()
	l.queueAsideRemoval()
	l.queueBound()
	if l.trimQueued {
		l.trimQueued = false
		l.queueTrim()
	}
}

// clearSource takes step 4. If that fails, the source goes offline, since the note would condemn a log that came back.
func (m *Move) clearSource() {
	from := m.from
	path, err := from.discardStale(m.log.id)
	if err == nil {
		if from.trash.add(path, m.log.Settings().FileDeleteDelay); m.mark != nil {
			m.mark.release()
			err = from.marks.sync()
		}
	}
	if err != nil {
		from.fail(err)
	}
	m.removeNote()
}

// removeNote reports whether the note is durably gone. If not, the source is offline, and the next start decides.
func (m *Move) removeNote() bool {
	from, patience := m.from, deletePatience
	err := from.Err()
	if err == nil {
		if err = from.fs.Remove(m.notePath()); err == nil || errors.Is(err, fs.ErrNotExist) {
			err = awaitDescriptor(&patience, from.syncNames)
		}
	}
	if err != nil {
		from.fail(err)
	}
	return err == nil
}

func (m *Move) notePath() string { return filepath.Join(m.from.path, m.name.note(leavingSuffix)) }
