package storage

import (
	"fmt"
	"math"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/klamm-io/klamm/internal/disk/simdisk"
	"github.com/klamm-io/klamm/internal/record"
)

// denySyncAfter leaves no descriptor for the syncs of the directory that follow a file's next replacement.
func (n *node) denySyncAfter(name string, times int64) {
	var renamed atomic.Bool
	var denied atomic.Int64
	n.sim.SetHook(func(op simdisk.Op) error {
		if op.Kind == simdisk.OpRename && strings.HasSuffix(op.NewPath, name) {
			renamed.Store(true)
		}
		if op.Kind == simdisk.OpSyncDir && renamed.Load() && denied.Add(1) <= times {
			return syscall.EMFILE
		}
		return nil
	})
}

func TestCleaningWithoutDescriptors(t *testing.T) {
	for _, times := range []int64{1, math.MaxInt64} {
		compacted(t, fmt.Sprint("leaves no checkpoint of a swap that it undid/", times), func(t testing.TB, n *node) {
			n.put("a=1", "a=2", "a=3", "b=1")
			pass(time.Millisecond)
			n.denySyncAfter(checkpointName, times)
			pass(30 * time.Second)
			equal(t, "offline", n.dir.Err() != nil, times > 1)
			n.kill()
			n.sim.SetHook(nil)
			n.start()
			n.wantEntries("[{2 a=3} {3 b=1}]")
		})
	}
	compacted(t, "knows how far its file says that it got", func(t testing.TB, n *node) {
		n.put("a=1", "b=1")
		n.denySyncAfter(compactionName, 1)
		pass(30 * time.Second)
		must(t, n.log.Reset(0))
		n.log.BeginEpoch(n.epoch)
		n.put("a=1", "a")
		n.stop()
		n.start()
		equal(t, "cleaned", n.log.Compaction().Cleaned, 0)
	})
}

func TestACleanedLogIsCutOnAFullDisk(t *testing.T) {
	for end, cut := range []func(*Log) error{
		func(l *Log) error { return l.Reset(0) },
		func(l *Log) error { return l.Truncate(1) },
	} {
		compacted(t, fmt.Sprint("at ", end), func(t testing.TB, n *node) {
			n.put("a=1", "b=1", "b=2")
			pass(time.Minute)
			n.sim.SetCapacity(1)
			must(t, cut(n.log))
			equal(t, "cleaned", n.log.Compaction().Cleaned, int64(end))
			n.sim.SetCapacity(simdisk.DefaultCapacity)
			n.log.BeginEpoch(n.epoch)
			n.put("c=1", "c=2", "c")
			n.sync()
			n.cutPower()
			n.start()
			equal(t, "the new records count as cleaned", n.log.Compaction().Cleaned > int64(end), false)
		})
	}
}

func TestCleaningOutlastsTheRemovalOfSegments(t *testing.T) {
	compacted(t, "that comes more often than it can finish", func(t testing.TB, n *node) {
		n.broker.Cleaner.BytesPerSecond = 100
		for i := range 50 {
			n.put(fmt.Sprint("a=", i), fmt.Sprint("a=", i))
		}
		for i := range int64(20) {
			pass(20 * time.Second)
			must(t, n.log.MoveStart(2*i+2))
		}
		n.wantEntries("[{99 a=49}]")
	})
}

func TestATruncationAfterACleaningKeepsAProducersState(t *testing.T) {
	sent := func(sequence int32, entry string) record.Batch {
		return keyed(record.BuildOptions{Producer: &record.Producer{ID: 7, BaseSequence: sequence}}, entry)
	}
	compacted(t, "of batches that have gone", func(t testing.TB, n *node) {
		n.add(sent(0, "a=1"), sent(1, "b=1"), sent(2, "b=2"))
		n.put()
		pass(time.Minute)
		n.add(sent(3, "c=1"))
		must(t, n.log.Truncate(3))
		equal(t, "the retry's offset", n.add(sent(1, "b=1")).BaseOffset, 1)
	})
	compacted(t, "when its whole window is cut", func(t testing.TB, n *node) {
		n.add(sent(0, "a=1"), sent(1, "b=1"))
		n.put("b=2")
		for i := range int32(producerWindow) {
			n.add(sent(2+i, "c=1"))
		}
		pass(time.Minute)
		must(t, n.log.Truncate(3))
		equal(t, "the retry's offset", n.add(sent(2, "c=1")).BaseOffset, 3)
	})
}

func TestCleaningJoinsNoMoreOffsetsThanAnIndexHolds(t *testing.T) {
	compacted(t, "in a copy with long gaps", func(t testing.TB, n *node) {
		const gap = math.MaxInt32 - 1
		for i := range int64(3) {
			b := keyed(record.BuildOptions{}, fmt.Sprint("a=", i))
			b.SetBaseOffset(i*(gap+1) + gap)
			b.SetLeaderEpoch(n.epoch)
			_, err := n.log.AppendReplicated(append(record.Placeholder(i*(gap+1), b.BaseOffset(), n.epoch), b...), n.epoch, time.Now())
			must(t, err)
		}
		n.put()
		pass(time.Minute)
		for _, s := range n.log.segments {
			equal(t, "a segment spans too much", s.end.offset-1-s.base > math.MaxInt32, false)
		}
		n.stop()
		must(t, n.mount().Remove(n.file(checkpointName)))
		n.start()
		n.wantEntries(fmt.Sprintf("[{%d a=2}]", int64(3*gap+2)))
	})
}
