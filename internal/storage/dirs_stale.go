package storage

import (
	"cmp"
	"errors"
	"io/fs"
	"path/filepath"

	"github.com/klamm-io/klamm/internal/disk"
	"github.com/klamm-io/klamm/internal/metadata"
)

// noteStale records, beside the metadata, that whatever the offline directories have of an arriving replica is from
// an earlier stay. A start that saw only that copy would otherwise serve it, and give out its later offsets again.
func (ds *Dirs) noteStale(spec Spec) {
	// A replica that goes offline raises the epoch, so a partition in its first has left nothing behind.
	if spec.LeaderEpoch == 0 || ds.FirstOffline() == nil {
		return
	}
	d := ds.metadata
	var errs error
	for _, text := range ds.roster.ids() {
		id, err := metadata.ParseID(text)
		if err != nil || ds.isOnline(id) {
			continue
		}
		var file disk.File
		name := moveName{key: spec.ID.markKey(), from: id}.note(staleSuffix)
		if file, err = d.fs.Create(filepath.Join(d.path, name)); err == nil {
			err = file.Close()
		}
		if !errors.Is(err, fs.ErrExist) {
			errs = cmp.Or(errs, d.fault(err))
		}
	}
	if err := cmp.Or(errs, d.syncNames()); err != nil {
		d.logger.Error("cannot record that an offline directory's copy of a replica, if it has one, is out of date", "partition", spec.ID.String(), "err", err)
	}
}

// settleStale sets aside the copy that a note of noteStale condemns, once its directory is back.
func (ds *Dirs) settleStale(r remnant) error {
	if d := ds.findOnline(r.from); d != nil && r.id.Topic != "" {
		err := d.setAside(r.id, "left this broker and came back while this directory was offline")
		if err == nil || errors.Is(err, fs.ErrNotExist) {
			err = cmp.Or(d.syncNames(), d.dropMark(r.key))
		}
		if err := d.Excuse(err); err != nil {
			return err
		}
	}
	if ds.mayBeOffline(r.from) {
		return nil
	}
	// The note must be gone for good before the replica can be in that directory again.
	return cmp.Or(r.in.fs.Remove(r.path()), r.in.syncNames())
}
