package storage

import (
	"path/filepath"
	"time"

	"github.com/klamm-io/klamm/internal/disk"
)

// deletePatience is how long a deletion waits for a free descriptor. Changes of metadata wait with it.
const deletePatience = 10 * time.Second

// Delete closes logs and removes their data. When it returns nil, their names
// are durably free for new logs. A failure takes the directory offline, and the
// next start finishes the work.
func (d *Dir) Delete(logs []*Log) error {
	if d.closed.Load() {
		return errClosed
	}
	var slots []*markSlot
	var discarded []*Log
	var names []string
	patience := deletePatience
	for _, l := range logs {
		slot, onDisk := l.abandon()
		d.forget(l)
		if slot != nil {
			slots = append(slots, slot)
		}
		if onDisk && d.Err() == nil {
			name := d.freeDeletedName(l.id)
			discarded, names = append(discarded, l), append(names, name)
			if err := awaitDescriptor(&patience, func() error { return d.discard(l.id, name) }); err != nil {
				d.fail(err)
			}
		}
	}
	if len(discarded) > 0 {
		if err := awaitDescriptor(&patience, d.syncNames); err != nil {
			d.fail(err)
		}
	}
	if err := d.Err(); err != nil {
		return err
	}
	// Not before the new names are durable, or a power cut could bring a
	// directory back without the file that says whose it was.
	for i, l := range discarded {
		d.trash.add(filepath.Join(d.path, names[i]), l.Settings().FileDeleteDelay)
	}
	for _, slot := range slots {
		slot.release()
	}
	if len(slots) == 0 {
		return nil
	}
	// The partition may come back here, and must not meet its old mark after a power cut.
	return d.fault(d.marks.sync())
}

// awaitDescriptor repeats a step that cannot open a file, until patience is used up.
func awaitDescriptor(patience *time.Duration, step func() error) error {
	for ; ; *patience -= syncRetryDelay {
		if err := step(); !disk.IsOutOfFiles(err) || *patience <= 0 {
			return err
		}
		time.Sleep(syncRetryDelay)
	}
}

// freeDeletedName never repeats itself, since a partition can leave this directory many times.
func (d *Dir) freeDeletedName(id PartitionID) string {
	for {
		name := id.deletedName(d.deletions.Add(1) - 1)
		if _, err := d.fs.Stat(filepath.Join(d.path, name)); err != nil {
			return name
		}
	}
}

// discard frees the name of a partition's directory.
func (d *Dir) discard(id PartitionID, deletedName string) error {
	path := filepath.Join(d.path, id.String())
	if err := d.fs.Rename(path, filepath.Join(d.path, deletedName)); err != nil {
		return d.fs.RemoveAll(path) // A full disk may refuse even a rename.
	}
	return nil
}
