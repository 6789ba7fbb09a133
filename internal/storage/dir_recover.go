package storage

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/disk"
	"github.com/klamm-io/klamm/internal/metadata"
)

// Spec describes a log that the metadata places in the directory.
type Spec struct {
	ID       PartitionID
	Settings *config.Topic
	// LeaderEpoch is the partition's current epoch, which no stored batch can exceed.
	LeaderEpoch int32
	// Notify is called, with no lock held, when the log's synced end or start
	// moves, damage is found or its directory goes offline. It must not wait for the log.
	Notify func()
}

// Tombstones tells which topics were deleted, and which partitions exist, here or elsewhere.
type Tombstones interface {
	WasDeleted(metadata.ID) bool
	NameWasDeleted(topic string) bool
	Has(topic metadata.ID, partition int32) bool
	HasName(topic string, partition int32) bool
}

// firstPartition returns the name of some partition's directory, if there is any.
func (d *Dir) firstPartition() (string, error) {
	entries, err := d.fs.ReadDir(d.path)
	for _, e := range entries {
		if _, ok := parsePartitionDir(e.Name); ok && e.IsDir {
			return e.Name, nil
		}
	}
	return "", err
}

// Recover returns a log for each spec, and deletes the partitions that were
// deleted or placed elsewhere. The specs and tombstones come from the metadata of
// the given version. A version lower than one noted before, or data that the
// metadata knows nothing of, is an error, found before anything is changed.
func (d *Dir) Recover(ctx context.Context, version uint64, specs []Spec, tombstones Tombstones) ([]*Log, error) {
	marks, slots, damaged, err := openMarks(d.fs, filepath.Join(d.path, marksName))
	if err != nil {
		return nil, err
	}
	d.marks = marks
	logs, byName := make([]*Log, len(specs)), make(map[string]*Log, len(specs))
	for i, spec := range specs {
		l := d.NewLog(spec)
		l.mark = slots[spec.ID.markKey()]
		delete(slots, spec.ID.markKey())
		logs[i], byName[spec.ID.String()] = l, l
	}
	tidying, err := d.survey(byName, tombstones)
	if err != nil {
		return nil, err
	}
	if err := d.checkVersion(version); err != nil {
		return nil, err
	}
	if err := marks.noteClean(noCleanEpoch); err != nil {
		return nil, fmt.Errorf("clearing the record of a clean stop: %w", err)
	}
	d.reportLostMarks(logs, damaged)
	for _, tidy := range tidying {
		if err := tidy(); err != nil {
			return nil, err
		}
	}
	// This also covers names that the last process made and did not live to sync.
	if err := d.syncNames(); err != nil {
		return nil, err
	}
	if err := d.resumeDeletions(); err != nil {
		return nil, err
	}
	for key, slot := range slots {
		if slices.Contains(d.undecided, key) {
			marks.stale[key] = slot
		} else {
			slot.release()
		}
	}
	if err := d.recoverLogs(ctx, logs, specs); err != nil {
		return nil, err
	}
	// Slots were freed and high watermarks lowered, which must last before anything is written.
	if marks.unsynced.Load() {
		if err := marks.sync(); err != nil {
			return nil, err
		}
	}
	if d.noteMetadata(version); d.Err() != nil {
		return nil, d.Err()
	}
	if d.lost.Load() {
		d.foundEpoch.Store(noCleanEpoch)
	}
	d.recovered.Store(true)
	d.startScrub()
	return logs, nil
}

func (d *Dir) recoverLogs(ctx context.Context, logs []*Log, specs []Spec) error {
	var failed atomic.Bool
	err := inParallel(len(logs), d.settings().RecoveryThreads, func(i int) error {
		l := logs[i]
		if !l.onDisk && l.mark == nil || failed.Load() {
			return nil
		}
		if err := l.recover(ctx, specs[i].LeaderEpoch); err != nil {
			failed.Store(true)
			return fmt.Errorf("recovering %s: %w", l.path, err)
		}
		if _, damaged := l.Damage(); damaged {
			l.notify()
		}
		return nil
	})
	if err != nil {
		return err
	}
	return d.syncTails(logs)
}

func (d *Dir) reportLostMarks(logs []*Log, damagedSlots int) {
	var lost int
	for _, l := range logs {
		if l.lostMark() {
			lost++
		}
	}
	if lost > 0 || damagedSlots > 0 {
		d.lost.Store(true)
		d.logger.Error("marks are damaged or missing; records removed with DeleteRecords may reappear, "+
			"and damage at the end of a partition cannot be told from a torn write",
			"file", filepath.Join(d.path, marksName), "partitions", lost, "damaged_slots", damagedSlots)
	}
}

// lostMark reports whether a log that is yet to be recovered may have had a mark that is gone.
func (l *Log) lostMark() bool { return l.onDisk && l.mark == nil && l.dir.marks.incomplete }

// syncTails syncs what recovery found past the marks. Some of that may have been
// synced before a power cut set its mark back, and the synced end must not fall.
func (d *Dir) syncTails(logs []*Log) error {
	d.syncTogether(logs)
	return inParallel(len(logs), parallelSyncs, func(i int) error {
		if offsets := logs[i].Offsets(); offsets.Synced < offsets.End {
			return logs[i].Sync()
		}
		return nil
	})
}

// resumeDeletions has the directories of deleted partitions removed.
func (d *Dir) resumeDeletions() error {
	entries, err := d.fs.ReadDir(d.path)
	for _, e := range entries {
		if e.IsDir && isDeletedName(e.Name) {
			d.trash.add(filepath.Join(d.path, e.Name), 0)
		}
	}
	return err
}

// survey matches the directories on disk with logs, and returns what is to be done about the rest.
func (d *Dir) survey(logs map[string]*Log, tombstones Tombstones) ([]func() error, error) {
	entries, err := d.fs.ReadDir(d.path)
	if err != nil {
		return nil, err
	}
	tidying := make([]func() error, len(entries))
	err = inParallel(len(entries), d.settings().RecoveryThreads, func(i int) (err error) {
		if found, isPartition := parsePartitionDir(entries[i].Name); isPartition && entries[i].IsDir {
			tidying[i], err = d.surveyPartition(found, logs[entries[i].Name], tombstones)
		}
		return err
	})
	return slices.DeleteFunc(tidying, func(tidy func() error) bool { return tidy == nil }), err
}

// surveyPartition judges one directory. l is the log that has its name, or nil.
func (d *Dir) surveyPartition(found PartitionID, l *Log, tombstones Tombstones) (tidy func() error, err error) {
	path := filepath.Join(d.path, found.String())
	data, err := disk.ReadFile(d.fs, filepath.Join(path, topicIDName))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	unknown := fmt.Errorf("%s holds a partition that the cluster's metadata does not have: "+
		"restore the whole data directory from one backup, or move that partition's directory elsewhere", path)
	wasSynced := l != nil && l.mark.get().synced > 0
	var readable bool
	switch found.TopicID, readable = decodeTopicID(data); {
	case readable && l != nil && l.id == found:
		l.onDisk = true
		return nil, nil
	case readable && (tombstones.WasDeleted(found.TopicID) || l == nil && tombstones.Has(found.TopicID, found.Partition)):
		return func() error { return d.discard(found, d.freeDeletedName(found)) }, nil
	case readable && (!wasSynced || !isNearly(data, l.id.TopicID)):
		return nil, unknown
	}

	// The id is missing: it is damaged, or a crash came before the log's first sync.
	hasRecords, err := d.hasRecords(path)
	nameWasDeleted := tombstones.NameWasDeleted(found.Topic)
	switch {
	case err != nil:
		return nil, err
	case wasSynced || l != nil && hasRecords && !nameWasDeleted:
		l.onDisk = true
		return l.restoreTopicID, nil
	case l == nil && !nameWasDeleted && !tombstones.HasName(found.Topic, found.Partition):
		return nil, unknown
	case !hasRecords:
		return func() error { return d.fs.RemoveAll(path) }, nil
	}
	return func() error { return d.setAside(found, "may belong to a deleted topic of the same name") }, nil
}

func (d *Dir) setAside(id PartitionID, why string) error {
	const nameRoom = 200
	path := filepath.Join(d.path, id.String())
	for serial := 1; ; serial++ {
		aside := fmt.Sprintf("%.*s-%d.%d%s", nameRoom, id.Topic, id.Partition, serial, straySuffix)
		err := d.fs.Rename(path, filepath.Join(d.path, aside))
		if err == nil {
			d.logger.Warn("set aside a partition that "+why, "from", path, "to", aside)
		}
		if !errors.Is(err, fs.ErrExist) {
			return err
		}
	}
}

func (l *Log) restoreTopicID() error {
	name := filepath.Join(l.path, topicIDName)
	l.dir.logger.Warn("a partition's topic id is missing or damaged; writing it again", "file", name)
	if err := disk.Replace(l.dir.fs, name, encodeTopicID(l.id.TopicID)); !disk.IsFull(err) {
		return err
	}
	return nil // The next start tries again.
}

// hasRecords reports whether a directory holds records, or the checkpoint of some that it held.
func (d *Dir) hasRecords(path string) (bool, error) {
	entries, err := d.fs.ReadDir(path)
	return slices.ContainsFunc(entries, func(e disk.Entry) bool {
		if !strings.HasSuffix(e.Name, segmentSuffix) {
			return e.Name == checkpointName
		}
		info, err := d.fs.Stat(filepath.Join(path, e.Name))
		return err != nil || info.Size > 0
	}), err
}
