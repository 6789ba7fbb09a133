package storage

import (
	"math/rand/v2"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/disk/simdisk"
)

func TestAFailedSyncIsNeverRetried(t *testing.T) {
	forSeeds(t, 12, func(n *node, rng *rand.Rand) {
		n.ids = append(n.ids, partition("other", 1))
		n.start()
		n.fill(3)
		n.sync()
		n.fill(20)
		attempts := n.failOn(simdisk.OpSync, "", pick(rng, syscall.EIO, syscall.ENOSPC))
		n.notified.Store(0)
		wantError(n.t, n.log.Sync(), kerr.KafkaStorageError)
		synctest.Wait()
		equal(n.t, "every log was told", n.notified.Load() >= 2, true)
		wantError(n.t, n.dir.Err(), kerr.KafkaStorageError)
		wantError(n.t, n.log.Sync(), kerr.KafkaStorageError)
		_, err := n.logs[1].Append(plain(), time.Now())
		wantError(n.t, err, kerr.KafkaStorageError)
		n.log.RequestSync()
		pass(time.Hour)
		equal(n.t, "synced end", n.log.Offsets().Synced, 3)
		wantError(n.t, n.dir.Close(), kerr.KafkaStorageError)
		equal(n.t, "syncs attempted", attempts.Load(), 1)

		// The kernel still has the pages, and believes them written.
		n.dir = nil
		n.sim.SetHook(nil)
		n.start()
		n.fill(1)
		n.sync()
		n.cutPower()
		n.start()
		n.wantIntact()
	})
}

func TestAFailedWriteTakesTheDirectoryOffline(t *testing.T) {
	simulate(t, 1, func(n *node) {
		n.start()
		n.fill(2)
		n.failOn(simdisk.OpWrite, segmentSuffix, syscall.EIO)
		_, err := n.log.Append(plain(), time.Now())
		wantError(n.t, err, kerr.KafkaStorageError)
		wantError(n.t, n.dir.Err(), syscall.EIO)
		n.kill()
		n.sim.SetHook(nil)
		n.start()
		n.wantIntact()
	})
}

func TestRequestsDuringASyncShareTheNext(t *testing.T) {
	simulate(t, 1, func(n *node) {
		n.start()
		var syncs atomic.Int64
		proceed := make(chan struct{})
		n.sim.SetHook(func(op simdisk.Op) error {
			if op.Kind == simdisk.OpSync && strings.HasSuffix(op.Path, segmentSuffix) {
				syncs.Add(1)
				<-proceed
			}
			return nil
		})
		for range 100 {
			n.fill(1)
			n.log.RequestSync()
			synctest.Wait()
		}
		n.wantIntact()
		equal(n.t, "offsets during the first sync", n.log.Offsets(), Offsets{End: 100})
		proceed <- struct{}{}
		synctest.Wait()
		equal(n.t, "synced end after the first sync", n.log.Offsets().Synced, 1)
		equal(n.t, "notices", n.notified.Load(), 1)
		close(proceed)
		synctest.Wait()
		equal(n.t, "synced end", n.log.Offsets().Synced, 100)
		equal(n.t, "syncs", syncs.Load(), 2)
	})
}

func TestFlushInterval(t *testing.T) {
	wantSyncAfterASecond := func(n *node) {
		end := n.add(plain()).NextOffset
		pass(time.Second - 1)
		equal(n.t, "synced end just before", n.log.Offsets().Synced, end-1)
		pass(1)
		equal(n.t, "synced end", n.log.Offsets().Synced, end)
	}
	scenario(t, "each time", func(_ testing.TB, n *node) {
		n.topic.FlushInterval = time.Second
		n.start()
		wantSyncAfterASecond(n)
		wantSyncAfterASecond(n)
	})
	scenario(t, "after a timer that had nothing to sync", func(_ testing.TB, n *node) {
		n.topic.FlushInterval = time.Second
		n.start()
		n.fill(200)
		n.sync()
		n.kill()
		n.start()
		pass(2 * time.Second)
		wantSyncAfterASecond(n)
	})
	scenario(t, "set while records wait", func(t testing.TB, n *node) {
		n.start()
		n.fill(1)
		n.topic.FlushInterval = time.Second
		n.log.Configure(new(n.topic))
		pass(time.Second)
		equal(t, "synced end", n.log.Offsets().Synced, 1)
	})
}

func TestFlushMessages(t *testing.T) {
	scenario(t, "every third", func(t testing.TB, n *node) {
		n.topic.FlushMessages = 3
		n.start()
		for i := 1; i <= 7; i++ {
			equal(t, "flush", n.add(plain()).Flush, i%3 == 0)
		}
	})
	scenario(t, "a retry waits too", func(t testing.TB, n *node) {
		n.topic.FlushMessages = 1
		n.start()
		equal(t, "flush", n.add(sequenced(7, 0), sequenced(7, 0)).Flush, true)
	})
}

func TestAQuietLogIsSyncedAndThenLeftAlone(t *testing.T) {
	simulate(t, 1, func(n *node) {
		n.start()
		equal(n.t, "directories of a log never written", len(n.names(dataDir, "t-0")), 0)
		n.fill(200)
		pass(n.broker.CheckpointInterval)
		equal(n.t, "synced end", n.log.Offsets().Synced, 200)
		equal(n.t, "checkpoints", len(n.names(n.file(""), checkpointName)), 1)
		n.log.mu.Lock()
		defer n.log.mu.Unlock()
		equal(n.t, "it has a timer", n.log.flushTimer != nil || n.dir.written.timer != nil, false)
	})
}
