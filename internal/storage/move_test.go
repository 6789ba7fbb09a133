package storage

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/klamm-io/klamm/internal/disk"
	"github.com/klamm-io/klamm/internal/disk/simdisk"
	"github.com/klamm-io/klamm/internal/metadata"
)

const dirA, dirB = "/a", "/b"

// movingNode has two log directories besides the metadata's, and is its log's Mover.
type movingNode struct {
	*txnModel
	dirs *Dirs
	// meanwhile runs between the chunks of a copy.
	meanwhile func()
}

func moving(t *testing.T, seed uint64, test func(m *movingNode)) {
	t.Helper()
	simulate(t, seed, func(n *node) {
		m := &movingNode{txnModel: &txnModel{node: n, rng: rand.New(rand.NewPCG(seed, 1))}, meanwhile: func() {}}
		defer m.end(n.sim.Kill)
		n.topic.SegmentBytes, n.topic.IndexIntervalBytes, n.topic.FileDeleteDelay = 2000, 100, 0
		if seed%3 == 2 {
			n.encrypt()
		}
		test(m)
	})
}

func (*movingNode) Charge(int) {}

func (m *movingNode) Wait(context.Context) error {
	m.meanwhile()
	return nil
}

func (m *movingNode) Exclude(work func(pause func())) { work(func() {}) }

func (m *movingNode) begin() {
	m.t.Helper()
	cfg := m.config()
	var err error
	m.dirs, err = OpenDirs(cfg, []string{dirA, dirB})
	must(m.t, err)
	must(m.t, m.dirs.Claim(Identity{ClusterID: "c", DirectoryID: metadata.ID{1}}, rand.NewChaCha8([32]byte{})))
	m.epoch++
	m.logs, err = m.dirs.Recover(context.Background(), 0, []Spec{m.spec(m.ids[0])}, m.deleted)
	must(m.t, err)
	m.dirs.RecordPlacements()
	m.log = m.logs[0]
	m.log.BeginEpoch(m.epoch)
}

func (m *movingNode) end(crash func()) {
	if crash(); m.dirs != nil {
		m.dirs.Abandon()
	}
	m.sim.SetHook(nil)
}

func (m *movingNode) other() *Dir {
	return m.dirs.LogDirs()[1-slices.Index(m.dirs.LogDirs(), m.log.Dir())]
}

func (m *movingNode) move(ctx context.Context) error { return m.log.NewMove(m.other()).Run(ctx, m) }

// churn changes the log as its owner may during a copy.
func (m *movingNode) churn() {
	switch b := m.pick(); m.rng.IntN(10) {
	case 0:
		if b != nil {
			m.mayForget()
			must(m.t, m.log.Truncate(b.LastOffset()))
			m.follow()
		}
	case 1:
		m.moveStart()
	case 2:
		m.log.SaveHighWatermark(m.between(m.log.SavedHighWatermark(), m.log.Offsets().End))
	case 3:
		m.sync()
	case 4, 5:
		m.write(m.rng.IntN(12))
	}
}

// wantWhole checks the log against the history, and that no other directory has any of it.
func (m *movingNode) wantWhole() {
	m.t.Helper()
	pass(time.Second)
	if len(m.history) > 0 {
		wantBatches(m.t, m.log, m.history)
	}
	m.verify()
	equal(m.t, "damage", fmt.Sprint(m.journal.damage()), "[]")
	for _, d := range m.dirs.LogDirs() {
		left := slices.DeleteFunc(m.names(d.path, ""), func(name string) bool {
			return IsPlainFile(name) || strings.HasSuffix(name, straySuffix) || d == m.log.Dir() && name == m.ids[0].String()
		})
		equal(m.t, "left in "+d.path, fmt.Sprint(left), "[]")
	}
}

func under(dir string, err error) func(simdisk.Op) error {
	return func(op simdisk.Op) error {
		if op.Path == dir || strings.HasPrefix(op.Path, dir+"/") {
			return err
		}
		return nil
	}
}

func TestAMoveKeepsUpWithItsLog(t *testing.T) {
	for seed := range uint64(12) {
		moving(t, seed, func(m *movingNode) {
			m.begin()
			m.meanwhile = m.churn
			for range 4 {
				m.write(m.rng.IntN(120))
				to := m.other()
				must(m.t, m.move(context.Background()))
				equal(m.t, "directory", m.log.Dir(), to)
				m.wantWhole()
			}
			offsets, committed := m.log.Offsets(), m.log.SavedHighWatermark()
			equal(m.t, "synced end", offsets.Synced, offsets.End)
			m.end(m.sim.PowerCut)
			m.begin()
			equal(m.t, "offsets", m.log.Offsets(), offsets)
			equal(m.t, "high watermark", m.log.SavedHighWatermark(), committed)
			m.wantWhole()
		})
	}
}

func TestAMoveSurvivesAFaultAtEveryStep(t *testing.T) {
	faults := []struct {
		name   string
		strike func(*movingNode) error
	}{
		{"kill", func(m *movingNode) error { m.sim.Kill(); return simdisk.ErrGone }},
		{"power cut", func(m *movingNode) error { m.sim.PowerCut(); return simdisk.ErrGone }},
		{"failing disk", func(*movingNode) error { return syscall.EIO }},
		{"full disk", func(*movingNode) error { return syscall.ENOSPC }},
	}
	for _, fault := range faults {
		for step, struck := int64(1), true; struck; step++ {
			for absent := range uint64(3) {
				moving(t, uint64(step)*7+absent, func(m *movingNode) {
					defer func() {
						if m.t.Failed() {
							m.t.Logf("%s at step %d, with directory %d offline: %q", fault.name, step, absent, m.journal.with())
						}
					}()
					struck = m.strikeMove(step, fault.strike)
					m.restartAround([]string{"", dirA, dirB}[absent])
				})
			}
		}
	}
}

// strikeMove reports whether the move had as many steps.
func (m *movingNode) strikeMove(step int64, strike func(*movingNode) error) bool {
	m.topic.SegmentBytes = 1200
	m.begin()
	m.write(16)
	m.sync()
	m.moveStart()
	pass(time.Second)
	var steps atomic.Int64
	m.sim.SetHook(func(op simdisk.Op) error {
		if op.Kind.Mutates() && !strings.Contains(op.Path, deletedSuffix) && steps.Add(1) == step {
			return strike(m)
		}
		return nil
	})
	from := m.log.Dir()
	err := m.move(context.Background())
	m.sim.SetHook(nil)
	if _, gone := from.fs.Stat(from.path); gone == nil && m.log.Dir().Err() == nil {
		equal(m.t, "moved", m.log.Dir() != from, err == nil)
		m.write(3)
		m.sync()
	}
	return steps.Load() >= step
}

// restartAround starts without a directory and then with it, and writes whenever the log is served.
func (m *movingNode) restartAround(offline string) {
	for _, absent := range []string{offline, ""} {
		m.end([]func(){m.sim.Kill, m.sim.PowerCut}[m.rng.IntN(2)])
		if absent != "" {
			m.sim.SetHook(under(absent, syscall.EIO))
		}
		m.begin()
		equal(m.t, "lost logs", len(m.dirs.Lost()), 0)
		if m.log.Dir().Err() == nil {
			wantBatches(m.t, m.log, m.history)
			m.write(3)
			m.sync()
		}
	}
	m.wantWhole()
}

func TestAMoveThatDoesNotFinishLeavesNothing(t *testing.T) {
	for name, spoil := range map[string]func(m *movingNode, cancel func()){
		"context canceled":      func(_ *movingNode, cancel func()) { cancel() },
		"too little free space": func(m *movingNode, _ func()) { m.sim.SetCapacity(m.sim.Used() + minFreeBytes/2) },
		"input/output error":    func(m *movingNode, _ func()) { m.failOn(simdisk.OpRead, segmentSuffix, syscall.EIO) },
	} {
		moving(t, 1, func(m *movingNode) {
			m.begin()
			m.write(100)
			ctx, cancel := context.WithCancel(context.Background())
			defer cancel()
			from, chunks := m.log.Dir(), 0
			m.meanwhile = func() {
				if chunks++; chunks == 2 {
					spoil(m, cancel)
				}
			}
			wantMessage(m.t, m.move(ctx), name)
			m.sim.SetHook(nil)
			equal(m.t, "directory", m.log.Dir(), from)
			must(m.t, cmp.Or(from.Err(), m.other().Err()))
			m.write(3)
			m.wantWhole()
		})
	}
}

func TestWhatAMoveBringsAlong(t *testing.T) {
	run := func(name string, test func(t testing.TB, m *movingNode)) {
		t.Run(name, func(t *testing.T) { moving(t, 1, func(m *movingNode) { test(m.t, m) }) })
	}
	moveAndRestart := func(m *movingNode) {
		must(m.t, m.move(context.Background()))
		m.end(m.sim.PowerCut)
		m.begin()
	}
	run("producers whose batches are gone, out of a source that takes no more bytes", func(t testing.TB, m *movingNode) {
		m.begin()
		last := sequenced(7, 0)
		m.add(last)
		must(t, m.log.MoveStart(1))
		pass(time.Second)
		source := m.log.Dir().path
		m.sim.SetHook(func(op simdisk.Op) error {
			if op.Kind != simdisk.OpWrite || filepath.Base(op.Path) == marksName {
				return nil
			}
			return under(source, syscall.ENOSPC)(op)
		})
		moveAndRestart(m)
		equal(t, "a retry is known", m.add(last).Duplicate, true)
	})
	run("the start and epoch of an empty log", func(t testing.TB, m *movingNode) {
		m.begin()
		must(t, m.log.Restore(40, 1, State{}))
		moveAndRestart(m)
		equal(t, "last", fmt.Sprint(m.log.Last()), "1 40")
	})
	run("compaction, which waits for the move and then goes on", func(t testing.TB, m *movingNode) {
		m.topic.Compact, m.topic.Delete, m.topic.MinDirtyRatio, m.broker.Cleaner.Backoff = true, false, 0, time.Second
		m.begin()
		m.node.put("a=1", "a=2")
		m.log.RaiseBound(2)
		pass(time.Minute)
		m.node.put("a=3")
		m.meanwhile = func() { pass(time.Minute) }
		moveAndRestart(m)
		equal(t, "compaction", m.log.Compaction(), Compaction{Cleaned: 2, Bound: 2})
		m.log.Commit(3)
		must(t, m.move(context.Background()))
		pass(time.Minute)
		m.wantEntries("[{2 a=3}]")
	})
	run("cut files, paged indexes and a read under way", func(t testing.TB, m *movingNode) {
		m.topic.SegmentBytes = 1 << 20
		m.begin()
		aborted := m.abortMany(1, 2*abortsPerPage)
		name := filepath.Join(m.ids[0].String(), "x"+cutSuffix)
		must(t, disk.WriteFile(m.mount(), filepath.Join(m.log.Dir().path, name), []byte("kept")))
		held, err := m.log.Read(ReadRequest{Limit: 1, AtLeastOne: true})
		must(t, err)
		defer held.Span.Close()
		must(t, m.move(context.Background()))
		pass(time.Second)
		must(t, held.Span.Fill(make([]byte, held.Span.Len())))
		m.wantAborted(0, m.log.Offsets().End, aborted...)
		_, err = readOne(m.log, 3)
		must(t, err)
		equal(t, "the cut file", string(m.contents(filepath.Join(m.log.Dir().path, name))), "kept")
		equal(t, "rebuilt indexes", len(m.journal.with("rebuilding")), 0)
	})
}
