package storage

import (
	"fmt"
	"math"
	"testing"
	"time"

	"github.com/klamm-io/klamm/internal/disk"
	"github.com/klamm-io/klamm/internal/record"
)

// onRealDisk returns a running node in a temporary directory.
func onRealDisk(t testing.TB) *node {
	n := newNode(t, 0)
	n.mount, n.path, n.maxOpenFiles = func() disk.FS { return disk.OS{} }, t.TempDir(), 16
	n.topic.SegmentBytes, n.topic.RetentionBytes, n.topic.FileDeleteDelay = 64<<20, 0, 0
	n.start()
	t.Cleanup(n.stop)
	return n
}

func TestAppendAllocatesNothing(t *testing.T) {
	n := onRealDisk(t)
	const runs = 1000
	var batches []record.Batch
	for i := range int32(runs + 1) {
		batches = append(batches, sequenced(7, i), plain())
	}
	// The average is rounded down, which forgives the index its rare growth.
	allocations := testing.AllocsPerRun(runs, func() {
		for _, b := range batches[:2] {
			if _, err := n.log.Append(b, time.Now()); err != nil {
				t.Fatal(err)
			}
		}
		batches = batches[2:]
	})
	equal(t, "allocations", allocations, 0)
}

func TestALogSurvivesARestartOnTheRealDisk(t *testing.T) {
	n := onRealDisk(t)
	n.topic.SegmentBytes, n.topic.IndexIntervalBytes, n.topic.Preallocate = 300*plainBytes, 0, true
	n.log.Configure(new(n.topic))
	n.fill(1000)
	must(t, n.log.MoveStart(450))
	n.stop()
	n.start()
	equal(t, "offsets", n.log.Offsets(), Offsets{Start: 450, End: 1000, Synced: 1000})
	n.wantIntact()
}

func BenchmarkAppend(b *testing.B) {
	for _, size := range []int{100, 16 << 10} {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			n, now := onRealDisk(b), time.Now()
			batch := build(nil, size, now.UnixMilli())
			b.SetBytes(int64(len(batch)))
			b.ReportAllocs()
			for b.Loop() {
				done, err := n.log.Append(batch, now)
				if err != nil {
					b.Fatal(err)
				}
				if done.NextOffset%int64(128<<20/len(batch)) == 0 {
					b.StopTimer()
					n.log.ApplyRetention(done.NextOffset, now)
					b.StartTimer()
				}
			}
		})
	}
}

func BenchmarkRead(b *testing.B) {
	const batches = 20_000
	n := onRealDisk(b)
	for range batches {
		n.add(build(nil, 1000, 0))
	}
	for name, offsetOf := range map[string]func(i int64) int64{
		"tail":      func(int64) int64 { return batches - 1 },
		"scattered": func(i int64) int64 { return i * 7919 % batches },
	} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for i := int64(0); b.Loop(); i++ {
				found, err := n.log.Read(ReadRequest{Offset: offsetOf(i), Limit: math.MaxInt64, MaxBytes: 1 << 20})
				if err != nil {
					b.Fatal(err)
				}
				found.Span.Close()
			}
		})
	}
}
