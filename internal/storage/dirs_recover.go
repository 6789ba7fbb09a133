package storage

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"

	"github.com/klamm-io/klamm/internal/disk"
)

// trace is what a directory has of a partition, from the weakest sign to the strongest.
type trace int

const (
	noTrace trace = iota
	// byName is a directory of the partition's name that has lost its topic id.
	byName
	byMark
	// bySyncedMark is the mark of records whose files are gone.
	bySyncedMark
	byFiles
)

// Recover is Dir.Recover for each log in the directory that has it. A log of which
// there is no trace is offline while any directory is, since it may be there.
// It is an error if a directory has left without the operator's word. Otherwise it is placed afresh, and listed by Lost.
func (ds *Dirs) Recover(ctx context.Context, version uint64, specs []Spec, tombstones Tombstones) ([]*Log, error) {
	if !ds.AreSeveral() {
		return ds.logDirs[0].Recover(ctx, version, specs, tombstones)
	}
	if err := ds.settleMoves(specs); err != nil {
		return nil, err
	}
	homes, err := ds.locate(specs)
	if err != nil {
		return nil, err
	}
	if err := ds.forgetAwaited(specs, homes); err != nil {
		return nil, err
	}
	offline := ds.FirstOffline()
	for i, home := range homes {
		if home == nil && offline != nil {
			homes[i] = offline
		} else if home == nil {
			if homes[i] = ds.choose(); ds.hadSeveral {
				ds.lost = append(ds.lost, specs[i].ID)
			}
		}
	}
	logs, errs := make([]*Log, len(specs)), make([]error, len(ds.logDirs))
	ds.each(ds.logDirs, func(n int, d *Dir) {
		var places []int
		var own []Spec
		for i, home := range homes {
			if home == d {
				places, own = append(places, i), append(own, specs[i])
			}
		}
		var recovered []*Log
		recovered, errs[n] = d.recoverOrFail(ctx, version, own, tombstones)
		for i, l := range recovered {
			logs[places[i]] = l
		}
	})
	if err := errors.Join(errs...); err != nil {
		return nil, err
	}
	for _, l := range logs {
		if l.mark == nil {
			ds.willRecord(l)
		}
	}
	return logs, nil
}

// Lost returns the partitions that Recover placed afresh on a node that has had several
// directories. Each is new to the node, or was in a directory that is gone.
func (ds *Dirs) Lost() []PartitionID { return ds.lost }

// recoverOrFail returns logs that refuse everything if the directory is, or goes, offline.
func (d *Dir) recoverOrFail(ctx context.Context, version uint64, specs []Spec, tombstones Tombstones) (logs []*Log, err error) {
	if d.Err() == nil {
		if logs, err = d.Recover(ctx, version, specs, tombstones); err == nil || ctx.Err() != nil {
			return logs, err
		}
		if err := d.Excuse(err); err != nil {
			return nil, err
		}
	}
	for _, l := range d.allLogs() {
		l.abandon()
		d.forget(l)
	}
	for _, spec := range specs {
		logs = append(logs, d.NewLog(spec))
	}
	return logs, nil
}

// locate returns the directory of each log, or nil. It changes nothing.
func (ds *Dirs) locate(specs []Spec) ([]*Dir, error) {
	traces, errs := make([][]trace, len(ds.logDirs)), make([]error, len(ds.logDirs))
	ds.each(ds.logDirs, func(n int, d *Dir) {
		if d.Err() == nil {
			traces[n], errs[n] = d.traces(specs)
			errs[n] = d.Excuse(errs[n])
		}
	})
	homes, best := make([]*Dir, len(specs)), make([]trace, len(specs))
	for n, d := range ds.logDirs {
		for i, found := range traces[n] {
			if found == byFiles && best[i] == byFiles {
				return nil, foundTwice(specs[i].ID, homes[i], d)
			}
			if found > best[i] {
				homes[i], best[i] = d, found
			}
		}
	}
	return homes, errors.Join(errs...)
}

// foundTwice leaves the choice to the operator, since either copy may have records that the other lacks.
func foundTwice(id PartitionID, a, b *Dir) error {
	err := fmt.Errorf("partition %s is in both %s and %s: move the copy that is out of date elsewhere", id, a.path, b.path)
	if a.foundVersion == b.foundVersion {
		return err
	}
	if b.foundVersion < a.foundVersion {
		a = b
	}
	return fmt.Errorf("%w; the one that was used less recently is %s", err, filepath.Join(a.path, id.String()))
}

func (d *Dir) traces(specs []Spec) ([]trace, error) {
	data, err := disk.ReadFile(d.fs, filepath.Join(d.path, marksName))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	marked := map[markKey]trace{}
	for raw := range slices.Chunk(data[:len(data)-len(data)%slotBytes], slotBytes) {
		if key, value, ok := decodeSlot(raw); ok && key == versionKey {
			d.foundVersion = value.synced
		} else if ok && value.synced > 0 {
			marked[key] = bySyncedMark
		} else if ok {
			marked[key] = byMark
		}
	}
	for _, key := range d.undecided {
		delete(marked, key)
	}
	entries, err := d.fs.ReadDir(d.path)
	if err != nil {
		return nil, err
	}
	named := map[string]bool{}
	for _, e := range entries {
		named[e.Name] = e.IsDir
	}
	traces := make([]trace, len(specs))
	for i, spec := range specs {
		if traces[i] = marked[spec.ID.markKey()]; !named[spec.ID.String()] {
			continue
		}
		if traces[i] != noTrace {
			traces[i] = byFiles
			continue
		}
		data, err := disk.ReadFile(d.fs, filepath.Join(d.path, spec.ID.String(), topicIDName))
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		if id, readable := decodeTopicID(data); !readable {
			traces[i] = byName
		} else if id == spec.ID.TopicID {
			traces[i] = byFiles
		}
	}
	return traces, nil
}
