package storage

import (
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/klamm-io/klamm/internal/disk/simdisk"
)

// startWide starts a node with one record in each of its logs.
func (n *node) startWide(logs int) {
	n.ids = nil
	for i := range int32(logs) {
		id := partition("t", 1)
		id.Partition = i
		n.ids = append(n.ids, id)
	}
	n.start()
	for _, l := range n.logs {
		_, err := l.Append(plain(), time.Now())
		must(n.t, err)
	}
}

func TestManyLogsShareTheirSyncs(t *testing.T) {
	for name, syncAll := range map[string]func(n *node){
		"a sweep":  func(n *node) { pass(n.broker.CheckpointInterval) },
		"a stop":   (*node).stop,
		"recovery": func(n *node) { n.kill(); n.start() },
	} {
		for logs, want := range map[int]struct{ volume, own int64 }{3: {0, 9}, manyLogs: {1, 0}} {
			scenario(t, fmt.Sprint(name, " of ", logs), func(t testing.TB, n *node) {
				n.startWide(logs)
				var volumeSyncs, ownSyncs, nameSyncs atomic.Int64
				n.sim.SetHook(func(op simdisk.Op) error {
					switch {
					case op.Kind == simdisk.OpSyncVolume:
						volumeSyncs.Add(1)
					case op.Kind == simdisk.OpSyncDir && op.Path == dataDir:
						nameSyncs.Add(1)
					case (op.Kind == simdisk.OpSync || op.Kind == simdisk.OpSyncDir) && strings.HasPrefix(op.Path, dataDir+"/t-"):
						ownSyncs.Add(1)
					}
					return nil
				})
				syncAll(n)
				equal(t, "syncs of the volume", volumeSyncs.Load(), want.volume)
				equal(t, "syncs of the logs' own files", ownSyncs.Load(), want.own)
				equal(t, "syncs of the data directory", nameSyncs.Load(), 1)
				n.cutPower()
				n.start()
				for _, l := range n.logs {
					equal(t, "offsets", l.Offsets(), Offsets{End: 1, Synced: 1})
				}
			})
		}
	}
}

func TestAFailedSyncOfTheVolumeIsNeverRetried(t *testing.T) {
	forSeeds(t, 24, func(n *node, rng *rand.Rand) {
		n.manyLogs = 1
		n.startWide(3)
		attempts := n.failOn(pick(rng, simdisk.OpSyncVolume, simdisk.OpConfirm), "", syscall.EIO)
		pass(time.Hour)
		wantError(n.t, n.dir.Err(), syscall.EIO)
		equal(n.t, "synced end", n.log.Offsets().Synced, 0)
		before := attempts.Load()
		wantError(n.t, n.dir.Close(), syscall.EIO)
		equal(n.t, "attempts", attempts.Load(), before)
		n.sim.SetHook(nil)
		n.start()
		n.cutPower()
		n.start()
		for _, l := range n.logs {
			_, err := readOne(l, 0)
			must(n.t, err)
			equal(n.t, "offsets", l.Offsets(), Offsets{End: 1, Synced: 1})
		}
	})
}

func TestASyncOfTheVolumeCoversNoLaterWrite(t *testing.T) {
	forSeeds(t, 40, func(n *node, rng *rand.Rand) {
		n.manyLogs, n.topic.SegmentBytes = 1, pick[int64](rng, 2*plainBytes, 1<<20)
		n.start()
		n.fill(2)
		n.sim.SetHook(func(op simdisk.Op) error {
			if op.Kind == simdisk.OpSyncVolume {
				time.Sleep(time.Second)
			}
			return nil
		})
		pass(n.broker.CheckpointInterval)
		if rng.IntN(2) == 0 {
			must(n.t, n.log.Truncate(1))
			n.log.BeginEpoch(n.epoch)
			n.written = n.written[:1]
		}
		n.fill(1)
		pass(time.Second)
		equal(n.t, "synced end", n.log.Offsets().Synced, int64(len(n.written)))
		n.cutPower()
		n.start()
		n.wantIntact()
	})
}

func TestANameMadeDuringASyncOfNamesGetsAnother(t *testing.T) {
	simulate(t, 1, func(n *node) {
		n.startWide(1)
		var nameSyncs atomic.Int64
		n.sim.SetHook(func(op simdisk.Op) error {
			if op.Kind == simdisk.OpSyncDir && op.Path == dataDir {
				nameSyncs.Add(1)
				time.Sleep(time.Second)
			}
			return nil
		})
		n.log.RequestSync()
		synctest.Wait()
		late := n.dir.NewLog(n.spec(partition("u", 1)))
		late.BeginEpoch(n.epoch)
		_, err := late.Append(plain(), time.Now())
		must(n.t, err)
		must(n.t, late.Sync())
		equal(n.t, "syncs of the data directory", nameSyncs.Load(), 2)
	})
}

func TestABusyLogsCheckpointDoesNotWaitForASweep(t *testing.T) {
	simulate(t, 1, func(n *node) {
		n.topic.SegmentBytes = plainBytes
		n.startWide(5 * parallelUpkeep)
		n.sim.SetHook(func(op simdisk.Op) error {
			if op.Kind == simdisk.OpSync && filepath.Ext(op.Path) == segmentSuffix && !strings.HasPrefix(op.Path, n.file("")) {
				time.Sleep(time.Second)
			}
			return nil
		})
		pass(n.broker.CheckpointInterval)
		n.fill(1)
		synctest.Wait()
		equal(n.t, "checkpoints", len(n.names(n.file(""), checkpointName)), 1)
	})
}

func TestDeletedLogsLeaveTheOthersListed(t *testing.T) {
	simulate(t, 1, func(n *node) {
		n.startWide(5)
		must(n.t, n.dir.Delete([]*Log{n.logs[1], n.logs[4], n.logs[1], n.logs[2]}))
		equal(n.t, "the rest is listed", slices.Equal(n.dir.allLogs(), []*Log{n.logs[0], n.logs[3]}), true)
	})
}

func TestAGateAdmitsOneAtATime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const callers = 20
		var g gate
		var running sync.WaitGroup
		began := time.Now()
		for range callers {
			running.Go(func() {
				g.enter()
				defer g.leave()
				time.Sleep(time.Second)
			})
		}
		running.Wait()
		equal(t, "time taken", time.Since(began), callers*time.Second)
	})
}

func TestAnEmptyLogTakesFewAllocations(t *testing.T) {
	simulate(t, 1, func(n *node) {
		n.start()
		spec := n.spec(partition("u", 1))
		equal(n.t, "allocations, which are the log, its name and its path", testing.AllocsPerRun(100, func() { n.dir.NewLog(spec) }), 3)
	})
}
