package storage

import "path/filepath"

// Delete closes logs and removes their data. When it returns nil, their names
// are durably free for new logs. A failure takes the directory offline, and the
// next start finishes the work.
func (d *Dir) Delete(logs []*Log) error {
	var slots []*markSlot
	var discarded []*Log
	for _, l := range logs {
		slot, onDisk := l.abandon()
		d.mu.Lock()
		delete(d.logs, l)
		d.mu.Unlock()
		if slot != nil {
			slots = append(slots, slot)
		}
		if onDisk && d.Err() == nil {
			discarded = append(discarded, l)
			if err := d.discard(l.id); err != nil {
				d.fail(err)
			}
		}
	}
	if len(discarded) > 0 {
		if err := d.syncNames(); err != nil {
			d.fail(err)
		}
	}
	if err := d.Err(); err != nil {
		return err
	}
	// Not before the new names are durable, or a power cut could bring a
	// directory back without the file that says whose it was.
	for _, l := range discarded {
		d.trash.add(filepath.Join(d.path, l.id.deletedName()), l.Settings().FileDeleteDelay)
	}
	for _, slot := range slots {
		slot.release()
	}
	return nil
}

// discard frees the name of a partition's directory.
func (d *Dir) discard(id PartitionID) error {
	path := filepath.Join(d.path, id.String())
	if err := d.fs.Rename(path, filepath.Join(d.path, id.deletedName())); err != nil {
		return d.fs.RemoveAll(path) // A full disk may refuse even a rename.
	}
	return nil
}
