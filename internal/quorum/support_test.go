package quorum

import (
	"bytes"
	"encoding/json"
	"errors"
	"log/slog"
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/klamm-io/klamm/internal/disk"
	"github.com/klamm-io/klamm/internal/disk/simdisk"
)

const (
	testDir  = "/meta"
	testWAL  = testDir + "/" + walName
	testCopy = testDir + "/" + copyName
)

var errPoison = errors.New("the entry cannot be applied")

// list is a state machine that keeps its entries, but skips "skip" and fails on "poison".
type list struct {
	mu      sync.Mutex
	entries []string
	// wentBack is set by a snapshot that does not continue the entries.
	wentBack bool
}

func (l *list) Apply(_ uint64, data []byte) (bool, error) {
	switch string(data) {
	case "skip":
		return false, nil
	case "poison":
		return false, errPoison
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.entries = append(l.entries, string(data))
	return true, nil
}

func (l *list) Snapshot() ([]byte, error) { return json.Marshal(l.entries) }

func (l *list) Restore(snapshot []byte) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	var entries []string
	err := json.Unmarshal(snapshot, &entries)
	l.wentBack, l.entries = l.wentBack || !hasPrefix(entries, l.entries), entries
	return err
}

func (l *list) read() []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.entries)
}

func hasPrefix(all, prefix []string) bool {
	return len(prefix) <= len(all) && slices.Equal(all[:len(prefix)], prefix)
}

// rig is a disk and the latest quorum on it.
type rig struct {
	t             *testing.T
	disk          *simdisk.Disk
	encrypted     bool
	snapshotBytes int64
	quorum        *Quorum
	state         *list
	logged        bytes.Buffer
}

func newRig(t *testing.T, seed uint64) *rig {
	r := &rig{t: t, disk: simdisk.New(seed), snapshotBytes: math.MaxInt64}
	t.Cleanup(r.close)
	return r
}

// withQuorum runs a test in virtual time, on a new and open quorum.
func withQuorum(t *testing.T, snapshotBytes int64, test func(*testing.T, *rig)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, 1)
		r.snapshotBytes = snapshotBytes
		must(t, r.open())
		test(t, r)
	})
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (r *rig) close() {
	if r.quorum != nil {
		r.quorum.Close()
	}
}

// open does what a starting node does.
func (r *rig) open() error {
	r.close()
	r.state = new(list)
	r.logged.Reset()
	var err error
	r.quorum, err = Open(Config{
		FS: mount(r.disk, r.encrypted), Dir: testDir, Machine: r.state, SnapshotBytes: r.snapshotBytes, Logger: slog.New(slog.NewTextHandler(&r.logged, nil)),
		Random: rand.NewChaCha8([32]byte{}), Controller: true, MayFound: true,
		Genesis: func() (string, []byte, error) { return "lone", []byte("[]"), nil },
	})
	if err != nil {
		return err
	}
	return r.quorum.CatchUp(r.t.Context())
}

func (r *rig) propose(entry string) error {
	applied, err := r.quorum.Propose(r.t.Context(), []byte(entry))
	if err == nil && !applied {
		r.t.Errorf("%.20q was not applied", entry)
	}
	return err
}

func (r *rig) commit(entries ...string) {
	r.t.Helper()
	for _, e := range entries {
		must(r.t, r.propose(e))
	}
	synctest.Wait() // A snapshot follows the reply.
}

func (r *rig) reopensWith(want ...string) {
	r.t.Helper()
	must(r.t, r.open())
	if !slices.Equal(r.state.entries, want) {
		r.t.Fatalf("the state is %.20q, want %.20q", r.state.entries, want)
	}
}

func (r *rig) file() []byte {
	r.t.Helper()
	data, err := disk.ReadFile(r.disk.Mount(), testWAL)
	must(r.t, err)
	return data
}

// files returns the contents of the log's directory, by name.
func (r *rig) files() map[string]string {
	r.t.Helper()
	fsys, files := r.disk.Mount(), map[string]string{}
	entries, err := fsys.ReadDir(testDir)
	must(r.t, err)
	for _, e := range entries {
		data, err := disk.ReadFile(fsys, testDir+"/"+e.Name)
		must(r.t, err)
		files[e.Name] = string(data)
	}
	return files
}

// set stops the quorum and replaces a file, or removes it if data is nil.
func (r *rig) set(path string, data []byte) {
	r.t.Helper()
	r.close()
	if data == nil {
		must(r.t, r.disk.Mount().RemoveAll(path))
		return
	}
	must(r.t, disk.Replace(r.disk.Mount(), path, data))
}

// frameStarts returns where each frame of a sound file begins.
func frameStarts(file []byte) (starts []int64) {
	var pos int64
	for f, ok := frameAt(file, pos); ok; f, ok = frameAt(file, pos) {
		starts, pos = append(starts, pos), pos+f.size()
	}
	return starts
}
