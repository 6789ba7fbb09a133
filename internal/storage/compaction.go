package storage

import (
	"context"
	"path/filepath"
	"time"

	"github.com/klamm-io/klamm/internal/disk"
	"github.com/klamm-io/klamm/internal/storage/compact"
	"github.com/klamm-io/klamm/internal/storage/storagepb"
)

// Compaction says how far a log is compacted. Notify is called when it changes.
type Compaction struct {
	// Cleaned is durable. No record below it has a later one of its key below it, or is part of a transaction.
	Cleaned int64
	// Bound is durable. Tombstones and markers below it may be gone, and so is all that they deleted.
	Bound int64
	// Due is the end of the tombstones and markers that only the bound keeps, or 0.
	Due int64
}

// cleaned is the part of a log's compaction that is saved. It changes only inside l.maintaining.
type cleaned struct {
	end, bound int64
	tombstones compact.Tombstones
}

// compaction is a log's state for the cleaner. The log's lock guards it.
type compaction struct {
	saved cleaned
	// committed, wanted and nextBound are what the log's owner last asked for.
	committed, wanted, nextBound int64
	due                          int64
	// swaps numbers the last swap that a checkpoint committed.
	swaps uint64
	// timer runs only while a review is owed, which is soon if no change under that backoff can bring it forward.
	timer   *time.Timer
	soon    bool
	backoff time.Duration
	// queued lasts from a review's submission to its start.
	queued, boundQueued bool
	// failed is set from a cleaning that fails until one that does not.
	failed  bool
	stopped bool
	// cancel abandons the cleaning under way, if there is one.
	cancel context.CancelFunc
}

// Compaction returns how far the log is compacted.
func (l *Log) Compaction() Compaction {
	l.mu.Lock()
	defer l.mu.Unlock()
	return Compaction{Cleaned: l.cleanedEnd(), Bound: l.compaction.saved.bound, Due: l.compaction.due}
}

// cleanedEnd needs l.mu.
func (l *Log) cleanedEnd() int64 {
	if l.Settings().Compact {
		return max(l.compaction.saved.end, l.offsets.Start)
	}
	return l.compaction.saved.end
}

// Commit lets the cleaner touch the records below a last stable offset. Unless the
// topic is compacted it does nothing, so call it again after Configure.
func (l *Log) Commit(stable int64) {
	if !l.Settings().Compact {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if stable = min(stable, l.offsets.End); stable != l.compaction.committed {
		l.compaction.committed = stable
		l.reviewSoon()
	}
}

// CleanTo has the log cleaned up to an offset once that is committed, however little of it is dirty.
func (l *Log) CleanTo(offset int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if offset != l.compaction.wanted {
		if l.compaction.wanted = offset; offset > l.cleanedEnd() {
			l.reviewSoon()
		}
	}
}

// RaiseBound soon moves the bound up to an offset, or as far as the log is cleaned.
func (l *Log) RaiseBound(offset int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.compaction.nextBound = max(l.compaction.nextBound, offset)
	l.queueBound()
}

// queueBound needs l.mu.
func (l *Log) queueBound() {
	c := &l.compaction
	if c.boundQueued || min(c.nextBound, l.cleanedEnd()) <= c.saved.bound {
		return
	}
	c.boundQueued = true
	l.dir.upkeep.submit(func() {
		l.maintaining.enter()
		err := l.saveCleaned(func(next *cleaned) {
			c.boundQueued, next.bound = false, max(next.bound, min(c.nextBound, l.cleanedEnd()))
		})
		l.maintaining.leave()
		l.report("saving the bound of tombstones", err)
		l.notify()
	})
}

// SetBound durably replaces the bound. It is for an empty log that is to copy
// one with that bound, and for a log that will never be given the rest of such a copy.
func (l *Log) SetBound(offset int64) error {
	l.maintaining.enter()
	defer l.maintaining.leave()
	l.mu.Lock()
	err := l.usable()
	l.mu.Unlock()
	if err == nil {
		err = l.settle(0)
	}
	if err != nil {
		return err
	}
	return l.saveCleaned(func(next *cleaned) { next.bound, l.compaction.nextBound = offset, offset })
}

// saveCleaned makes a change durable, and then lets it take effect. It runs
// inside l.maintaining, and calls change under l.mu.
func (l *Log) saveCleaned(change func(*cleaned)) error {
	l.mu.Lock()
	next, err := l.compaction.saved, l.usable()
	change(&next)
	l.mu.Unlock()
	if err == nil {
		err = l.dir.fault(l.settleReplace(l.writeCleaned(next)))
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if err == nil {
		l.compaction.saved = next
		l.queueBound()
	}
	l.reviewSoon()
	return err
}

func (l *Log) writeCleaned(c cleaned) error {
	return writeMessage(l.dir.fs, filepath.Join(l.path, compactionName), l.describeCleaned(c))
}

func (l *Log) describeCleaned(c cleaned) *storagepb.Compaction {
	state := &storagepb.Compaction{TopicId: l.id.TopicID[:], CleanedOffset: c.end, BoundOffset: c.bound}
	for _, t := range c.tombstones {
		state.Tombstones = append(state.Tombstones, &storagepb.Tombstones{EndOffset: t.End, HorizonMs: t.HorizonMs})
	}
	return state
}

func (c *cleaned) cut(end int64) { c.end, c.tombstones = min(c.end, end), c.tombstones.Below(end) }

// cutCleaned comes before a cut, since other records will have the offsets that go. It runs inside l.maintaining.
func (l *Log) cutCleaned(end int64) error {
	l.mu.Lock()
	c := &l.compaction
	if c.cancel != nil {
		c.cancel()
	}
	c.committed, c.nextBound, c.due, c.failed = min(c.committed, end), min(c.nextBound, end), 0, false
	l.reviewSoon()
	passed := c.saved.end > end
	l.mu.Unlock()
	if !passed {
		return nil
	}
	if err := l.saveCleaned(func(next *cleaned) { next.cut(end) }); !disk.IsFull(err) || l.dir.Err() != nil {
		return err
	}
	// The cut may be what frees the disk. Without the file, a start has the log cleaned afresh.
	err := l.dir.fs.RemoveAll(filepath.Join(l.path, compactionName))
	if err == nil {
		err = disk.Synced(l.dir.fs.SyncDir(l.path))
	}
	if err != nil {
		return l.dir.fault(err)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	c.saved.cut(end)
	return nil
}

// loadCleaned runs once the log's end is known. Without the file, the log is
// cleaned afresh, and the checkpoint knows which tombstones it has lost.
func (r *recovery) loadCleaned(checkpoint *storagepb.Checkpoint) error {
	if !r.hasCompaction {
		r.compaction.saved.bound = checkpoint.GetBoundOffset()
		return nil
	}
	c, name, state := &r.compaction.saved, filepath.Join(r.path, compactionName), new(storagepb.Compaction)
	switch data, err := disk.ReadFile(r.dir.fs, name); {
	case err != nil:
		return err
	case !decodeMessage(data, state) || string(state.GetTopicId()) != string(r.id.TopicID[:]) || min(state.GetCleanedOffset(), state.GetBoundOffset()) < 0:
		r.dir.logger.Warn("the record of a log's compaction is damaged; cleaning the log afresh", "file", name)
		c.bound = checkpoint.GetBoundOffset()
		return nil
	}
	c.end, c.bound = state.GetCleanedOffset(), state.GetBoundOffset()
	for _, t := range state.GetTombstones() {
		c.tombstones = append(c.tombstones, compact.Tombstone{End: t.GetEndOffset(), HorizonMs: max(t.GetHorizonMs(), 0)})
	}
	if c.end > r.offsets.End {
		c.cut(r.offsets.End)
		if err := r.writeCleaned(*c); !disk.IsFull(err) {
			return err
		}
		if err := r.dir.fs.Remove(name); err != nil {
			return err
		}
	}
	// The last process may not have lived to sync the name.
	return disk.Synced(r.dir.fs.SyncDir(r.path))
}
