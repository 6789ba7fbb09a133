package storage

import (
	"errors"
	"io/fs"
	"slices"
	"time"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/disk"
)

// MoveStart durably raises the log's start to an offset not above its end, and
// has the segments below it removed soon.
func (l *Log) MoveStart(offset int64) error {
	l.maintaining.enter()
	defer l.maintaining.leave()
	moved, err := l.moveStart(offset)
	if !moved {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.queueTrim()
	return nil
}

// queueTrim needs l.mu.
func (l *Log) queueTrim() {
	if l.trimQueued {
		return
	}
	l.trimQueued = true
	l.dir.upkeep.submit(func() {
		l.maintaining.enter()
		defer l.maintaining.leave()
		l.report("trim", l.trim())
	})
}

// ApplyRetention removes the segments that are too old or too many, as far as
// they lie wholly below the last stable offset of the high watermark limit.
func (l *Log) ApplyRetention(limit int64, now time.Time) {
	l.maintaining.enter()
	defer l.maintaining.leave()
	_, err := l.moveStart(l.retainedStart(limit, now))
	if err == nil {
		err = l.trim()
	}
	l.report("retention", err)
}

func (l *Log) retainedStart(limit int64, now time.Time) (start int64) {
	settings := l.Settings()
	// What a tiered log may drop depends on the tier, which only its owner knows.
	if !settings.Delete || settings.Tier.Enabled {
		return 0
	}
	excess := l.SizeBytes() - settings.RetentionBytes
	l.mu.Lock()
	defer l.mu.Unlock()
	limit = l.lastStable(limit)
	for _, s := range l.segments {
		excess -= s.end.pos
		tooMuch := settings.RetentionBytes >= 0 && excess >= 0
		tooOld := settings.Retention != config.Forever && now.UnixMilli()-s.retentionMs() > settings.Retention.Milliseconds()
		if s.end.offset > limit || !tooMuch && !tooOld && s.end.offset > l.offsets.Start {
			break
		}
		start = s.end.offset
	}
	return start
}

// moveStart runs inside l.maintaining.
func (l *Log) moveStart(offset int64) (moved bool, err error) {
	l.mu.Lock()
	offsets, err := l.offsets, l.usable()
	if offset = min(offset, offsets.End); err == nil && offset > offsets.Start {
		err = l.dir.fault(l.materialize())
	}
	slot := l.mark
	l.mu.Unlock()
	if err != nil || offset <= offsets.Start {
		return false, err
	}
	// Otherwise a power cut could leave the log ending before its start.
	if offset > offsets.Synced {
		if err := l.Sync(); err != nil {
			return false, err
		}
	}
	if err = slot.update(func(m *mark) { m.start = offset }); err == nil {
		err = l.dir.marks.sync()
	}
	if err != nil {
		return false, l.dir.fault(err)
	}
	l.mu.Lock()
	l.offsets.Start, l.epochs, l.damage = offset, l.epochs.from(offset), l.damage.within(offset, l.offsets.End)
	l.mu.Unlock()
	l.notify()
	return true, nil
}

// trim removes the segments that lie wholly below the start. It runs inside l.maintaining.
func (l *Log) trim() error {
	count, err := l.countBelowStart()
	if count == 0 {
		return err
	}
	// The checkpoint carries producer state past the batches it came from. On a
	// full disk, getting space back matters more.
	if err := l.checkpoint(); err != nil && !disk.IsFull(err) {
		return err
	}
	l.mu.Lock()
	doomed := slices.Clone(l.segments[:count])
	l.segments = slices.Delete(l.segments, 0, count)
	l.mu.Unlock()
	var errs []error
	for _, s := range doomed {
		s.retire()
		errs = append(errs, l.removeIndexes(s.base), l.discardFile(s.file.Name()))
	}
	return errors.Join(append(errs, l.setOrigin(nil))...)
}

// countBelowStart first rolls the last segment, if nothing in it is wanted.
func (l *Log) countBelowStart() (count int, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.trimQueued = false
	if err := l.usable(); err != nil || len(l.segments) == 0 {
		return 0, err
	}
	if l.offsets.Start == l.offsets.End && l.active().base < l.offsets.End {
		err = l.dir.fault(l.roll(l.offsets.End, time.Now().UnixMilli()))
	}
	for count < len(l.segments)-1 && l.segments[count].end.offset <= l.offsets.Start {
		count++
	}
	return count, err
}

func (l *Log) discardFile(path string) error {
	err := l.dir.fs.Rename(path, path+deletedSuffix)
	switch {
	case err == nil:
		l.dir.trash.add(path+deletedSuffix, l.Settings().FileDeleteDelay)
	case !errors.Is(err, fs.ErrNotExist):
		return l.dir.fs.Remove(path) // A full disk may refuse even a rename.
	}
	return nil
}
