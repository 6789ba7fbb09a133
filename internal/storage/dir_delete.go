package storage

import (
	"fmt"
	"path/filepath"
	"time"
)

// Delete closes logs and removes their data. When it returns nil, their names
// are durably free for new logs. A failure takes the directory offline, and the
// next start finishes the work.
func (d *Dir) Delete(logs []*Log) error {
	var slots []*markSlot
	renamed := false
	for _, l := range logs {
		slot, onDisk := l.abandon()
		d.mu.Lock()
		delete(d.logs, l)
		d.mu.Unlock()
		if slot != nil {
			slots = append(slots, slot)
		}
		if onDisk && d.Err() == nil {
			renamed = true
			if err := d.discard(l.id, l.Settings().FileDeleteDelay); err != nil {
				d.fail(err)
			}
		}
	}
	if !renamed {
		return d.Err()
	}
	if err := d.syncNames(); err != nil {
		d.fail(err)
		return d.Err()
	}
	for _, slot := range slots {
		slot.release()
	}
	return nil
}

// discard frees the name of a partition's directory at once and its space after a delay.
func (d *Dir) discard(id PartitionID, delay time.Duration) error {
	path := filepath.Join(d.path, id.String())
	// The topic's name is left out, since it may leave no room for a suffix.
	doomed := filepath.Join(d.path, fmt.Sprintf("%x.%d%s", id.TopicID[:], id.Partition, deletedSuffix))
	if err := d.fs.Rename(path, doomed); err != nil {
		return d.fs.RemoveAll(path) // A full disk may refuse even a rename.
	}
	d.trash.add(doomed, delay)
	return nil
}
