package storage

import (
	"flag"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/disk"
	"github.com/klamm-io/klamm/internal/disk/simdisk"
	"github.com/klamm-io/klamm/internal/record"
)

var (
	seedCount  = flag.Uint64("seeds", 0, "how many seeds each seeded test runs, instead of its default")
	encryptAll = flag.Bool("encrypted", false, "encrypt the disk of every seed of the crash tests")
	firstSeed  = flag.Uint64("first-seed", 0, "the seed that seeded tests start from")
)

// forSeeds runs a subtest for each seed. Background work is not scheduled by the
// seed, so a failure may need -count to show again.
func forSeeds(t *testing.T, count uint64, test func(n *node, rng *rand.Rand)) {
	t.Helper()
	if *seedCount > 0 {
		count = *seedCount
	}
	for seed := *firstSeed; seed < *firstSeed+count; seed++ {
		t.Run(strconv.FormatUint(seed, 10), func(t *testing.T) {
			simulate(t, seed, func(n *node) { test(n, rand.New(rand.NewPCG(seed, 1))) })
		})
	}
}

// forSeedsOfBothDisks is forSeeds with every fourth disk encrypted.
func forSeedsOfBothDisks(t *testing.T, count uint64, test func(n *node, rng *rand.Rand)) {
	t.Helper()
	forSeeds(t, count, func(n *node, rng *rand.Rand) {
		if n.seed%4 == 3 || *encryptAll {
			n.encrypt()
		}
		test(n, rng)
	})
}

func pick[T any](rng *rand.Rand, from ...T) T { return from[rng.IntN(len(from))] }

func TestCrashesLoseNothingSynced(t *testing.T) {
	forSeedsOfBothDisks(t, 500, func(n *node, rng *rand.Rand) {
		n.ids = []PartitionID{partition("a", 1), partition("b", 1)}
		n.maxOpenFiles = pick(rng, 1, 2, 8)
		n.broker.RecoveryThreads = pick(rng, 1, 2)
		n.manyLogs = pick(rng, 1, manyLogs)
		n.topic.SegmentBytes = pick[int64](rng, 2500, 6000, 1<<20)
		n.topic.IndexIntervalBytes = pick[int64](rng, 0, 300, 4096)
		n.topic.Preallocate = rng.IntN(4) == 0
		n.topic.RetentionBytes = pick[int64](rng, -1, 0, 5000)
		n.topic.FileDeleteDelay = pick(rng, 0, time.Minute)
		n.topic.FlushInterval = pick(rng, config.Forever, config.Forever, time.Second)
		w := &world{node: n, rng: rng, models: []*logModel{{}, {}}, fillsUp: rng.IntN(4) == 0}
		n.sim.SetHook(w.strike)
		for range 12 {
			w.live()
		}
		w.arm(0)
		n.start()
		w.check()
		n.stop()
	})
}

// logModel is what one log must hold.
type logModel struct {
	batches []record.Batch
	// seen is the most that the log has claimed, and maxStart the most it was asked for.
	seen     Offsets
	maxStart int64
}

// world drives a node through random work and faults.
type world struct {
	*node
	rng    *rand.Rand
	models []*logModel
	// fillsUp allows a full disk, on which a trim may forget producers.
	fillsUp bool
	// mayHaveLost is set from a power cut until the next check.
	mayHaveLost atomic.Bool

	mu     sync.Mutex
	fault  fault
	fuse   int // Operations until the fault.
	struck bool
}

type fault int

const (
	killed fault = iota
	powerLost
	syncFails
	faultKinds
)

func (w *world) arm(fuse int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.fault, w.fuse, w.struck = fault(w.rng.IntN(int(faultKinds))), fuse, false
	if w.fault == syncFails {
		w.fuse = (fuse + 3) / 4
	}
}

func (w *world) strike(op simdisk.Op) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !op.Kind.Mutates() || w.fault == syncFails && op.Kind != simdisk.OpSync && op.Kind != simdisk.OpSyncDir && op.Kind != simdisk.OpSyncVolume {
		return nil
	}
	if w.fuse--; w.fuse != 0 {
		return nil
	}
	w.struck = true
	if w.fault == syncFails {
		return syscall.EIO
	}
	if w.sim.Kill(); w.fault == powerLost {
		w.mayHaveLost.Store(true)
		w.sim.PowerCut()
	}
	return nil
}

func (w *world) wasStruck() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.struck
}

// excuse fails the test on an error that no fault explains.
func (w *world) excuse(err error) {
	w.t.Helper()
	if err != nil && !w.wasStruck() && (!w.fillsUp || !disk.IsFull(err)) {
		w.t.Fatalf("with no fault: %v", err)
	}
}

// live runs one process from its start to its end.
func (w *world) live() {
	w.arm(pick(w.rng, 0, 0, 1+w.rng.IntN(25)))
	err := w.tryStart()
	synctest.Wait()
	if !w.wasStruck() {
		must(w.t, err)
		w.arm(0)
		w.check()
		w.arm(1 + w.rng.IntN(pick(w.rng, 15, 150)))
		for steps := w.rng.IntN(60); steps > 0 && !w.wasStruck(); steps-- {
			w.step(w.rng.IntN(len(w.logs)))
			synctest.Wait()
			w.observe()
		}
	}
	if dir := w.dir; dir != nil && w.rng.IntN(3) == 0 {
		w.dir = nil
		err := dir.Close()
		w.excuse(err)
		equal(w.t, "files left open", w.sim.OpenFiles(), 0)
		for _, m := range w.models {
			if err == nil && !w.wasStruck() {
				m.seen.Synced = m.end()
			}
		}
	}
	w.kill()
	if w.rng.IntN(3) == 0 {
		w.mayHaveLost.Store(true)
		w.cutPower()
	}
}

func (w *world) step(i int) {
	l, m := w.logs[i], w.models[i]
	switch roll := w.rng.IntN(100); {
	case roll < 60:
		b := build(nil, w.rng.IntN(pick(w.rng, 20, 600)), slices.Repeat([]int64{time.Now().UnixMilli()}, 1+w.rng.IntN(3))...)
		if w.rng.IntN(2) == 0 {
			b = build(m.nextOf(w.rng.Int64N(2), w.epoch), w.rng.IntN(300), slices.Repeat([]int64{-1}, 1+w.rng.IntN(3))...)
		}
		done, err := l.Append(b, time.Now())
		if w.excuse(err); err == nil {
			equal(w.t, "offset of an append", done.BaseOffset, m.end())
			equal(w.t, "epoch of an append", b.LeaderEpoch(), w.epoch)
			m.batches = append(m.batches, b)
		}
	case roll < 70:
		err := l.Sync()
		if w.excuse(err); err == nil {
			equal(w.t, "synced end", l.Offsets().Synced, m.end())
		}
	case roll < 74:
		l.RequestSync()
	case roll < 78:
		w.epoch++
		for _, l := range w.logs {
			l.BeginEpoch(w.epoch)
		}
	case roll < 84:
		offset := w.rng.Int64N(m.end() + 1)
		offset = pick(w.rng, offset, offset, m.end())
		m.maxStart = max(m.maxStart, offset)
		err := l.MoveStart(offset)
		if w.excuse(err); err == nil {
			equal(w.t, "start", l.Offsets().Start, max(offset, m.seen.Start))
		}
	case roll < 89:
		limit := pick(w.rng, m.seen.Synced, m.end())
		m.maxStart = max(m.maxStart, limit)
		l.ApplyRetention(limit, time.Now())
	case roll < 93:
		time.Sleep(pick(w.rng, time.Second, 2*time.Minute))
	case roll < 96:
		w.models[i] = &logModel{}
		if err := w.recreate(i); err != nil {
			w.excuse(err)
			w.logs[i] = nil
		}
	case w.fillsUp:
		w.sim.SetCapacity(pick(w.rng, simdisk.DefaultCapacity, w.sim.Used()+w.rng.Int64N(300)))
	}
}

func (w *world) observe() {
	for i, l := range w.logs {
		if l == nil {
			continue
		}
		m, now := w.models[i], l.Offsets()
		if now.Start < m.seen.Start || now.Start > m.maxStart || now.Synced < m.seen.Synced || now.Start > now.Synced || now.Synced > now.End {
			w.t.Fatalf("%s went from %+v to %+v, and was asked to start at %d at most", l.id, m.seen, now, m.maxStart)
		}
		m.seen = now
	}
}

// check holds the recovered logs against their models.
func (w *world) check() {
	w.observe()
	mayHaveLost := w.mayHaveLost.Swap(false)
	for i, l := range w.logs {
		m := w.models[i]
		if mayHaveLost {
			m.batches = slices.DeleteFunc(m.batches, func(b record.Batch) bool { return b.BaseOffset() >= m.seen.End })
		}
		wantBatches(w.t, l, m.batches)
		m.checkEpochs(w.t, l)
		if !w.fillsUp {
			m.checkRetries(w.t, l)
		}
	}
	if found := slices.Concat(w.journal.damage(), w.journal.with("marks are damaged"), w.journal.with("checkpoint is damaged")); len(found) > 0 {
		w.t.Fatalf("damage was reported: %s", found[0])
	}
	const lockAndMarks = 2
	synctest.Wait()
	equal(w.t, "open files", w.sim.OpenFiles(), w.dir.files.Len()+lockAndMarks)
}

func (m *logModel) end() int64 {
	if len(m.batches) == 0 {
		return 0
	}
	return m.batches[len(m.batches)-1].NextOffset()
}

// window returns a producer's last five batches of its last epoch.
func (m *logModel) window(id int64) (window []record.Batch) {
	for _, b := range m.batches {
		if b.ProducerID() != id {
			continue
		}
		if len(window) > 0 && window[0].ProducerEpoch() != b.ProducerEpoch() {
			window = nil
		}
		window = append(window, b)
	}
	return window[max(len(window)-5, 0):]
}

// nextOf returns what a producer sends next. It raises its epoch now and then, as clients do.
func (m *logModel) nextOf(id int64, leaderEpoch int32) *record.Producer {
	next := &record.Producer{ID: id, Epoch: int16(leaderEpoch / 8)}
	if window := m.window(id); len(window) > 0 && window[0].ProducerEpoch() == next.Epoch {
		next.BaseSequence = window[len(window)-1].LastSequence() + 1
	}
	return next
}

func (m *logModel) checkRetries(t testing.TB, l *Log) {
	t.Helper()
	for _, b := range slices.Concat(m.window(0), m.window(1)) {
		done, err := l.Append(slices.Clone(b), time.Now())
		if err != nil || !done.Duplicate || done.BaseOffset != b.BaseOffset() {
			t.Fatalf("a retry of the batch at %d gave %+v, %v", b.BaseOffset(), done, err)
		}
	}
}

func (m *logModel) checkEpochs(t testing.TB, l *Log) {
	t.Helper()
	for i, b := range m.batches {
		if b.NextOffset() <= m.seen.Start {
			continue
		}
		equal(t, "epoch of an offset", l.EpochAt(b.LastOffset()), b.LeaderEpoch())
		if i+1 == len(m.batches) || m.batches[i+1].LeaderEpoch() != b.LeaderEpoch() {
			epoch, end := l.EndOfEpoch(b.LeaderEpoch())
			equal(t, "end of an epoch", epochStart{epoch, end}, epochStart{b.LeaderEpoch(), b.NextOffset()})
		}
	}
}
