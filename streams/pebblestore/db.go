package pebblestore

import (
	"errors"
	"fmt"
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cockroachdb/pebble/v2"

	"github.com/klamm-io/klamm/streams/internal/state"
)

// syncDelay bounds what a crash loses. Without it a quiet table could fall
// further behind than its changelog keeps deletions.
const syncDelay = time.Second

var (
	errClosed  = errors.New("it is closed")
	errDropped = errors.New("the table has been dropped")
)

// db implements state.DB. Locks are taken in the order table.mu, writing, mu.
type db struct {
	dir, instance string
	pebble        *pebble.DB
	lock          *pebble.Lock
	cache         *cache

	// users counts the calls inside Pebble, which panics if it is closed under them.
	users  sync.WaitGroup
	closed atomic.Bool

	writing sync.Mutex
	// broken is a write's failure, after which Pebble may hold its own locks for ever.
	broken error

	mu         sync.Mutex
	tables     map[state.ID]*table
	lastNumber uint32
	syncTimer  *time.Timer
	// idle has iterators for the next scans, since making one costs more than a short scan. Any
	// write ends them, and begins an epoch, so that none is stale or keeps old buffers alive.
	idle  map[*table]*pebble.Iterator
	epoch uint64
}

func (d *db) Instance() string { return d.instance }

func (d *db) Table(id state.ID) (state.Table, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.closed.Load() {
		return nil, d.explain(errClosed)
	}
	if d.tables[id] == nil {
		d.lastNumber++
		d.tables[id] = newTable(d, id, d.lastNumber, state.Checkpoint{})
	}
	return d.tables[id], nil
}

func (d *db) Checkpoints() map[state.ID]state.Checkpoint {
	d.mu.Lock()
	tables := maps.Clone(d.tables)
	d.mu.Unlock()
	all := make(map[state.ID]state.Checkpoint, len(tables))
	for id, t := range tables {
		all[id] = t.Checkpoint()
	}
	return all
}

func (d *db) Drop(id state.ID) error {
	d.mu.Lock()
	t := d.tables[id]
	d.mu.Unlock()
	if t == nil {
		return nil
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if errors.Is(t.err, errDropped) {
		return nil
	}
	// Its cached entries age out, since no later table gets its number.
	t.err = d.explain(errDropped)
	err := d.write(func(b *pebble.Batch) error {
		return errors.Join(b.DeleteRange(t.prefix, t.end, nil), b.Delete(tableKey(id), nil))
	})
	d.mu.Lock()
	defer d.mu.Unlock()
	delete(d.tables, id)
	return err
}

// Close waits for the reads that are under way. A scan ends at its next entry.
func (d *db) Close() error {
	d.mu.Lock()
	again := d.closed.Swap(true)
	if d.syncTimer != nil {
		d.syncTimer.Stop()
	}
	d.endIterators()
	d.mu.Unlock()
	if again {
		return nil
	}
	d.users.Wait()
	if d.broken != nil {
		return d.explain(d.broken)
	}
	return d.explain(errors.Join(d.pebble.Close(), d.lock.Close()))
}

// enter must be followed by users.Done, unless it fails.
func (d *db) enter() error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.closed.Load() {
		return d.explain(errClosed)
	}
	d.users.Add(1)
	return nil
}

func (d *db) get(key []byte) ([]byte, error) {
	value, closer, err := d.pebble.Get(key)
	if errors.Is(err, pebble.ErrNotFound) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return clone(value), closer.Close()
}

// clone copies a value that is present, and so never returns nil.
func clone(value []byte) []byte { return append(make([]byte, 0, len(value)), value...) }

// write makes one atomic change. Pebble's log keeps changes in order, so a crash loses only the last ones.
func (d *db) write(fill func(*pebble.Batch) error) error {
	if err := d.enter(); err != nil {
		return err
	}
	defer d.users.Done()
	b := d.pebble.NewBatch()
	err := fill(b)
	if err == nil {
		err = d.commit(func() error { return b.Commit(pebble.NoSync) })
	}
	if err != nil {
		return d.explain(err)
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.endIterators()
	if d.syncTimer == nil {
		d.syncTimer = time.AfterFunc(syncDelay, d.sync)
	}
	return d.explain(b.Close())
}

// commit makes an error of the panic with which Pebble answers a log that cannot be written, as on a full disk.
func (d *db) commit(run func() error) (err error) {
	d.writing.Lock()
	defer d.writing.Unlock()
	if d.broken != nil {
		return d.broken
	}
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%v", cause)
		}
		if err != nil {
			d.broken = fmt.Errorf("a write has failed, so check the disk and restart the process: %w", err)
			err = d.broken
		}
	}()
	return run()
}

// sync makes all writes durable, and holds up none. The next write reports its failure.
func (d *db) sync() {
	if d.enter() != nil {
		return
	}
	defer d.users.Done()
	d.mu.Lock()
	d.syncTimer = nil
	d.mu.Unlock()
	b := d.pebble.NewBatch()
	if d.commit(func() error { return errors.Join(b.LogData(nil, nil), d.pebble.ApplyNoSyncWait(b, pebble.Sync)) }) == nil {
		err := errors.Join(b.SyncWait(), b.Close())
		_ = d.commit(func() error { return err })
	}
}

// endIterators needs mu held. An idle iterator has no error to report.
func (d *db) endIterators() {
	for _, it := range d.idle {
		_ = it.Close()
	}
	clear(d.idle)
	d.epoch++
}
