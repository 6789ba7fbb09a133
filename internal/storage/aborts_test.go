package storage

import (
	"math"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/disk/simdisk"
)

// abortMany appends transactions of one batch and an abort marker each.
func (n *node) abortMany(id int64, count int) (all []Aborted) {
	n.t.Helper()
	for range count {
		first := n.log.Offsets().End
		n.enlist(id)
		n.decide(id, false)
		all = append(all, Aborted{id, first, first + 1})
	}
	return all
}

func (n *node) rollNow() {
	n.t.Helper()
	n.log.mu.Lock()
	defer n.log.mu.Unlock()
	must(n.t, n.log.roll(n.log.offsets.End, time.Now().UnixMilli()))
}

func (n *node) wantHidden(from, to int64) {
	n.t.Helper()
	_, err := n.log.Aborted(nil, from, to)
	wantError(n.t, err, kerr.CorruptMessage)
}

func TestIndexOfAborts(t *testing.T) {
	started(t, "it is paged, and a lookup reads little of it", func(t testing.TB, n *node) {
		all := n.abortMany(1, 32*abortsPerPage+1)
		n.log.SaveHighWatermark(math.MaxInt64)
		n.stop()
		equal(t, "the checkpoint is small", len(n.contents(n.file(checkpointName))) < pageBytes, true)
		n.start()
		reads := n.failOn(simdisk.OpRead, abortsSuffix, nil)
		n.wantAborted(1000, 1004, all[500:502]...)
		if got := reads.Load(); got == 0 || got > 7 {
			t.Fatalf("a lookup read %d pages", got)
		}
		n.wantAborted(0, math.MaxInt64, all...)
		equal(t, "rebuilds", len(n.journal.with("rebuilding")), 0)
	})
	started(t, "a log without transactions pays nothing for a lookup", func(t testing.TB, n *node) {
		n.fill(3)
		equal(t, "allocations", testing.AllocsPerRun(10, func() { _, _ = n.log.Aborted(nil, 0, 3) }), 0)
	})
	started(t, "an earlier file of the same name is not believed", func(_ testing.TB, n *node) {
		n.abortMany(1, abortsPerPage)
		path := n.file(segmentName(0, abortsSuffix))
		old := n.contents(path)
		must(n.t, n.log.Reset(0))
		n.log.BeginEpoch(n.epoch)
		all := n.abortMany(2, abortsPerPage)
		n.stop()
		n.overwrite(path, old)
		n.start()
		n.wantAborted(0, math.MaxInt64, all...)
	})
	started(t, "a cut gets past a damaged page", func(t testing.TB, n *node) {
		all := n.abortMany(1, 2*abortsPerPage)
		must(t, n.sim.FlipBit(n.file(segmentName(0, abortsSuffix)), 100, 0))
		must(t, n.log.Truncate(21))
		n.wantAborted(0, math.MaxInt64, all[:10]...)
		n.wantStable(21, 20)
	})
	started(t, "a rebuild keeps what is appended meanwhile", func(t testing.TB, n *node) {
		all := n.abortMany(1, 2*abortsPerPage)
		must(t, n.sim.FlipBit(n.file(segmentName(0, abortsSuffix)), 100, 0))
		n.sim.SetHook(func(op simdisk.Op) error {
			if op.Kind == simdisk.OpRead && op.Path == n.segment(0) {
				n.sim.SetHook(nil)
				all = append(all, n.abortMany(1, 2*abortsPerPage)...)
			}
			return nil
		})
		n.wantAborted(0, 4, all[:2]...)
		equal(t, "aborts", len(all), 4*abortsPerPage)
		n.wantAborted(0, math.MaxInt64, all...)
		equal(t, "rebuilds", len(n.journal.with("rebuilding")), 1)
	})
	started(t, "it goes with its segment, and a late reader is told", func(t testing.TB, n *node) {
		n.abortMany(1, 10)
		n.enlist(2)
		n.rollNow()
		n.enlist(2)
		must(t, n.log.MoveStart(21))
		pass(time.Second)
		n.wantStable(22, 21)
		n.decide(2, false)
		n.wantAborted(21, 22, Aborted{2, 20, 22})
		equal(t, "files", len(n.names(n.file(""), abortsSuffix)), 0)
		_, err := n.log.Aborted(nil, 0, 22)
		wantError(t, err, kerr.OffsetOutOfRange)
	})
	compacted(t, "its entries survive a join", func(t testing.TB, n *node) {
		var all []Aborted
		for range 3 {
			all = append(all, n.abortMany(1, abortsPerPage/2)...)
			n.rollNow()
		}
		n.log.SaveHighWatermark(math.MaxInt64)
		n.log.Commit(math.MaxInt64)
		pass(time.Minute)
		equal(t, "segments", len(n.names(n.file(""), segmentSuffix)), 2)
		equal(t, "files", strings.Join(n.names(n.file(""), abortsSuffix), " "), segmentName(0, abortsSuffix))
		n.wantAborted(0, math.MaxInt64, all...)
		n.cutPower()
		n.start()
		n.wantAborted(0, math.MaxInt64, all...)
		equal(t, "rebuilds", len(n.journal.with("rebuilding")), 0)
	})
}

func TestTheStableOffsetAfterAWatermarkFallsBack(t *testing.T) {
	simulate(t, 1, func(n *node) {
		n.start()
		n.enlist(1, 2)
		n.decide(1, true)
		n.decide(2, true)
		n.log.SaveHighWatermark(3)
		n.checkpoint()
		n.log.SaveHighWatermark(4)
		n.wantStable(4, 4)
		n.kill() // The mark has heard of neither watermark.
		n.start()
		equal(t, "high watermark", n.log.SavedHighWatermark(), 3)
		n.wantStable(3, 1)
		must(t, n.log.Truncate(2))
		n.wantStable(2, 0)
	})
}

func TestDamageThatHidesAMarker(t *testing.T) {
	// Offset 1 is aborted by the marker at 2, and 3 is committed.
	write := func(n *node, between func()) {
		n.fill(1)
		n.enlist(1)
		between()
		n.decide(1, false)
		between()
		n.enlist(1)
		n.decide(1, true)
		n.abortMany(2, 10)
		n.rollNow()
		n.sync()
		pass(time.Second)
		n.stop()
	}
	wantDoubt := func(n *node) {
		n.wantAborted(0, 1)
		n.wantHidden(0, 2)
		n.wantAborted(3, 6, Aborted{2, 5, 6})
		n.wantStable(25, 25)
	}
	for _, lost := range []string{checkpointName, segmentName(0, abortsSuffix)} {
		damaged := func(n *node) (mend func()) {
			write(n, func() {})
			mend = func() { must(n.t, n.sim.FlipBit(n.segment(0), 2*plainBytes+70, 0)) }
			mend()
			must(n.t, n.mount().Remove(n.file(lost)))
			n.start()
			_, _ = n.log.Aborted(nil, 3, 4) // This finds an index missing.
			wantDoubt(n)
			pass(time.Second)
			n.stop()
			return mend
		}
		started(t, "mended without "+lost, func(_ testing.TB, n *node) {
			damaged(n)()
			n.start()
			n.wantAborted(0, 2, Aborted{1, 1, 2})
		})
		started(t, "cut without "+lost, func(t testing.TB, n *node) {
			damaged(n)
			n.start()
			wantDoubt(n)
			must(t, n.log.CutDamage())
			n.wantAborted(0, 2)
			n.wantStable(2, 1)
		})
	}
	started(t, "a missing segment", func(t testing.TB, n *node) {
		write(n, n.rollNow)
		must(t, n.mount().Remove(n.segment(2)))
		n.start()
		wantDoubt(n)
		n.kill()
		must(t, n.mount().Remove(n.file(checkpointName)))
		n.start()
		wantDoubt(n)
		must(t, n.log.CutDamage())
		n.wantStable(2, 1)
	})
}

func TestAStableReadStopsShortOfAHiddenOutcome(t *testing.T) {
	simulate(t, 1, func(n *node) {
		n.start()
		n.fill(1)
		n.abortMany(1, 2)
		n.stop()
		must(t, n.sim.FlipBit(n.segment(0), 2*plainBytes+70, 0))
		must(t, n.mount().RemoveAll(n.file(checkpointName)))
		n.start()
		req := ReadRequest{Limit: 5, MaxBytes: 1000, AtLeastOne: true}
		batches, _, err := n.log.ReadStable(req, 10)
		must(t, err)
		batches.Span.Close()
		equal(t, "the next offset", batches.Next, 1)
		req.Offset = 1
		_, _, err = n.log.ReadStable(req, 10)
		wantError(t, err, kerr.CorruptMessage)
	})
}
