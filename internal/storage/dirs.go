package storage

import (
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/klamm-io/klamm/internal/disk"
)

// Dirs is a node's directories: those that hold logs, and the one that holds the
// metadata, which may be among them. They share one budget of open files, one
// cleaner and one set of metrics. A log directory fails alone.
type Dirs struct {
	files   *disk.Cache
	cleaner *cleaner
	metrics metrics

	metadata *Dir
	// logDirs is in the order of log.dirs. all has the metadata's directory first, and each once.
	logDirs, all []*Dir
	// roster is that of the last start, and empty for a node that has only ever had one directory.
	roster roster
	// hadSeveral says that there was a roster before this start.
	hadSeveral bool
	// awaited counts the roster's directories that Claim neither found nor had the operator's word to give up.
	awaited int

	failing sync.Once
	failed  chan struct{}

	// lost is set by Recover.
	lost []PartitionID

	mu sync.Mutex
	// placed counts the logs that each directory has been given in the burst that was last added to at placedAt.
	placed   map[*Dir]int64
	placedAt time.Time
	// unrecorded holds the logs for the next RecordPlacements.
	unrecorded []*Log
}

func newDirs(cfg Config) *Dirs {
	ds := &Dirs{files: disk.NewCache(cfg.FS, cfg.MaxOpenFiles), failed: make(chan struct{}), placed: map[*Dir]int64{}}
	ds.cleaner = newCleaner(ds)
	return ds
}

// Metadata returns the directory of the metadata log, whose id stands for the node.
func (ds *Dirs) Metadata() *Dir { return ds.metadata }

// LogDirs returns the directories of log.dirs in its order, offline or not. The caller must not change the slice.
func (ds *Dirs) LogDirs() []*Dir { return ds.logDirs }

// Online returns the directories that work, the metadata's first.
func (ds *Dirs) Online() []*Dir {
	return slices.DeleteFunc(slices.Clone(ds.all), func(d *Dir) bool { return d.Err() != nil })
}

// Find returns the log directory with an absolute path, or nil.
func (ds *Dirs) Find(path string) *Dir {
	if i := slices.IndexFunc(ds.logDirs, func(d *Dir) bool { return d.path == path }); i >= 0 {
		return ds.logDirs[i]
	}
	return nil
}

// AreSeveral reports whether the node has, or has had, more than one directory.
func (ds *Dirs) AreSeveral() bool { return len(ds.all) > 1 || ds.roster != "" }

// Err returns why the node cannot work, or nil: the metadata's directory is offline, or every log directory is.
func (ds *Dirs) Err() error {
	if err := ds.metadata.Err(); err != nil || slices.ContainsFunc(ds.logDirs, func(d *Dir) bool { return d.Err() == nil }) {
		return err
	}
	return ds.logDirs[0].Err()
}

// Failed returns a channel that is closed once Err is set.
func (ds *Dirs) Failed() <-chan struct{} { return ds.failed }

func (ds *Dirs) noteFailure() {
	if ds.Err() != nil {
		ds.failing.Do(func() { close(ds.failed) })
	}
}

// FirstOffline returns a log directory that is offline, or nil.
func (ds *Dirs) FirstOffline() *Dir {
	if i := slices.IndexFunc(ds.logDirs, func(d *Dir) bool { return d.Err() != nil }); i >= 0 {
		return ds.logDirs[i]
	}
	return nil
}

// IsShortOfSpace reports whether any directory is.
func (ds *Dirs) IsShortOfSpace() bool {
	return slices.ContainsFunc(ds.Online(), (*Dir).isShortOfSpace)
}

// NoteMetadata is Dir.noteMetadata for every log directory.
func (ds *Dirs) NoteMetadata(version uint64) {
	for _, d := range ds.logDirs {
		d.noteMetadata(version)
	}
}

// Delete is Dir.Delete for logs of any directory.
func (ds *Dirs) Delete(logs []*Log) (err error) {
	for _, d := range ds.logDirs {
		if own := slices.DeleteFunc(slices.Clone(logs), func(l *Log) bool { return l.Dir() != d }); len(own) > 0 {
			err = errors.Join(err, d.Delete(own))
		}
	}
	return err
}

// CleanEpoch is Dir.cleanEpoch if all log directories agree, and otherwise -1.
func (ds *Dirs) CleanEpoch() int64 {
	epoch := ds.logDirs[0].cleanEpoch()
	if slices.ContainsFunc(ds.logDirs, func(d *Dir) bool { return d.Err() != nil || d.cleanEpoch() != epoch }) {
		return noCleanEpoch
	}
	return epoch
}

// SetCleanEpoch is Dir.setCleanEpoch for every log directory.
func (ds *Dirs) SetCleanEpoch(epoch int64) {
	for _, d := range ds.logDirs {
		d.setCleanEpoch(epoch)
	}
}

// Close closes every directory. One that the node has been running without is no error.
func (ds *Dirs) Close() error {
	errs := make([]error, len(ds.all))
	ds.each(ds.all, func(i int, d *Dir) {
		excused := d.Err() != nil && ds.Err() == nil
		if err := d.Close(); !excused {
			errs[i] = err
		}
	})
	return errors.Join(errs...)
}

// Abandon is Dir.Abandon for every directory.
func (ds *Dirs) Abandon() { ds.each(ds.all, func(_ int, d *Dir) { d.Abandon() }) }

// each works on the directories side by side, as they are on disks of their own.
func (*Dirs) each(dirs []*Dir, work func(int, *Dir)) {
	var running sync.WaitGroup
	for i, d := range dirs {
		running.Go(func() { work(i, d) })
	}
	running.Wait()
}
