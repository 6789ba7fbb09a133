package storage

import (
	"cmp"
	"errors"
	"path/filepath"
	"sync"
	"sync/atomic"

	"github.com/klamm-io/klamm/internal/disk"
)

// manyLogs is how many logs must need a sync for it to pay to sync the whole volume, with what others have written to it.
const manyLogs = 256

// syncNames makes the directory's own entries durable.
func (d *Dir) syncNames() error { return d.syncNamesAfter(d.nameSyncs.Load()) }

// syncNamesAfter is syncNames for the entries that were made while nameSyncs had
// a value. Any later sync serves, so the first syncs of many logs share one.
func (d *Dir) syncNamesAfter(begun uint64) error {
	d.syncingNames.enter()
	defer d.syncingNames.leave()
	if err := d.Err(); err != nil || d.namesSynced > begun {
		return err
	}
	number := d.nameSyncs.Add(1)
	err := d.fault(disk.Synced(d.fs.SyncDir(d.path)))
	if err == nil {
		d.namesSynced = number
	}
	return err
}

// tip is a log's end at some moment. While it stays the same, nothing has been written.
type tip struct {
	end    int64
	cuts   uint64
	active *segment
}

// tip needs l.mu, and is zero if the log has nothing to sync.
func (l *Log) tip() tip {
	if l.offsets.Synced == l.offsets.End || len(l.segments) == 0 {
		return tip{}
	}
	return tip{end: l.offsets.End, cuts: l.cuts, active: l.active()}
}

// volumeSync is a sync of the whole volume, and where a log ended before that began.
type volumeSync struct {
	by     disk.Syncer
	covers tip
}

// syncTogether syncs logs with one sync of their volume, if they are many and
// the system can. The caller syncs each afterwards, which is free for those
// that this has served, and reports any failure.
func (d *Dir) syncTogether(logs []*Log) {
	var unsynced []*Log
	var tips []tip
	for _, l := range logs {
		l.mu.Lock()
		if at := l.tip(); at != (tip{}) && l.dir == d {
			unsynced, tips = append(unsynced, l), append(tips, at)
		}
		l.mu.Unlock()
	}
	if len(unsynced) < d.manyLogs || d.Err() != nil {
		return
	}
	// No gate is held meanwhile, so a write that waits for its own sync does not wait for this one.
	by, err := d.fs.SyncVolume(filepath.Join(d.path, lockName))
	if _, failed := errors.AsType[*disk.SyncError](err); failed {
		d.fail(err)
		for _, l := range d.allLogs() {
			l.unsettle()
		}
	}
	if err == nil {
		_ = inParallel(len(unsynced), parallelUpkeep, func(i int) error { return unsynced[i].sync(volumeSync{by, tips[i]}) })
	}
}

// unsettle has the next start write again what a failed sync may have dropped.
func (l *Log) unsettle() {
	l.syncing.enter()
	defer l.syncing.leave()
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.tip() != (tip{}) && l.mark != nil {
		_ = l.mark.update(func(m *mark) { m.unsettled = true }) // The directory is offline already.
	}
}

// sweep syncs the logs that were written since the last sweep, and checkpoints
// those for which it pays. It takes one place in the queue of upkeep however many
// they are, so that the checkpoints and trims of busy logs do not wait behind them.
func (d *Dir) sweep() {
	logs := d.written.take()
	d.syncTogether(logs)
	_ = inParallel(len(logs), parallelUpkeep, func(i int) error {
		if !d.closed.Load() {
			logs[i].report("checkpoint", logs[i].checkpointIfWorthwhile())
		}
		return nil
	})
}

// inParallel does work for every index below count, on at most limit goroutines,
// and returns the error of the lowest index that had one.
func inParallel(count, limit int, work func(i int) error) error {
	errs := make([]error, count)
	var next atomic.Int64
	var running sync.WaitGroup
	for range min(count, max(limit, 1)) {
		running.Go(func() {
			for i := int(next.Add(1) - 1); i < count; i = int(next.Add(1) - 1) {
				errs[i] = work(i)
			}
		})
	}
	running.Wait()
	return cmp.Or(errs...)
}
