package pebblestore

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/bloom"

	"github.com/klamm-io/klamm/streams/internal/state"
)

const (
	memTableBytes = 4 << 20
	// memTables is one that is written, one that is flushed and one that waits to be used again.
	memTables       = 3
	maxOpenFiles    = 512
	bloomBitsPerKey = 10
)

func open(dir string, s settings) (*db, error) {
	if err := s.fs.MkdirAll(dir, 0o750); err != nil {
		return nil, fmt.Errorf("making the state directory: %w", err)
	}
	lock, err := pebble.LockDirectory(dir, s.fs)
	if _, ofFile := errors.AsType[*fs.PathError](err); ofFile {
		return nil, fmt.Errorf("locking the state directory: %w", err)
	} else if err != nil {
		return nil, fmt.Errorf("the state directory %s is in use by another instance: stop that one, or give each its own directory: %w", dir, err)
	}
	d := &db{dir: dir, lock: lock, cache: newCache(s.cacheBytes / 2), tables: map[state.ID]*table{}, idle: map[*table]*pebble.Iterator{}}
	if d.pebble, err = pebble.Open(dir, options(dir, s, lock)); err != nil {
		return nil, errors.Join(d.explain(err), lock.Close())
	}
	if err := d.load(); err != nil {
		return nil, errors.Join(d.explain(err), d.Close())
	}
	return d, nil
}

func options(dir string, s settings, lock *pebble.Lock) *pebble.Options {
	o := &pebble.Options{
		FS: s.fs, Lock: lock, Logger: logger{dir},
		// It is named so that a newer Pebble does not change what is on disk unasked.
		FormatMajorVersion: pebble.FormatTableFormatV6,
		// Pebble takes its write buffers out of its cache.
		CacheSize:    s.cacheBytes/2 + memTables*memTableBytes,
		MemTableSize: memTableBytes,
		MaxOpenFiles: maxOpenFiles,
		// Small write buffers make many small files, which are cheaper to merge several at a time.
		L0CompactionThreshold: 8,
		L0StopWritesThreshold: 24,
		// The default ends the process. The read that has met the damage returns it too.
		EventListener: &pebble.EventListener{DataCorruption: func(pebble.DataCorruptionInfo) {}},
	}
	for i := range o.Levels {
		o.Levels[i].FilterPolicy = bloom.FilterPolicy(bloomBitsPerKey)
	}
	return o
}

// load reads the identity and the list of tables, or gives a new database its identity.
func (d *db) load() error {
	identity, err := d.get([]byte{identityTag})
	switch {
	case err != nil:
		return err
	case identity == nil:
		return d.found()
	case len(identity) > 0 && identity[0] > formatVersion:
		return fmt.Errorf("it has format %d, and this release knows only %d: run the newer release, or delete the directory to restore it from the changelogs", identity[0], formatVersion)
	case len(identity) < 2:
		return fmt.Errorf("%w: its identity is malformed", pebble.ErrCorruption)
	}
	d.instance = string(identity[1:])

	it, err := d.pebble.NewIter(&pebble.IterOptions{LowerBound: []byte{tableTag}, UpperBound: []byte{tableTag + 1}})
	if err != nil {
		return err
	}
	for it.First(); it.Valid(); it.Next() {
		id, number, at, ok := decodeTable(it.Key(), it.Value())
		if !ok {
			return errors.Join(fmt.Errorf("%w: a checkpoint is malformed", pebble.ErrCorruption), it.Close())
		}
		d.tables[id], d.lastNumber = newTable(d, id, number, at), max(d.lastNumber, number)
	}
	return it.Close()
}

func (d *db) found() error {
	it, err := d.pebble.NewIter(nil)
	if err != nil {
		return err
	}
	used := it.First()
	if err := it.Close(); err != nil {
		return err
	}
	if used {
		return errors.New("it holds a database that is not a stream application's: choose another directory")
	}
	d.instance = rand.Text()
	return d.pebble.Set([]byte{identityTag}, append([]byte{formatVersion}, d.instance...), pebble.Sync)
}

func (d *db) explain(err error) error {
	switch {
	case err == nil:
		return nil
	case pebble.IsCorruptionError(err):
		return fmt.Errorf("the state directory %s is damaged: delete it, and it is restored from the changelogs: %w", d.dir, err)
	}
	return fmt.Errorf("the state directory %s: %w", d.dir, err)
}

// logger passes on only what has gone wrong.
type logger struct{ dir string }

func (logger) Infof(string, ...any) {}

func (l logger) Errorf(format string, args ...any) {
	slog.Error("the state store has met an error", "dir", l.dir, "error", fmt.Sprintf(format, args...))
}

// Fatalf must not return.
func (l logger) Fatalf(format string, args ...any) {
	panic(fmt.Sprintf("the state store in %s cannot go on: %s", l.dir, fmt.Sprintf(format, args...)))
}
