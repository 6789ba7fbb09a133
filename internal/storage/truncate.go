package storage

import (
	"fmt"
	"slices"
	"time"
)

// A crash after any step of a cut leaves a sound log that is a prefix of the old one:
//
//  1. What stays is synced, and the checkpoint is made to describe no more.
//  2. The mark is durably lowered, so that the rest counts as never synced.
//  3. The rest is durably removed. Only then can anything be appended.
//
// The mark says when step 3 is under way, so that a start after a kill makes
// as much of it as was done durable.

// cut is what is to remain of a log.
type cut struct {
	end int64
	// kept counts the segments that stay, and last is the last of them as it will be.
	kept      int
	last      segment
	producers producers
	txns      *transactions
	// keepAside has what is cut moved to .cut files.
	keepAside bool
}

// Truncate durably removes every batch that ends after offset. At or below the
// start, it empties the log there. If damage hides the batch that would become
// the last, it fails with kerr.CorruptMessage, and Damage says where.
func (l *Log) Truncate(offset int64) error {
	return l.reshape(offset, func(old Offsets) error {
		if offset >= old.End {
			return nil
		}
		c, err := l.planCut(offset, false)
		if err == nil {
			err = l.applyCut(c)
		}
		if err == nil && offset < old.Start {
			if err = l.setOrigin(nil); err == nil {
				err = l.moveEmpty(offset)
			}
		}
		return err
	})
}

// Reset durably empties the log and makes it begin and end at start.
func (l *Log) Reset(start int64) error { return l.Restore(start, NoEpoch, State{}) }

// reshape runs a change of the log's bounds with all upkeep shut out.
func (l *Log) reshape(offset int64, change func(old Offsets) error) error {
	if offset < 0 {
		return fmt.Errorf("partition %s cannot be cut at the negative offset %d", l.id, offset)
	}
	l.maintaining.enter()
	l.mu.Lock()
	old, err := l.offsets, l.usable()
	l.mu.Unlock()
	if err == nil {
		err = change(old)
	}
	l.mu.Lock()
	l.queueAsideRemoval()
	changed := l.offsets != old
	l.mu.Unlock()
	l.maintaining.leave()
	if changed {
		l.notify()
	}
	return err
}

// settle gives the log a mark and a durable directory, and syncs it up to an offset.
func (l *Log) settle(offset int64) error {
	l.mu.Lock()
	err := l.dir.fault(l.materialize())
	l.newSegments = l.newSegments || l.newDirectory
	needed := l.newDirectory || l.offsets.Synced < offset
	l.mu.Unlock()
	if err != nil || !needed {
		return err
	}
	return l.Sync()
}

// applyCut runs inside l.maintaining.
func (l *Log) applyCut(c cut) error {
	l.mu.Lock()
	onDisk, oldEnd := l.onDisk, l.offsets.End
	l.mu.Unlock()
	if !onDisk {
		return nil
	}
	if err := l.settle(c.end); err != nil {
		return err
	}
	if err := l.cutCleaned(c.end); err != nil {
		return err
	}
	l.syncing.enter()
	defer l.syncing.leave()
	if c.keepAside && c.kept > 0 {
		if err := l.copyAside(&c.last, oldEnd); err != nil {
			return l.dir.fault(err)
		}
	}
	if err := l.checkpointCut(&c); err != nil {
		return l.dir.fault(err)
	}
	if err := l.adoptCut(&c); err != nil {
		return l.dir.fault(err)
	}
	// From here on the files hold more than the log does, so no write may follow a failure.
	err := l.dir.marks.sync()
	if patience := deletePatience; err == nil {
		err = awaitDescriptor(&patience, func() error { return l.cutFiles(&c, oldEnd) })
	}
	if err != nil {
		l.dir.fail(err)
		return l.dir.Err()
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if err := l.dir.fault(l.endCut()); err == nil && c.kept > 0 {
		// Without room for it now, the next append rolls.
		_ = l.dir.fault(l.roll(c.end, time.Now().UnixMilli()))
	}
	return l.dir.Err()
}

// adoptCut lowers the mark and the state in memory together.
func (l *Log) adoptCut(c *cut) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if err := l.setBounds(l.offsets.Start, c.end, true); err != nil {
		return err
	}
	for _, s := range l.segments[c.kept:] {
		s.retire()
	}
	l.segments, l.producers = slices.Delete(l.segments, c.kept, len(l.segments)), c.producers
	l.txns = c.txns
	l.pinProducers()
	if c.kept > 0 {
		if old := l.active().aborts; old != nil && old.file != c.last.aborts.file {
			old.retire()
		}
		*l.active() = c.last
	}
	return nil
}

// setBounds makes a log that is synced up to end stop there. It needs l.mu, and
// the caller then syncs the marks.
func (l *Log) setBounds(start, end int64, cutting bool) error {
	history, committed := l.epochs.before(end), min(l.highWatermark, end)
	last := history.holding(end - 1)
	if start == end {
		history, last = l.origin.epochsAt(start), epochStart{offset: end}
	}
	err := l.mark.update(func(m *mark) {
		*m = mark{start: start, synced: end, epoch: last.epoch, epochOffset: last.offset, highWatermark: committed, cutting: cutting}
	})
	if err != nil {
		return err
	}
	l.offsets, l.flushedTo = Offsets{Start: start, End: end, Synced: end}, end
	l.epochs, l.highWatermark, l.damage = history, committed, l.damage.within(start, end)
	l.cuts++
	return nil
}

// moveEmpty gives a log without segments or a checkpoint another start. It runs inside l.maintaining.
func (l *Log) moveEmpty(start int64) error {
	if err := l.settle(0); err != nil {
		return err
	}
	if err := l.cutCleaned(start); err != nil {
		return err
	}
	l.syncing.enter()
	defer l.syncing.leave()
	l.mu.Lock()
	err := l.setBounds(start, start, false)
	l.mu.Unlock()
	if err == nil {
		err = l.dir.marks.sync()
	}
	return l.dir.fault(err)
}
