package storage

import (
	"cmp"
	"errors"
	"io/fs"
	"path/filepath"
	"slices"

	"github.com/klamm-io/klamm/internal/disk"
)

// cleanKey names the slot whose synced field is one more than the broker epoch
// of a clean close. Being among the marks, it is lost whenever they all are.
var cleanKey = markKey{partition: -2}

const noCleanEpoch int64 = -1

var errClosed = errors.New("the data directory is closed")

// readCleanEpoch changes nothing.
func readCleanEpoch(fsys disk.FS, dir string) (int64, error) {
	data, err := disk.ReadFile(fsys, filepath.Join(dir, marksName))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return noCleanEpoch, err
	}
	for raw := range slices.Chunk(data[:len(data)-len(data)%slotBytes], slotBytes) {
		if key, value, ok := decodeSlot(raw); ok && key == cleanKey {
			return value.synced - 1, nil
		}
	}
	return noCleanEpoch, nil
}

// cleanEpoch returns the broker epoch that the last process recorded by closing
// with every log synced, or -1. Recover turns it to -1 if it finds anything lost.
func (d *Dir) cleanEpoch() int64 { return d.foundEpoch.Load() }

// setCleanEpoch sets what a successful Close after Recover records. Without a
// call, Close keeps the epoch that was found, unless something has been lost.
func (d *Dir) setCleanEpoch(epoch int64) { d.closingEpoch.Store(new(max(epoch, noCleanEpoch))) }

// noteClean durably records a clean close, or with noCleanEpoch that there was none.
func (t *markTable) noteClean(epoch int64) (err error) {
	value := mark{synced: epoch + 1, epochOffset: epoch + 1}
	switch {
	case t.clean.get().synced == value.synced:
		return nil
	case t.clean == nil:
		t.clean, err = t.allocate(cleanKey, value)
	default:
		err = t.clean.update(func(m *mark) { *m = value })
	}
	if err != nil {
		return err
	}
	return t.sync()
}

// Close syncs and closes every log and unlocks the directory. After Close or
// Abandon it does nothing.
func (d *Dir) Close() error {
	if !d.stopWork() {
		return nil
	}
	d.markWatermarks()
	logs := d.allLogs()
	d.syncTogether(logs)
	err := inParallel(len(logs), parallelSyncs, func(i int) error { return logs[i].close() })
	if d.marks != nil {
		if d.Err() == nil {
			err = errors.Join(err, d.marks.sync())
		}
		if err == nil && d.Err() == nil && d.recovered.Load() {
			err = d.recordClean()
		}
		err = errors.Join(err, d.marks.file.Close())
	}
	return errors.Join(cmp.Or(d.Err(), err), d.unlock())
}

func (d *Dir) recordClean() error {
	epoch := d.cleanEpoch()
	if set := d.closingEpoch.Load(); set != nil {
		epoch = *set
	} else if d.lost.Load() {
		return nil
	}
	err := d.marks.noteClean(epoch)
	if _, failedSync := errors.AsType[*disk.SyncError](err); !failedSync && disk.IsFull(err) {
		return nil // The next start counts as unclean, which is safe.
	}
	return err
}

// Abandon ends the directory's use as a kill would: it waits for the disk work
// under way, starts no more, and releases the files and the lock.
func (d *Dir) Abandon() {
	if !d.stopWork() {
		return
	}
	for _, l := range d.allLogs() {
		l.abandon()
	}
	if d.marks != nil {
		_ = d.marks.file.Close() // Nothing is promised, so nothing can fail.
	}
	_ = d.unlock()
}

// stopWork ends the background work, and reports whether it was the first to.
func (d *Dir) stopWork() bool {
	if d.closed.Swap(true) {
		return false
	}
	d.stopScrub()
	d.scrubbing.Wait()
	d.cleaner.stop()
	d.cleaner.workers.stop()
	d.trash.stop()
	d.written.stop()
	d.watermarks.stop()
	d.upkeep.stop()
	d.syncs.stop()
	return true
}
