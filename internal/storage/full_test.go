package storage

import (
	"math"
	"math/rand/v2"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/disk"
	"github.com/klamm-io/klamm/internal/disk/simdisk"
	"github.com/klamm-io/klamm/internal/record"
)

func (n *node) leaveRoom(bytes int64) {
	synctest.Wait()
	n.sim.SetCapacity(n.sim.Used() + bytes)
}

func (n *node) wantFull(l *Log, b record.Batch) {
	n.t.Helper()
	before := l.Offsets()
	_, err := l.Append(b, time.Now())
	if !disk.IsFull(err) || !kerr.IsRetriable(err) {
		n.t.Fatalf("got error %v, want a retriable one for a full disk", err)
	}
	equal(n.t, "end after a refusal", l.Offsets().End, before.End)
	must(n.t, n.dir.Err())
}

func TestAFullDiskRefusesWritesAndGoesOn(t *testing.T) {
	for _, ending := range endings {
		scenario(t, ending.name, func(t testing.TB, n *node) {
			n.start()
			n.fill(200)
			n.leaveRoom(plainBytes / 2)
			n.wantFull(n.log, plain())
			n.sync()
			n.wantIntact()
			ending.end(n)
			n.leaveRoom(0)
			n.start()
			n.wantIntact()
			n.wantFull(n.log, plain())
			n.sim.SetCapacity(simdisk.DefaultCapacity)
			n.fill(1)
			n.stop()
			n.start()
			n.wantIntact()
			equal(t, "batches", len(n.written), 201)
		})
	}
}

func TestADiskThatFillsDuringAPartitionsFirstWrite(t *testing.T) {
	for room := int64(0); room < 200; room += 10 {
		forSeeds(t, 4, func(n *node, rng *rand.Rand) {
			n.start()
			n.leaveRoom(room)
			n.wantFull(n.log, plain())
			pick(rng, endings...).end(n)
			n.leaveRoom(0)
			n.start()
			n.sim.SetCapacity(simdisk.DefaultCapacity)
			n.fill(2)
			must(n.t, n.log.MoveStart(1))
			n.cutPower()
			n.start()
			n.wantIntact()
		})
	}
}

func TestARefusedBatchIsNotOvertaken(t *testing.T) {
	for name, known := range map[string]bool{"known producer": true, "unknown producer": false} {
		scenario(t, name, func(t testing.TB, n *node) {
			n.start()
			if n.fill(1); known {
				n.add(sequenced(7, 4))
			}
			n.leaveRoom(0)
			n.wantFull(n.log, sequenced(7, 5))
			n.leaveRoom(1000)
			_, err := n.log.Append(sequenced(7, 6), time.Now())
			wantError(t, err, kerr.OutOfOrderSequenceNumber)
			equal(t, "the retry is a duplicate", n.add(sequenced(7, 5)).Duplicate, false)
			n.add(sequenced(7, 6))
			n.wantIntact()
		})
	}
}

func TestAPostponedBatchIsNotOvertaken(t *testing.T) {
	scenario(t, "unknown producer", func(t testing.TB, n *node) {
		n.start()
		n.fill(1)
		n.log.Postpone(sequenced(7, 5), time.Now())
		_, err := n.log.Append(sequenced(7, 6), time.Now())
		wantError(t, err, kerr.OutOfOrderSequenceNumber)
		equal(t, "the retry's offset", n.add(sequenced(7, 5)).BaseOffset, 1)
	})
}

func TestRemovingDataFreesAFullDiskAtOnce(t *testing.T) {
	for name, free := range map[string]func(n *node){
		"retention":      func(n *node) { n.log.ApplyRetention(math.MaxInt64, time.Now().AddDate(1, 0, 0)) },
		"delete records": func(n *node) { must(n.t, n.log.MoveStart(50)) },
		"delete topic": func(n *node) {
			must(n.t, n.recreate(0))
			n.written = nil
		},
	} {
		scenario(t, name, func(_ testing.TB, n *node) {
			n.topic.SegmentBytes, n.topic.FileDeleteDelay = 20*plainBytes, time.Hour
			n.start()
			n.fill(50)
			n.leaveRoom(0)
			n.wantFull(n.log, plain())
			free(n)
			synctest.Wait()
			n.fill(30)
			n.stop()
			n.start()
			n.wantIntact()
		})
	}
}

func TestProducersTrimmedOnAFullDiskAreSavedLater(t *testing.T) {
	simulate(t, 1, func(n *node) {
		n.start()
		n.add(sequenced(7, 0))
		n.fill(20)
		n.leaveRoom(0)
		n.wantFull(n.log, plain())
		must(n.t, n.log.MoveStart(21))
		pass(2 * n.broker.CheckpointInterval)
		n.cutPower()
		n.start()
		equal(n.t, "a retry is a duplicate", n.add(sequenced(7, 0)).Duplicate, true)
	})
}

func TestRunningOutOfDescriptorsPasses(t *testing.T) {
	scenario(t, "roll", func(t testing.TB, n *node) {
		n.start()
		n.failOn(simdisk.OpCreate, segmentSuffix, syscall.EMFILE)
		_, err := n.log.Append(plain(), time.Now())
		wantError(t, err, kerr.KafkaStorageError)
		n.sim.SetHook(nil)
		equal(t, "offset", n.add(plain()).BaseOffset, 0)
	})
	scenario(t, "sync", func(t testing.TB, n *node) {
		n.start()
		n.fill(1)
		n.failOn(simdisk.OpSyncDir, "", syscall.EMFILE)
		n.log.RequestSync()
		pass(time.Second)
		equal(t, "synced end", n.log.Offsets().Synced, 0)
		n.sim.SetHook(nil)
		pass(time.Second)
		equal(t, "synced end", n.log.Offsets().Synced, 1)
	})
	scenario(t, "checkpoint", func(t testing.TB, n *node) {
		n.start()
		n.fill(200)
		n.sync()
		refused := n.failOn(simdisk.OpSyncDir, "", syscall.EMFILE)
		pass(n.broker.CheckpointInterval)
		equal(t, "refusals", refused.Load(), 1)
		must(t, n.dir.Err())
	})
}

func TestADeletionWaitsForADescriptor(t *testing.T) {
	for name, shortage := range map[string]time.Duration{"passing": deletePatience / 2, "lasting": 2 * deletePatience} {
		scenario(t, name, func(t testing.TB, n *node) {
			n.start()
			n.fill(1)
			n.failOn(simdisk.OpSyncDir, "", syscall.EMFILE)
			defer time.AfterFunc(shortage, func() { n.sim.SetHook(nil) }).Stop()
			equal(t, "failed", n.recreate(0) != nil, shortage > deletePatience)
			equal(t, "offline", n.dir.Err() != nil, shortage > deletePatience)
		})
	}
}
