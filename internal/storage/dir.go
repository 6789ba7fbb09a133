package storage

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/disk"
)

const (
	// parallelSyncs is enough to fill a drive's queue without a thread for every log.
	parallelSyncs  = 64
	parallelUpkeep = 4
	// minFreeBytes allows for the space that is left when a large batch no longer fits.
	minFreeBytes = 2 << 20
	// fullNotice is how long the disk counts as full after a write found it so.
	fullNotice = 10 * time.Second
)

// Config is what OpenDir needs.
type Config struct {
	FS   disk.FS
	Path string
	// MaxOpenFiles bounds the segment and index files kept open.
	MaxOpenFiles int
	// Settings returns the node's current settings.
	Settings func() *config.Broker
	Logger   *slog.Logger
	Metrics  prometheus.Registerer
}

// Dir is a locked data directory.
type Dir struct {
	set      *Dirs
	fs       disk.FS
	oneByOne disk.Syncer
	path     string
	settings func() *config.Broker
	logger   *slog.Logger
	metrics  *metrics
	lock     io.Closer
	identity *Identity
	files    *disk.Cache
	marks    *markTable // Nil until Recover.
	trash    trash
	syncs    workers
	upkeep   workers
	cleaner  *cleaner
	manyLogs int // The constant, unless a test lowers it.
	// written holds the logs for the next sweep, and watermarks those whose high watermark is not in their mark.
	written, watermarks backlog

	// syncingNames admits one sync of the directory itself at a time.
	syncingNames gate
	// nameSyncs counts the calls of syncNames that reached the disk. namesSynced, which
	// syncingNames guards, is the number of the last that succeeded.
	nameSyncs   atomic.Uint64
	namesSynced uint64

	format  atomic.Int32 // The version that this process has made durable, or 0.
	failure atomic.Pointer[error]
	failed  chan struct{}
	fullAt  atomic.Pointer[time.Time]
	// undecided has the marks of copies whose moves only an offline directory can settle.
	undecided []markKey
	// deletions numbers the directories that wait to be removed.
	deletions atomic.Int64

	// foundEpoch is the last process's clean epoch, and closingEpoch this one's, if set.
	foundEpoch   atomic.Int64
	closingEpoch atomic.Pointer[int64]
	// foundVersion is that of the metadata which the last process noted here. Only Dirs.Recover sets it.
	foundVersion int64
	// lost is set once anything is found damaged, missing or torn.
	lost, recovered, closed atomic.Bool

	stopScrub context.CancelFunc
	scrubbing sync.WaitGroup

	mu   sync.Mutex
	logs []*Log
}

// OpenDir makes the directory if need be and locks it. One that Apache Kafka or
// a newer release wrote is refused untouched. Call Recover before using logs.
func OpenDir(cfg Config) (*Dir, error) { return openDir(cfg, ReadIdentity) }

func openDir(cfg Config, identify func(disk.FS, string) (*Identity, error)) (*Dir, error) {
	ds := newDirs(cfg)
	d := ds.add(cfg, cfg.Path)
	ds.metadata, ds.logDirs = d, ds.all
	if err := d.openAs(identify); err != nil {
		return nil, err
	}
	ds.measure(cfg.Metrics)
	return d, nil
}

// add returns a directory that is yet to be opened.
func (ds *Dirs) add(cfg Config, path string) *Dir {
	d := &Dir{
		set: ds, fs: cfg.FS, oneByOne: disk.OneByOne{FS: cfg.FS}, path: path, settings: cfg.Settings, logger: cfg.Logger,
		files: ds.files, cleaner: ds.cleaner, metrics: &ds.metrics,
		syncs: workers{limit: parallelSyncs}, upkeep: workers{limit: parallelUpkeep},
		manyLogs: manyLogs, stopScrub: func() {}, failed: make(chan struct{}),
	}
	d.trash = trash{dir: d, waiting: map[string]*time.Timer{}}
	d.written.due = func() { d.upkeep.submit(d.sweep) }
	d.watermarks.due = func() { d.syncs.submit(d.saveWatermarks) }
	d.foundEpoch.Store(noCleanEpoch)
	ds.all = append(ds.all, d)
	return d
}

func (d *Dir) open() error { return d.openAs(ReadIdentity) }

func (d *Dir) openAs(identify func(disk.FS, string) (*Identity, error)) error {
	if err := disk.MkdirAll(d.fs, d.path); err != nil {
		return fmt.Errorf("making the data directory: %w", err)
	}
	if _, err := identify(d.fs, d.path); err != nil {
		return err
	}
	lock, err := d.fs.Lock(filepath.Join(d.path, lockName))
	if errors.Is(err, disk.ErrLocked) {
		return fmt.Errorf("another process is using the data directory %s: stop it or choose another directory (%w)", d.path, err)
	} else if err != nil {
		return err
	}
	// Read again, since the last holder of the lock may have just written it.
	identity, err := identify(d.fs, d.path)
	if err != nil {
		return errors.Join(err, lock.Close())
	}
	cleanEpoch, err := readCleanEpoch(d.fs, d.path)
	if err != nil {
		return errors.Join(err, lock.Close())
	}
	d.lock, d.identity = lock, identity
	d.foundEpoch.Store(cleanEpoch)
	return nil
}

// unlock does nothing for a directory that was offline from the start.
func (d *Dir) unlock() error {
	if d.lock == nil {
		return nil
	}
	return d.lock.Close()
}

// Path returns the directory's path.
func (d *Dir) Path() string { return d.path }

// Usage describes the directory's volume.
func (d *Dir) Usage() (disk.Usage, error) { return d.fs.Usage(d.path) }

// Identity returns whose directory this is, or false before the first claim.
func (d *Dir) Identity() (Identity, bool) {
	if d.identity == nil {
		return Identity{}, false
	}
	return *d.identity, true
}

// claim durably gives a new directory its identity.
func (d *Dir) claim(id Identity) error {
	err := WriteIdentity(d.fs, d.path, id)
	if err == nil {
		d.identity = &id
	}
	return err
}

// allLogs returns the logs, in an order that only a deletion disturbs.
func (d *Dir) allLogs() []*Log {
	d.mu.Lock()
	defer d.mu.Unlock()
	return slices.Clone(d.logs)
}

// forget takes a log out of the list, if it is still there.
func (d *Dir) forget(l *Log) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if last := len(d.logs) - 1; l.place <= last && d.logs[l.place] == l {
		d.logs[l.place], d.logs[last].place = d.logs[last], l.place
		d.logs = slices.Delete(d.logs, last, last+1)
	}
}
