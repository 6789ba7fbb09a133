package storage

import (
	"errors"
	"fmt"

	"github.com/klamm-io/klamm/internal/disk"
)

// versionKey names the slot whose synced field is the version of the last
// metadata acted on. No partition has this key. The slot is durable before any
// log is written, so a table without it has been lost.
var versionKey = markKey{partition: -1}

var errOldMetadata = errors.New("the metadata is older than the data: on a single node, restore the whole data directory from one backup; " +
	"in a cluster whose quorum was recovered, keep a copy of the directory and start with an empty one")

// noteMetadata records that the node acts on a version of the metadata, which
// must be durable already. Calls must not overlap. Like any mark it is not
// synced, so it can be left too low but never too high.
func (d *Dir) noteMetadata(version uint64) {
	if d.Err() != nil || d.closed.Load() {
		return
	}
	err := d.marks.noteVersion(version)
	if _, failedSync := errors.AsType[*disk.SyncError](err); failedSync || err != nil && !disk.IsFull(err) {
		d.fail(err)
	}
}

func (t *markTable) noteVersion(version uint64) (err error) {
	value := mark{synced: int64(version), epochOffset: int64(version)}
	if t.version != nil {
		return t.version.update(func(m *mark) { *m = value })
	}
	// The slot vouches for the others, so it must not reach the disk before them.
	if err := t.sync(); err != nil {
		return err
	}
	if t.version, err = t.allocate(versionKey, value); err != nil {
		return err
	}
	return t.sync()
}

// checkVersion refuses metadata that has forgotten changes. It would give out
// producer ids again, whose writes would be dropped as retries.
func (d *Dir) checkVersion(version uint64) error {
	if seen := uint64(d.marks.version.get().synced); version < seen {
		return fmt.Errorf("%s has been used with version %d of the cluster's metadata, which now has version %d: %w",
			d.path, seen, version, errOldMetadata)
	}
	return nil
}
