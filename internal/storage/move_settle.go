package storage

import (
	"cmp"
	"errors"
	"io/fs"
	"path/filepath"
	"slices"

	"github.com/klamm-io/klamm/internal/disk"
	"github.com/klamm-io/klamm/internal/metadata"
)

// remnant is a staging directory or a note that a start has found.
type remnant struct {
	moveName
	in     *Dir
	suffix string
	// id has no topic name unless the partition is still placed on this node.
	id PartitionID
}

func (r remnant) path() string { return filepath.Join(r.in.path, r.note(r.suffix)) }

// settleMoves finishes the moves that the last process had committed, and undoes the others. It comes before
// locate, which then finds each log at most once. What only an offline directory could decide is left for a later start.
func (ds *Dirs) settleMoves(specs []Spec) error {
	found, err := ds.findRemnants(specs)
	if len(found) == 0 || err != nil {
		return err
	}
	// What is decided here must not rest on names that a power cut could take back.
	for _, d := range ds.Online() {
		if err := d.Excuse(d.syncNames()); err != nil {
			return err
		}
	}
	committed := map[moveName]bool{}
	for _, r := range found {
		if r.suffix != futureSuffix && r.in.Err() == nil {
			committed[r.moveName] = true
		}
	}
	// The notes go last, as they are what vouches for the copies.
	for _, copies := range []bool{true, false} {
		for _, r := range found {
			switch {
			case r.in.Err() != nil || r.suffix == staleSuffix || copies != (r.suffix == futureSuffix):
				continue
			case copies:
				err = r.settleCopy(committed[r.moveName], ds.mayBeOffline(r.from))
			default:
				err = r.settleNote(ds.mayBeOffline(r.to))
			}
			if err := r.in.Excuse(err); err != nil {
				return err
			}
		}
	}
	for _, r := range found {
		if r.suffix == staleSuffix {
			if err := ds.settleStale(r); err != nil {
				return err
			}
		}
	}
	return nil
}

func (ds *Dirs) findRemnants(specs []Spec) (found []remnant, err error) {
	for _, d := range ds.Online() {
		entries, err := d.fs.ReadDir(d.path)
		if err := d.Excuse(err); err != nil {
			return nil, err
		}
		for _, e := range entries {
			if name, suffix, ok := parseMoveName(e.Name); ok {
				r := remnant{moveName: name, in: d, suffix: suffix}
				if i := slices.IndexFunc(specs, func(s Spec) bool { return s.ID.markKey() == name.key }); i >= 0 {
					r.id = specs[i].ID
				}
				found = append(found, r)
			}
		}
	}
	return found, nil
}

// mayBeOffline is false for a directory that works, and for one that is gone for good.
func (ds *Dirs) mayBeOffline(id metadata.ID) bool {
	return (ds.FirstOffline() != nil || ds.awaited > 0) && !ds.isOnline(id)
}

func (ds *Dirs) isOnline(id metadata.ID) bool { return ds.findOnline(id) != nil }

func (ds *Dirs) findOnline(id metadata.ID) *Dir {
	for _, d := range ds.Online() {
		if d.identity != nil && d.identity.DirectoryID == id {
			return d
		}
	}
	return nil
}

func (r remnant) settleCopy(committed, sourceIsOffline bool) error {
	d, target := r.in, filepath.Join(r.in.path, r.id.String())
	var err error
	if r.id.Topic != "" {
		switch _, err = d.fs.Stat(target); {
		case !errors.Is(err, fs.ErrNotExist): // The partition has been placed here afresh since, and the mark is its own.
		case committed:
			d.logger.Info("finishing the move of a replica between directories", "partition", r.id.String(), "to", d.path)
			if err := d.fs.Rename(r.path(), target); err != nil {
				return err
			}
			return d.syncNames()
		case sourceIsOffline:
			d.undecided = append(d.undecided, r.key)
			return nil
		default:
			err = d.dropMark(r.key)
		}
	}
	if err != nil {
		return err
	}
	// A new name first, so that no note ever vouches for a part of the copy.
	if err := d.discardPath(r.path(), r.partition()); err != nil {
		return err
	}
	return d.syncNames()
}

func (r remnant) partition() PartitionID {
	return PartitionID{TopicID: r.key.topic, Partition: r.key.partition}
}

func (r remnant) settleNote(destinationIsOffline bool) error {
	d := r.in
	// Recover deletes a partition that is no longer placed here.
	if r.suffix == leavingSuffix && r.id.Topic != "" {
		if err := cmp.Or(r.clearStale(), d.dropMark(r.key)); err != nil {
			return err
		}
	}
	var err error
	if !destinationIsOffline {
		err = d.fs.Remove(r.path())
	} else if r.suffix == leavingSuffix {
		err = d.fs.Rename(r.path(), filepath.Join(d.path, r.note(movedSuffix)))
	}
	return cmp.Or(err, d.syncNames())
}

// clearStale keeps the source for the operator unless the copy has been seen.
func (r remnant) clearStale() (err error) {
	d := r.in
	if d.set.isOnline(r.to) {
		_, err = d.discardStale(r.id)
	} else if err = d.setAside(r.id, "was moved to a directory that is offline or gone"); err == nil || errors.Is(err, fs.ErrNotExist) {
		err = d.syncNames()
	}
	return err
}

// discardStale durably gives a moved partition's directory, if it has one, the name of a deleted one, and returns that.
func (d *Dir) discardStale(id PartitionID) (path string, err error) {
	name := d.freeDeletedName(id)
	patience := deletePatience
	err = awaitDescriptor(&patience, func() error { return d.discard(id, name) })
	if err == nil {
		err = awaitDescriptor(&patience, d.syncNames)
	}
	return filepath.Join(d.path, name), err
}

// discardPath is discard for a staging directory. Recover has it removed.
func (d *Dir) discardPath(path string, id PartitionID) error {
	if err := d.fs.Rename(path, filepath.Join(d.path, d.freeDeletedName(id))); !disk.IsFull(err) {
		return err
	}
	return d.fs.RemoveAll(path)
}

// dropMark durably frees a slot of the marks, which are not yet open.
func (d *Dir) dropMark(key markKey) error {
	name := filepath.Join(d.path, marksName)
	data, err := disk.ReadFile(d.fs, name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	for pos := 0; pos+slotBytes <= len(data); pos += slotBytes {
		if found, _, ok := decodeSlot(data[pos : pos+slotBytes]); ok && found == key {
			clear(data[pos : pos+slotBytes])
		}
	}
	file, err := d.fs.Open(name)
	if err != nil {
		return err
	}
	// All of it is written, since the last process may have freed the slot and seen its sync fail.
	if _, err = file.WriteAt(data, 0); err == nil {
		err = disk.Synced(file.Sync())
	}
	return errors.Join(err, file.Close())
}
