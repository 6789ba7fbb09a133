package storage

import (
	"errors"
	"io/fs"
	"path/filepath"
	"time"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/disk"
)

// syncRetryDelay spaces the attempts at a sync that could not open its files.
const syncRetryDelay = 100 * time.Millisecond

// RequestSync has everything appended so far synced soon, and the log's Notify
// called then. Requests that arrive during a sync share the next one.
func (l *Log) RequestSync() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.queueSync()
}

func (l *Log) queueSync() {
	if l.offsets.Synced == l.offsets.End {
		// No sync will clear a timer that has fired, and it would block the next.
		stopTimer(&l.flushTimer)
		return
	}
	if l.syncQueued {
		return
	}
	l.syncQueued = true
	l.dir.syncs.submit(func() {
		if err := l.Sync(); disk.IsOutOfFiles(err) {
			time.AfterFunc(syncRetryDelay, l.RequestSync)
		}
	})
}

// syncPlan is the work of one sync, fixed under the log's lock and done outside it.
type syncPlan struct {
	end                       int64
	epochs                    epochs
	files                     []*disk.Handle
	newDirectory, newSegments bool
	namedAt                   uint64
	mark                      *markSlot
	by                        disk.Syncer
}

// Sync makes everything appended so far durable.
func (l *Log) Sync() error { return l.sync(volumeSync{}) }

// sync builds on an earlier sync of the volume, unless the log has been written since.
func (l *Log) sync(earlier volumeSync) error {
	l.syncing.enter()
	plan, err := l.planSync(earlier)
	if err != nil || len(plan.files) == 0 && !plan.newSegments {
		l.syncing.leave()
		return err
	}
	began := time.Now()
	err = l.carryOut(plan)
	l.dir.metrics.syncSeconds.Observe(time.Since(began).Seconds())
	err = l.finishSync(plan, err)
	l.syncing.leave()
	l.notify()
	return err
}

func (l *Log) planSync(earlier volumeSync) (syncPlan, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.syncQueued = false
	if err := l.usable(); err != nil {
		return syncPlan{}, err
	}
	plan := syncPlan{end: l.offsets.End, epochs: l.epochs, newDirectory: l.newDirectory, newSegments: l.newSegments, namedAt: l.namedAt, mark: l.mark}
	if plan.by = earlier.by; plan.by == nil || l.tip() != earlier.covers {
		plan.by = l.dir.oneByOne
	}
	for _, s := range l.segments[l.segmentIndex(l.offsets.Synced):] {
		if s.end.offset > max(s.base, l.offsets.Synced) {
			s.file.Hold()
			plan.files = append(plan.files, s.file)
		}
	}
	if l.inheritedNames && len(plan.files) > 0 {
		plan.newSegments, l.inheritedNames = true, false
	}
	l.newSegments = false
	stopTimer(&l.flushTimer)
	return plan, nil
}

func (l *Log) carryOut(plan syncPlan) (err error) {
	for _, f := range plan.files {
		if err == nil {
			err = f.SyncBy(plan.by)
		}
		f.Release()
	}
	if err == nil && plan.newDirectory {
		// A start on a full disk may have been unable to put a lost id back.
		if err = disk.SyncFile(l.dir.fs, plan.by, filepath.Join(l.path, topicIDName)); errors.Is(err, fs.ErrNotExist) {
			err = nil
		}
	}
	if err == nil && plan.newSegments {
		err = disk.Synced(plan.by.SyncDir(l.path))
	}
	if err == nil && plan.newDirectory {
		err = l.dir.syncNamesAfter(plan.namedAt)
	}
	// The mark is written before anyone hears of the sync, so that after a kill
	// no acknowledged batch can be mistaken for a torn tail.
	_, failed := errors.AsType[*disk.SyncError](err)
	if plan.mark != nil && (err == nil || failed) {
		markErr := plan.mark.update(func(m *mark) {
			if m.unsettled = failed; !failed && plan.end > m.synced {
				last := plan.epochs.holding(plan.end - 1)
				m.synced, m.epoch, m.epochOffset = plan.end, last.epoch, last.offset
			}
		})
		// A file system that copies on write may have no room for it. The data is safe all the same.
		if !disk.IsFull(markErr) {
			err = errors.Join(err, markErr)
		}
	}
	return err
}

func (l *Log) finishSync(plan syncPlan, err error) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if err != nil {
		l.newSegments = l.newSegments || plan.newSegments
		return l.dir.fault(err)
	}
	l.offsets.Synced = plan.end
	l.newDirectory = l.newDirectory && !plan.newDirectory
	if l.uncheckpointed >= checkpointBytes {
		l.queueCheckpoint()
	}
	return nil
}

// armTimers needs l.mu.
func (l *Log) armTimers() {
	if l.closed {
		return
	}
	if !l.sweepQueued {
		l.sweepQueued = true
		l.dir.written.add(l, l.dir.settings().CheckpointInterval)
	}
	if interval := l.Settings().FlushInterval; l.flushTimer == nil && interval != config.Forever {
		l.flushTimer = time.AfterFunc(interval, l.RequestSync)
	}
}

// report logs a failure of background work, unless it has been reported as the directory's.
func (l *Log) report(work string, err error) {
	if err == nil || disk.IsFull(err) {
		return
	}
	l.mu.Lock()
	usable := l.usable() == nil
	l.mu.Unlock()
	if usable {
		l.Dir().logger.Warn("background work on a log failed", "work", work, "partition", l.id.String(), "err", err)
	}
}
