package storage

import (
	"fmt"
	"math"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/disk/simdisk"
	"github.com/klamm-io/klamm/internal/record"
)

// led stamps batches as a leader would, from an offset on.
func led(offset int64, epoch int32, batches ...record.Batch) []record.Batch {
	for _, b := range batches {
		b.SetBaseOffset(offset)
		b.SetLeaderEpoch(epoch)
		offset = b.NextOffset()
	}
	return batches
}

func plains(count int) (batches []record.Batch) {
	for range count {
		batches = append(batches, plain())
	}
	return batches
}

func (n *node) replicate(batches ...record.Batch) {
	n.t.Helper()
	_, err := n.log.AppendReplicated(slices.Concat(batches...), math.MaxInt32, time.Now())
	must(n.t, err)
	n.written = append(n.written, batches...)
}

func (n *node) wantLast(epoch int32, end int64) {
	n.t.Helper()
	gotEpoch, gotEnd := n.log.Last()
	equal(n.t, "last epoch and end", epochStart{gotEpoch, gotEnd}, epochStart{epoch, end})
}

func TestReplicationStopsAtWhatMustNotBeWritten(t *testing.T) {
	for name, c := range map[string]struct {
		spoil func(record.Batch) record.Batch
		want  error
	}{
		"partial header": {func(b record.Batch) record.Batch { return b[:20] }, nil},
		"partial batch":  {func(b record.Batch) record.Batch { return b[:len(b)-1] }, nil},
		"later epoch":    {func(b record.Batch) record.Batch { b.SetLeaderEpoch(4); return b }, nil},
		"flipped bit":    {func(b record.Batch) record.Batch { b[70] ^= 1; return b }, kerr.CorruptMessage},
		"zeros":          {func(b record.Batch) record.Batch { clear(b); return b }, kerr.CorruptMessage},
		"no epoch":       {func(b record.Batch) record.Batch { b.SetLeaderEpoch(NoEpoch); return b }, kerr.CorruptMessage},
		"earlier epoch":  {func(b record.Batch) record.Batch { b.SetLeaderEpoch(2); return b }, ErrMisplaced},
		"overlap":        {func(b record.Batch) record.Batch { b.SetBaseOffset(b.BaseOffset() - 1); return b }, ErrMisplaced},
		"gap":            {func(b record.Batch) record.Batch { b.SetBaseOffset(b.BaseOffset() + 1); return b }, ErrMisplaced},
	} {
		for _, sound := range []int{0, 2} {
			scenario(t, fmt.Sprint(name, " after ", sound), func(t testing.TB, n *node) {
				n.start()
				n.replicate(led(0, 3, plain())...)
				batches := led(1, 3, plains(sound+1)...)
				batches[sound] = c.spoil(batches[sound])
				offsets, err := n.log.AppendReplicated(slices.Concat(batches...), 3, time.Now())
				wantError(t, err, c.want)
				equal(t, "end", offsets.End, int64(1+sound))
				equal(t, "the file", string(n.contents(n.segment(0))), string(slices.Concat(append(n.written, batches[:sound]...)...)))
			})
		}
	}
}

func TestReplicationWritesOnceASegment(t *testing.T) {
	simulate(t, 1, func(n *node) {
		n.topic.SegmentBytes = 10 * plainBytes
		n.start()
		writes := n.failOn(simdisk.OpWrite, segmentSuffix, nil)
		n.replicate(led(0, 1, append(plains(25), build(nil, 20*plainBytes, 0))...)...)
		equal(n.t, "writes", writes.Load(), 4)
		equal(n.t, "segments", len(n.names(n.file(""), segmentSuffix)), 4)
		n.wantIntact()
	})
}

func TestAnEpochThatWroteNothingLeavesNoTrace(t *testing.T) {
	for _, next := range []int32{2, 3, 5, 6} {
		scenario(t, fmt.Sprint(next), func(t testing.TB, n *node) {
			n.epoch = 6
			n.start()
			n.wantLast(NoEpoch, 0)
			n.replicate(led(0, 2, plains(2)...)...)
			n.log.BeginEpoch(5)
			n.checkpoint()
			n.wantLast(2, 2)
			n.replicate(led(2, next, plains(2)...)...)
			for range 2 {
				n.wantLast(next, 4)
				(&logModel{batches: n.written}).checkEpochs(t, n.log)
				n.wantIntact()
				n.kill()
				n.start()
			}
		})
	}
}

func TestAFirstBatchMayBeginBelowTheStart(t *testing.T) {
	for name, between := range map[string]func(n *node, first record.Batch){
		"at once":         func(*node, record.Batch) {},
		"after a restart": func(n *node, _ record.Batch) { n.cutPower(); n.start() },
		"after a full disk": func(n *node, first record.Batch) {
			n.failOn(simdisk.OpWrite, segmentSuffix, syscall.ENOSPC)
			_, err := n.log.AppendReplicated(first, 1, time.Now())
			wantError(n.t, err, syscall.ENOSPC)
			n.sim.SetHook(nil)
		},
		"after a torn write": func(n *node, first record.Batch) {
			n.kill()
			n.overwrite(n.segment(40), first[:70])
			n.start()
		},
	} {
		scenario(t, name, func(t testing.TB, n *node) {
			n.start()
			must(t, n.log.Reset(42))
			batches := led(40, 1, build(nil, 1, 7, 8, 9), plain())
			between(n, batches[0])
			_, err := n.log.AppendReplicated(led(39, 1, build(nil, 1, 7, 8, 9))[0], 1, time.Now())
			wantError(t, err, ErrMisplaced)
			n.replicate(batches...)
			n.stop()
			n.start()
			equal(t, "offsets", n.log.Offsets(), Offsets{Start: 42, End: 44, Synced: 44})
			n.wantIntact()
		})
	}
}

func TestReplicationAllocatesNothing(t *testing.T) {
	n := onRealDisk(t)
	const runs = 500
	var fetches [][]byte
	for i := range int32(runs + 1) {
		fetches = append(fetches, slices.Concat(led(int64(3*i), 1, plain(), sequenced(7, i), plain())...))
	}
	allocations := testing.AllocsPerRun(runs, func() {
		if _, err := n.log.AppendReplicated(fetches[0], 1, time.Now()); err != nil {
			t.Fatal(err)
		}
		fetches = fetches[1:]
	})
	equal(t, "allocations", allocations, 0)
}

func BenchmarkAppendReplicated(b *testing.B) {
	for _, size := range []int{100, 16 << 10} {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			n, now := onRealDisk(b), time.Now()
			batch := build(nil, size, now.UnixMilli())
			fetch := slices.Repeat(batch, 1<<20/len(batch))
			batches := slices.Collect(slices.Chunk(fetch, len(batch)))
			b.SetBytes(int64(len(fetch)))
			b.ReportAllocs()
			for i := 1; b.Loop(); i++ {
				led(n.log.Offsets().End, 1, batches...)
				offsets, err := n.log.AppendReplicated(fetch, 1, now)
				if err != nil {
					b.Fatal(err)
				}
				if i%128 == 0 {
					b.StopTimer()
					n.log.ApplyRetention(offsets.End, now)
					b.StartTimer()
				}
			}
		})
	}
}
