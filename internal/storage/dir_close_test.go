package storage

import (
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/klamm-io/klamm/internal/disk/simdisk"
)

func TestOnlyACleanStopWithNothingLostLeavesItsEpoch(t *testing.T) {
	remove := func(n *node, path string) { must(n.t, n.mount().RemoveAll(path)) }
	for name, c := range map[string]struct {
		since           func(n *node)
		opened, started int64
	}{
		"nothing":      {func(*node) {}, 7, 7},
		"a power cut":  {(*node).cutPower, 7, 7},
		"a quiet run":  {func(n *node) { n.start(); n.stop() }, 7, 7},
		"a later stop": {func(n *node) { n.start(); n.dir.setCleanEpoch(0); n.stop() }, 0, 0},
		"no recovery": {func(n *node) {
			dir, err := OpenDir(n.config())
			must(n.t, err)
			must(n.t, dir.Close())
		}, 7, 7},
		"a crash":   {func(n *node) { n.start(); n.cutPower() }, -1, -1},
		"abandoned": {func(n *node) { n.start(); n.dir.setCleanEpoch(8); n.dir.Abandon(); n.stop() }, -1, -1},
		"a run that found damage": {func(n *node) {
			n.start()
			must(n.t, n.sim.FlipBit(n.segment(0), 70, 0))
			n.scrub()
			n.stop()
		}, -1, -1},
		"a lost directory": {func(n *node) { remove(n, n.file("")) }, 7, -1},
		"a lost tail":      {func(n *node) { n.overwrite(n.segment(0), n.written[0]) }, 7, -1},
		"a damaged mark":   {func(n *node) { must(n.t, n.sim.FlipBit(filepath.Join(n.path, marksName), slotBytes+40, 0)) }, 7, -1},
		"lost marks":       {func(n *node) { remove(n, filepath.Join(n.path, marksName)) }, -1, -1},
	} {
		scenario(t, name, func(t testing.TB, n *node) {
			n.start()
			equal(t, "clean epoch of a new directory", n.dir.cleanEpoch(), -1)
			n.fill(3)
			n.dir.setCleanEpoch(7)
			n.stop()
			c.since(n)
			dir, err := OpenDir(n.config())
			must(t, err)
			equal(t, "clean epoch when opened", dir.cleanEpoch(), c.opened)
			dir.Abandon()
			n.start()
			equal(t, "clean epoch when recovered", n.dir.cleanEpoch(), c.started)
			n.stop()
			n.start()
			equal(t, "clean epoch kept", n.dir.cleanEpoch(), c.started)
		})
	}
}

func (n *node) countChanges() *atomic.Int64 {
	count := new(atomic.Int64)
	n.sim.SetHook(func(op simdisk.Op) error {
		if op.Kind.Mutates() {
			count.Add(1)
		}
		return nil
	})
	return count
}

func TestAnAbandonedDirectoryIsNotTouchedAgain(t *testing.T) {
	simulate(t, 1, func(n *node) {
		n.start()
		n.fill(3)
		n.log.SaveHighWatermark(2)
		changes := n.countChanges()
		n.dir.Abandon()
		equal(n.t, "files left open", n.sim.OpenFiles(), 0)
		n.dir.noteMetadata(9)
		wantError(n.t, n.dir.Delete(n.logs), errClosed)
		wantMessage(n.t, n.log.Reset(1), "no longer")
		wantMessage(n.t, n.dir.NewLog(n.spec(partition("u", 1))).Reset(1), "no longer")
		n.stop()
		pass(time.Hour)
		equal(n.t, "changes to the disk", changes.Load(), 0)
		n.start()
		n.wantIntact()
	})
}

func TestHighWatermarksAreSavedLazily(t *testing.T) {
	simulate(t, 1, func(n *node) {
		n.start()
		n.fill(9)
		pass(time.Hour)
		changes := n.countChanges()
		n.log.SaveHighWatermark(3)
		n.log.SaveHighWatermark(5)
		equal(n.t, "changes at once", changes.Load(), 0)
		pass(n.broker.Replication.CheckpointInterval)
		n.log.SaveHighWatermark(5)
		pass(time.Hour)
		equal(n.t, "changes, which are a write and a sync", changes.Load(), 2)
		n.cutPower()
		n.start()
		equal(n.t, "after a power cut", n.log.SavedHighWatermark(), 5)
		n.log.SaveHighWatermark(100)
		n.stop()
		n.start()
		equal(n.t, "after a stop", n.log.SavedHighWatermark(), 9)
	})
}

func TestAHighWatermarkDoesNotOutliveItsRecords(t *testing.T) {
	simulate(t, 1, func(n *node) {
		n.start()
		n.fill(9)
		n.log.SaveHighWatermark(9)
		pass(n.broker.Replication.CheckpointInterval)
		n.kill()
		n.overwrite(n.segment(0), n.written[0]) // As a power cut may leave it.
		n.start()
		n.fill(8)
		n.sync()
		n.cutPower()
		n.start()
		equal(n.t, "saved high watermark", n.log.SavedHighWatermark(), 1)
	})
}
