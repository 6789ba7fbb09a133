package storage

import (
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/kafkaerr"
)

// Log is one replica of a partition.
type Log struct {
	// A move changes dir and path inside all the gates and mu. Code that holds none of them uses home.
	dir      *Dir
	home     atomic.Pointer[Dir]
	id       PartitionID
	path     string
	notify   func()
	settings atomic.Pointer[config.Topic]
	// place is the index in the Dir's list, whose lock guards it.
	place int

	// The gates are entered in this order, and before mu.
	// cleaning is held by the cleaner for as long as it works on the log.
	cleaning gate
	// maintaining admits one checkpoint, trim, swap or index rebuild at a time.
	maintaining gate
	// syncing admits one sync at a time: of two, the kernel fails only the first.
	syncing gate

	mu sync.Mutex
	// segments is in order of offset and ends with the one being written. It is
	// empty until the first append.
	segments  []*segment
	offsets   Offsets
	epochs    epochs
	producers producers
	txns      *transactions
	// origin changes only inside maintaining, so either guards a read of it.
	origin *origin
	mark   *markSlot
	onDisk bool
	closed bool
	// jitter is the part of segment.jitter.ms by which this segment rolls early.
	jitter float64
	// cuts counts the times that the end was set, by which a reader knows that its view is stale.
	cuts uint64
	// tail is nil until the last segment is read.
	tail   *tail
	damage damage
	asides []aside
	// highWatermark is never above the end, nor is the one in the mark once that is synced.
	highWatermark int64
	compaction    compaction

	// The names that the next sync must make durable.
	newDirectory, newSegments bool
	// inheritedNames is set until the first sync of data after a start, since the
	// last process may have changed names and not lived to sync them.
	inheritedNames bool
	// A job of each kind is queued at most once.
	syncQueued, checkpointQueued, trimQueued, asideQueued, watermarkQueued, sweepQueued bool
	// namedAt is the Dir's nameSyncs just after this process made the log's directory.
	namedAt uint64
	// uncheckpointed counts the bytes that recovery would have to scan.
	uncheckpointed int64
	// flushedTo is where the count toward flush.messages starts.
	flushedTo int64
	// flushTimer runs only while there is something to write out.
	flushTimer *time.Timer
}

// Offsets are the bounds of a log.
type Offsets struct {
	// Start is the first offset that can be read, and End the next to be written.
	Start, End int64
	// Synced is the end of what survives a power cut.
	Synced int64
}

// NewLog returns an empty log, which touches the disk at its first append.
func (d *Dir) NewLog(spec Spec) *Log {
	l := &Log{dir: d, id: spec.ID, path: filepath.Join(d.path, spec.ID.String()), notify: spec.Notify}
	l.settings.Store(spec.Settings)
	l.home.Store(d)
	d.mu.Lock()
	l.closed = d.closed.Load()
	l.place, d.logs = len(d.logs), append(d.logs, l)
	d.mu.Unlock()
	return l
}

// enlist adds a log that a move has brought.
func (d *Dir) enlist(l *Log) {
	d.mu.Lock()
	defer d.mu.Unlock()
	l.place, d.logs = len(d.logs), append(d.logs, l)
}

// Settings returns the settings in effect.
func (l *Log) Settings() *config.Topic { return l.settings.Load() }

// Configure changes the settings.
func (l *Log) Configure(settings *config.Topic) {
	old := l.settings.Swap(settings)
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.reviewSoon(); old.FlushInterval == settings.FlushInterval {
		return
	}
	stopTimer(&l.flushTimer)
	if l.offsets.Synced < l.offsets.End {
		l.armTimers()
	}
}

// Offsets returns the log's bounds.
func (l *Log) Offsets() Offsets {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.offsets
}

// SizeBytes returns the size of the log's segments.
func (l *Log) SizeBytes() (size int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, s := range l.segments {
		size += s.end.pos
	}
	return size
}

// BeginEpoch makes epoch the leader epoch of all later appends, and returns
// the offset at which it starts.
func (l *Log) BeginEpoch(epoch int32) int64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.epochs = l.epochs.begin(epoch, l.offsets.End)
	return l.epochs[len(l.epochs)-1].offset
}

// EpochAt returns the leader epoch of an offset, or NoEpoch.
func (l *Log) EpochAt(offset int64) int32 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.epochs.at(offset)
}

// EndOfEpoch returns the greatest known epoch not above epoch and the offset at
// which it ends, or NoEpoch and NoOffset for an epoch still to come.
func (l *Log) EndOfEpoch(epoch int32) (int32, int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.epochs.endOf(epoch, l.offsets.End)
}

// usable needs l.mu.
func (l *Log) usable() error {
	if l.closed {
		return kafkaerr.New(kerr.NotLeaderForPartition, "partition %s is no longer on this broker", l.id)
	}
	return l.dir.Err()
}

// close makes the log durable and quick to open again, and ends its use.
func (l *Log) close() error {
	err := l.checkpointIfWorthwhile()
	l.abandon()
	return err
}

// abandon ends the log's use, waiting for work that still needs its path.
func (l *Log) abandon() (slot *markSlot, onDisk bool) {
	l.stopCleaning()
	l.maintaining.enter()
	defer l.maintaining.leave()
	l.syncing.enter()
	defer l.syncing.leave()
	l.mu.Lock()
	defer l.mu.Unlock()
	l.closed = true
	stopTimer(&l.flushTimer)
	for _, s := range l.segments {
		s.retire()
	}
	l.segments, l.producers, l.txns, l.asides = nil, nil, nil, nil
	return l.mark, l.onDisk
}

func stopTimer(timer **time.Timer) {
	if *timer != nil {
		(*timer).Stop()
		*timer = nil
	}
}
