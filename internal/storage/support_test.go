package storage

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/disk"
	"github.com/klamm-io/klamm/internal/disk/simdisk"
	"github.com/klamm-io/klamm/internal/metadata"
	"github.com/klamm-io/klamm/internal/record"
)

const dataDir = "/var/data"

var defaults = sync.OnceValue(func() *config.Settings {
	static, err := config.Load(config.Sources{})
	if err != nil {
		panic(err)
	}
	return static.Resolve(config.Dynamic{})
})

// node plays the broker around one data directory: it holds the metadata, which
// survives every crash, and starts and stops processes.
type node struct {
	t            testing.TB
	sim          *simdisk.Disk
	mount        func() disk.FS
	seed         uint64
	headerBytes  int64 // Where the contents of a file begin on sim.
	path         string
	broker       config.Broker
	topic        config.Topic
	maxOpenFiles int
	manyLogs     int
	ids          []PartitionID
	deleted      tombstones
	epoch        int32
	version      uint64
	journal      journal
	notified     atomic.Int64

	dir  *Dir
	logs []*Log
	// log is the first of logs, and written is what add has appended to it.
	log     *Log
	written []record.Batch
}

func newNode(t testing.TB, seed uint64) *node {
	sim := simdisk.New(seed)
	n := &node{
		t: t, seed: seed, sim: sim, mount: sim.Mount, path: dataDir, broker: *defaults().Broker(), topic: *defaults().Topic(nil),
		maxOpenFiles: 2, manyLogs: manyLogs, ids: []PartitionID{partition("t", 1)},
	}
	n.broker.ScrubBytesPerSecond = 0
	return n
}

// simulate runs a test on virtual time, with a node that has not yet started.
func simulate(t *testing.T, seed uint64, test func(n *node)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		n := newNode(t, seed)
		defer n.kill()
		test(n)
	})
}

// scenario is simulate as a subtest.
func scenario(t *testing.T, name string, test func(t testing.TB, n *node)) {
	t.Helper()
	t.Run(name, func(t *testing.T) { simulate(t, 1, func(n *node) { test(n.t, n) }) })
}

func partition(topic string, incarnation byte) PartitionID {
	return PartitionID{Topic: topic, TopicID: metadata.ID(bytes.Repeat([]byte{topic[0], incarnation}, 8))}
}

type tombstones []PartitionID

func (ts tombstones) WasDeleted(id metadata.ID) bool {
	return slices.ContainsFunc(ts, func(p PartitionID) bool { return p.TopicID == id })
}

func (ts tombstones) NameWasDeleted(name string) bool {
	return slices.ContainsFunc(ts, func(p PartitionID) bool { return p.Topic == name })
}

func (tombstones) Has(metadata.ID, int32) bool { return false }
func (tombstones) HasName(string, int32) bool  { return false }

func (n *node) config() Config {
	return Config{
		FS: n.mount(), Path: n.path, MaxOpenFiles: n.maxOpenFiles,
		Settings: func() *config.Broker { return &n.broker }, Logger: slog.New(&n.journal),
	}
}

func (n *node) spec(id PartitionID) Spec {
	return Spec{ID: id, Settings: new(n.topic), LeaderEpoch: n.epoch, Notify: func() { n.notified.Add(1) }}
}

// tryStart starts a process, which leads every partition in a new epoch.
func (n *node) tryStart() (err error) {
	if n.dir, err = OpenDir(n.config()); err != nil {
		return err
	}
	n.dir.manyLogs = n.manyLogs
	n.epoch++
	var specs []Spec
	for _, id := range n.ids {
		specs = append(specs, n.spec(id))
	}
	if n.logs, err = n.dir.Recover(context.Background(), n.version, specs, n.deleted); err != nil {
		return err
	}
	for _, l := range n.logs {
		l.BeginEpoch(n.epoch)
	}
	if len(n.logs) > 0 {
		n.log = n.logs[0]
	}
	return nil
}

func (n *node) start() {
	n.t.Helper()
	must(n.t, n.tryStart())
}

func (n *node) stop() {
	n.t.Helper()
	dir := n.dir
	n.dir = nil
	must(n.t, dir.Close())
	equal(n.t, "files left open", n.sim.OpenFiles(), 0)
}

func (n *node) kill() {
	n.sim.Kill()
	if n.dir != nil {
		_ = n.dir.Close() // It cannot reach the disk, and only ends its goroutines.
		n.dir = nil
	}
}

func (n *node) cutPower() {
	n.sim.PowerCut()
	n.kill()
}

// endings are the ways for a process to end.
var endings = []struct {
	name string
	end  func(*node)
}{{"close", (*node).stop}, {"kill", (*node).kill}, {"power cut", (*node).cutPower}}

// recreate deletes the ith topic and makes another of the same name.
func (n *node) recreate(i int) error {
	old := n.ids[i]
	n.deleted, n.ids[i] = append(n.deleted, old), partition(old.Topic, old.TopicID[1]+1)
	if err := n.dir.Delete([]*Log{n.logs[i]}); err != nil {
		return err
	}
	n.logs[i] = n.dir.NewLog(n.spec(n.ids[i]))
	n.logs[i].BeginEpoch(n.epoch)
	n.log = n.logs[0]
	return nil
}

func (n *node) add(batches ...record.Batch) (last Appended) {
	n.t.Helper()
	for _, b := range batches {
		var err error
		last, err = n.log.Append(b, time.Now())
		must(n.t, err)
		if !last.Duplicate {
			n.written = append(n.written, b)
		}
	}
	return last
}

// fill adds batches of plainBytes bytes and one record each.
func (n *node) fill(count int) {
	n.t.Helper()
	for range count {
		n.add(plain())
	}
}

func (n *node) sync() {
	n.t.Helper()
	must(n.t, n.log.Sync())
}

func (n *node) checkpoint() {
	n.t.Helper()
	n.log.maintaining.enter()
	defer n.log.maintaining.leave()
	must(n.t, n.log.checkpoint())
}

// file returns the path of a file in the first partition's directory.
func (n *node) file(name string) string { return filepath.Join(n.path, n.ids[0].String(), name) }

func (n *node) segment(base int64) string { return n.file(segmentName(base, segmentSuffix)) }

// names lists the files of a directory that have a suffix.
func (n *node) names(dir, suffix string) (names []string) {
	n.t.Helper()
	entries, err := n.mount().ReadDir(dir)
	must(n.t, err)
	for _, e := range entries {
		if strings.HasSuffix(e.Name, suffix) {
			names = append(names, e.Name)
		}
	}
	return names
}

func (n *node) contents(path string) []byte {
	n.t.Helper()
	data, err := disk.ReadFile(n.mount(), path)
	must(n.t, err)
	return data
}

func (n *node) overwrite(path string, data []byte) {
	n.t.Helper()
	must(n.t, disk.Replace(n.mount(), path, data))
}

// tree returns everything under a directory, by path.
func (n *node) tree(dir string) map[string]string {
	n.t.Helper()
	files := map[string]string{}
	entries, err := n.mount().ReadDir(dir)
	must(n.t, err)
	for _, e := range entries {
		path := filepath.Join(dir, e.Name)
		if !e.IsDir {
			files[path] = string(n.contents(path))
			continue
		}
		for inner, data := range n.tree(path) {
			files[inner] = data
		}
	}
	return files
}

// failOn fails each operation of a kind on a path with a suffix, and counts them.
func (n *node) failOn(kind simdisk.OpKind, suffix string, err error) *atomic.Int64 {
	count := new(atomic.Int64)
	n.sim.SetHook(func(op simdisk.Op) error {
		if op.Kind != kind || !strings.HasSuffix(op.Path, suffix) {
			return nil
		}
		count.Add(1)
		return err
	})
	return count
}

// wantIntact checks that the log holds what was written from its start on, and knows of no damage.
func (n *node) wantIntact() {
	n.t.Helper()
	wantBatches(n.t, n.log, n.written)
	if found := n.journal.damage(); len(found) > 0 {
		n.t.Fatalf("damage was reported: %s", found[0])
	}
}

func wantBatches(t testing.TB, l *Log, written []record.Batch) {
	t.Helper()
	offsets := l.Offsets()
	var want, got []byte
	var end int64
	for _, b := range written {
		if end = b.NextOffset(); end > offsets.Start {
			want = append(want, b...)
		}
	}
	equal(t, "end offset", offsets.End, end)
	for offset := offsets.Start; offset < end; {
		data, next, err := read(l, ReadRequest{Offset: offset, Limit: end, MaxBytes: math.MaxInt})
		if err != nil || next <= offset {
			t.Fatalf("a read at %d of %+v ended at %d: %v", offset, offsets, next, err)
		}
		got, offset = append(got, data...), next
	}
	if !bytes.Equal(got, want) {
		t.Fatalf("the %d bytes of the log %+v differ from the %d written", len(got), offsets, len(want))
	}
}

func read(l *Log, req ReadRequest) (data []byte, next int64, err error) {
	batches, err := l.Read(req)
	if err != nil {
		return nil, batches.Next, err
	}
	defer batches.Span.Close()
	data = make([]byte, batches.Span.Len())
	return data, batches.Next, batches.Span.Fill(data)
}

func readOne(l *Log, offset int64) ([]byte, error) {
	data, _, err := read(l, ReadRequest{Offset: offset, Limit: math.MaxInt64, AtLeastOne: true})
	return data, err
}

var serial atomic.Int64

// build returns a batch unlike any other, with one record for each timestamp.
func build(producer *record.Producer, padding int, timestamps ...int64) record.Batch {
	records := make([]record.Record, len(timestamps))
	for i, timestamp := range timestamps {
		// The header keeps the last byte from being zero, as that of a torn batch may read.
		records[i] = record.Record{
			Timestamp: timestamp, Value: bytes.Repeat([]byte{'v'}, padding),
			Headers: []record.Header{{Key: "n", Value: fmt.Appendf(nil, "%010d", serial.Add(1))}},
		}
	}
	b, err := record.Build(records, record.BuildOptions{Producer: producer})
	if err != nil {
		panic(err)
	}
	return b
}

const plainBytes = 100

func plain() record.Batch { return stamped(time.Now().UnixMilli()) }

func stamped(timestamp int64) record.Batch { return build(nil, 19, timestamp) }

// sequenced returns an idempotent producer's batch of one record and plainBytes bytes.
func sequenced(id int64, sequence int32) record.Batch {
	return build(&record.Producer{ID: id, BaseSequence: sequence}, 19, time.Now().UnixMilli())
}

// journal is a slog.Handler that keeps each line as text.
type journal struct {
	mu    sync.Mutex
	lines []string
}

func (*journal) Enabled(context.Context, slog.Level) bool { return true }
func (j *journal) WithAttrs([]slog.Attr) slog.Handler     { return j }
func (j *journal) WithGroup(string) slog.Handler          { return j }

func (j *journal) Handle(_ context.Context, r slog.Record) error {
	words := []string{r.Level.String(), r.Message}
	r.Attrs(func(a slog.Attr) bool {
		words = append(words, a.String())
		return true
	})
	j.mu.Lock()
	defer j.mu.Unlock()
	j.lines = append(j.lines, strings.Join(words, " ")+" ")
	return nil
}

// with returns the lines that have all the given parts.
func (j *journal) with(parts ...string) []string {
	j.mu.Lock()
	defer j.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(j.lines), func(line string) bool {
		return slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(line, part) })
	})
}

// damage returns the reports of records that are damaged or missing.
func (j *journal) damage() []string { return j.with("ERROR", "from_offset=") }

func (j *journal) clear() {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.lines = nil
}

func (n *node) wantLogged(parts ...string) {
	n.t.Helper()
	if len(n.journal.with(parts...)) == 0 {
		n.t.Fatalf("no line has %q among %q", parts, n.journal.with())
	}
}

// pass lets virtual time go by and background work finish.
func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %+v, want %+v", what, got, want)
	}
}

func wantError(t testing.TB, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got error %v, want %v", err, want)
	}
}

func wantMessage(t testing.TB, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) {
		t.Fatalf("got error %v, want one that says %q", err, part)
	}
}
