package storage

import (
	"slices"
	"time"

	"github.com/klamm-io/klamm/internal/disk"
)

// burstGap is how long new logs may take to show in their directory's free space.
const burstGap = time.Hour

// IsCordoned reports whether cordoned.log.dirs keeps new logs from the directory.
func (d *Dir) IsCordoned() bool { return d.settings().IsCordoned(d.path) }

// AreCordoned reports whether cordoned.log.dirs covers every log directory that works.
func (ds *Dirs) AreCordoned() bool {
	return ds.Err() == nil && !slices.ContainsFunc(ds.logDirs, func(d *Dir) bool { return d.Err() == nil && !d.IsCordoned() })
}

// NewLog returns an empty log in the preferred directory if that is set and fit, and
// otherwise in the best for it. Call RecordPlacements afterwards.
func (ds *Dirs) NewLog(spec Spec, preferred *Dir) *Log {
	d := preferred
	if d == nil || d.Err() != nil || d.IsCordoned() {
		d = ds.choose()
	}
	ds.noteStale(spec)
	l := d.NewLog(spec)
	ds.willRecord(l)
	return l
}

// choose shares a burst of logs out in proportion to free space. A cordoned or
// offline directory is the last resort, since the log has to be somewhere.
func (ds *Dirs) choose() *Dir {
	if len(ds.logDirs) == 1 {
		return ds.logDirs[0]
	}
	candidates := ds.logDirs
	for _, unfit := range []func(*Dir) bool{func(d *Dir) bool { return d.Err() != nil }, (*Dir).IsCordoned, (*Dir).isShortOfSpace} {
		if fit := slices.DeleteFunc(slices.Clone(candidates), unfit); len(fit) > 0 {
			candidates = fit
		}
	}
	free := make([]int64, len(candidates))
	for i, d := range candidates {
		usage, _ := d.Usage() // A volume that cannot be asked has no room to offer.
		free[i] = usage.FreeBytes
	}
	ds.mu.Lock()
	defer ds.mu.Unlock()
	if time.Since(ds.placedAt) > burstGap {
		clear(ds.placed)
	}
	best := 0
	for i, d := range candidates {
		if free[i]/(ds.placed[d]+1) > free[best]/(ds.placed[candidates[best]]+1) {
			best = i
		}
	}
	ds.placed[candidates[best]]++
	ds.placedAt = time.Now()
	return candidates[best]
}

func (ds *Dirs) willRecord(l *Log) {
	if ds.AreSeveral() {
		ds.mu.Lock()
		defer ds.mu.Unlock()
		ds.unrecorded = append(ds.unrecorded, l)
	}
}

// RecordPlacements durably gives each new log a mark in its directory, by which a start
// tells a log that was never written from one whose directory is offline or gone. Where
// a full disk prevents that, the start assumes the worse. The first call must wait until
// the controller has heard of Lost, which the marks would hide from the next start.
func (ds *Dirs) RecordPlacements() {
	ds.mu.Lock()
	logs := ds.unrecorded
	ds.unrecorded = nil
	ds.mu.Unlock()
	var changed []*Dir
	for _, l := range logs {
		if l.record() && !slices.Contains(changed, l.Dir()) {
			changed = append(changed, l.Dir())
		}
	}
	ds.each(changed, func(_ int, d *Dir) { _ = d.fault(d.marks.sync()) }) // The directory reports its own failure.
}

// record reports whether the log has a mark.
func (l *Log) record() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.usable() != nil {
		return false
	}
	err := l.ensureMark()
	if !disk.IsFull(err) {
		_ = l.dir.fault(err) // The directory reports its own failure.
	}
	return err == nil
}
