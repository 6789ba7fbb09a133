package pebblestore

import (
	"encoding/binary"
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"github.com/klamm-io/klamm/streams/internal/state"
)

func openTable(tb testing.TB, dir string, opts ...Option) (*db, state.Table) {
	tb.Helper()
	opened, err := state.Open(New(dir, opts...), "app")
	must(tb, err)
	tb.Cleanup(func() { _ = opened.Close() })
	table, err := opened.Table(state.ID{Store: "s"})
	must(tb, err)
	d, _ := opened.(*db)
	return d, table
}

func number(n int) []byte { return binary.BigEndian.AppendUint64(make([]byte, 0, 8), uint64(n)) }

func expectError(t *testing.T, err error, words string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), words) {
		t.Errorf("the error is %v, want one with %q", err, words)
	}
}

func TestOpenRefuses(t *testing.T) {
	dir := t.TempDir()
	refused := func(s state.Storage, app, words string) {
		t.Helper()
		_, err := state.Open(s, app)
		expectError(t, err, words)
	}
	refused(New(""), "app", "needs a directory")
	refused(New(dir), "..", "cannot name a directory")
	refused(New(dir, WithCacheBytes(-1)), "app", "-1 bytes")
	d, _ := openTable(t, dir)
	refused(New(dir), "app", "in use by another instance")
	must(t, d.pebble.Set([]byte{identityTag}, []byte{formatVersion + 1}, pebble.Sync))
	must(t, d.Close())
	refused(New(dir), "app", "run the newer release")
	// A refusal must not keep the lock.
	refused(New(dir), "app", "run the newer release")
}

func TestDamageIsAnError(t *testing.T) {
	dir := t.TempDir()
	d, table := openTable(t, dir)
	store := state.NewStore(table)
	store.Put(number(1), number(1))
	must(t, store.Commit(checkpoint(1)))
	must(t, d.pebble.Flush())
	must(t, d.Close())
	files, _ := filepath.Glob(filepath.Join(dir, "app", "*.sst"))
	data, err := os.ReadFile(files[0])
	must(t, err)
	copy(data, "damage")
	must(t, os.WriteFile(files[0], data, 0o600))
	_, err = state.Open(New(dir), "app")
	expectError(t, err, "is damaged: delete it")
}

func TestFullDiskIsAnError(t *testing.T) {
	var full atomic.Bool
	fs := errorfs.Wrap(vfs.NewMem(), errorfs.InjectorFunc(func(op errorfs.Op) error {
		if full.Load() && op.Kind == errorfs.OpFileWrite {
			return syscall.ENOSPC
		}
		return nil
	}))
	d, table := openTable(t, "state", func(s *settings) { s.fs = fs })
	store := state.NewStore(table)
	full.Store(true)
	d.sync()
	store.Put(number(1), number(1))
	expectError(t, store.Commit(checkpoint(1)), syscall.ENOSPC.Error())
	if _, err := table.Get(number(1)); err == nil || table.Checkpoint().Offset != 0 {
		t.Error("a write that has failed can be read")
	}
}

func TestReadersBesideWriterAndClose(t *testing.T) {
	d, table := openTable(t, t.TempDir(), WithCacheBytes(8<<10))
	const keys = 50
	read := func() error {
		at := table.Checkpoint().Offset
		value, err := table.Get(number(rand.IntN(keys)))
		if err == nil && at > 0 && string(value) < string(number(int(at))) {
			t.Errorf("Get returns %v after commit %d", value, at)
		}
		seen := map[string]bool{}
		err = errors.Join(err, table.Scan(state.Range{}, func(_, value []byte) bool {
			seen[string(value)] = true
			return true
		}))
		if len(seen) > 1 {
			t.Error("a scan sees two commits")
		}
		return err
	}
	var readers sync.WaitGroup
	for range 3 {
		readers.Go(func() {
			err := read()
			for err == nil {
				err = read()
			}
			expectError(t, err, "closed")
		})
	}
	store := state.NewStore(table)
	for commit := 1; commit <= 100; commit++ {
		for key := range keys {
			store.Put(number(key), number(commit))
		}
		must(t, store.Commit(checkpoint(int64(commit))))
	}
	must(t, d.Close())
	readers.Wait()
}

func TestMemoryIsFlatBeyondTheCache(t *testing.T) {
	const cacheBytes, valueBytes = 4 << 20, 1 << 10
	d, table := openTable(t, t.TempDir(), WithCacheBytes(cacheBytes))
	store, value, random := state.NewStore(table), make([]byte, valueBytes), rand.NewChaCha8([32]byte{})
	grow := func(from, to int) int64 {
		for n := from / valueBytes; n < to/valueBytes; n++ {
			_, err := store.Get(number(n))
			must(t, err)
			_, _ = random.Read(value)
			if store.Put(number(n), value); n%256 == 0 {
				must(t, store.Commit(checkpoint(int64(n))))
			}
			_, err = store.Get(number(n / 2))
			must(t, err)
		}
		must(t, d.pebble.Flush())
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	// By the first mark the write buffers have their full size.
	before, after := grow(0, 5*cacheBytes), grow(5*cacheBytes, 15*cacheBytes)
	if after-before > 2*cacheBytes {
		t.Errorf("the heap has grown from %d to %d bytes", before, after)
	}
}

func BenchmarkCount(b *testing.B) {
	_, table := openTable(b, b.TempDir())
	store, rng := state.NewStore(table), rand.NewZipf(rand.New(rand.NewPCG(1, 1)), 1.1, 1, 50_000)
	b.ReportAllocs()
	for n := 0; b.Loop(); n++ {
		key := number(int(rng.Uint64()))
		_, _ = store.Get(key)
		if store.Put(key, key); n%50_000 == 0 {
			must(b, store.Commit(checkpoint(int64(n))))
		}
	}
}

// BenchmarkQueue does what a window or join does for a record: it adds an entry, looks near it, and expires the oldest.
func BenchmarkQueue(b *testing.B) {
	const kept = 20_000
	_, table := openTable(b, b.TempDir())
	store := state.NewStore(table)
	b.ReportAllocs()
	for n := kept; b.Loop(); n++ {
		store.Put(number(n), number(n))
		_ = store.Scan(state.Range{From: number(n - 2), To: number(n)}, func(_, _ []byte) bool { return true })
		_ = store.Scan(state.Range{To: number(n - kept)}, func(key, _ []byte) bool {
			store.Put(key, nil)
			return true
		})
		if n%10_000 == 0 {
			must(b, store.Commit(checkpoint(int64(n))))
		}
	}
}
