package source_test

import (
	"math/rand/v2"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/disk/simdisk"
	"github.com/klamm-io/klamm/internal/queue/source"
	"github.com/klamm-io/klamm/internal/record"
	tn "github.com/klamm-io/klamm/internal/sim/testnode"
	"github.com/klamm-io/klamm/internal/wire"
)

func TestAThinnedBatchReadsAsItsOriginalDoes(t *testing.T) {
	for _, times := range []string{"CreateTime", "LogAppendTime"} {
		run(t, func(t *testing.T, f *fixture) {
			for codec := range record.Zstd + 1 {
				f.write(codec, keyed(100, numbered(100)...))
				base := 100 * int64(codec)
				whole, _ := f.consume(between(base, base+99))
				thin, size := f.consume(between(base+7, base+7), between(base+8, base+8), between(base+99, base+99))
				tn.Equal(t, "the size is that of three records", size < 500, true)
				want := []*kgo.Record{whole[7], whole[8], whole[99]}
				for i := range thin {
					tn.Equal(t, "the kind of time", thin[i].Attrs.TimestampType(), want[i].Attrs.TimestampType())
					thin[i].Attrs = want[i].Attrs // The codec differs.
				}
				tn.Equal(t, "the records", thin, want)
			}
		}, "message.timestamp.type="+times)
	}
}

func TestThinningNeverMakesABatchLarger(t *testing.T) {
	run(t, func(t *testing.T, f *fixture) {
		records := keyed(1000, numbered(10)...)
		records[3].Value = make([]byte, 100_000)
		f.write(record.Gzip, records)
		got, size := f.consume(between(3, 3))
		tn.Equal(t, "the records", len(got), 10)
		tn.Equal(t, "the size", size, f.scan(all(0))[0].Bytes)
	})
}

func TestAnyRunsGiveTheirRecordsAndNoOtherBatch(t *testing.T) {
	run(t, func(t *testing.T, f *fixture) {
		rng := rand.New(rand.NewPCG(1, 2))
		var written []record.Record
		for range 120 {
			records := keyed(50, numbered(1+rng.IntN([]int{1, 5, 150}[rng.IntN(3)]))...)
			f.write(record.Codec(rng.IntN(2))*record.Snappy, records)
			for _, r := range records {
				r.Offset = int64(len(written))
				written = append(written, r)
			}
			time.Sleep(50 * time.Millisecond)
		}
		batches, end := f.scan(all(0)), int64(len(written))
		for range 60 {
			var runs []source.Run
			for at := rng.Int64N(end); at < end && len(runs) < 8; at += 1 + rng.Int64N(3)*rng.Int64N(50) {
				runs = append(runs, between(at, min(at+rng.Int64N(3)*rng.Int64N(60), end-1)))
				at = runs[len(runs)-1].Last
			}
			got := f.offsets(runs...)
			tn.Equal(t, "the offsets ascend", slices.IsSorted(got) && len(slices.Compact(slices.Clone(got))) == len(got), true)
			for _, r := range runs {
				at, found := slices.BinarySearch(got, r.First)
				tn.Equal(t, "a run is all there", found && got[at+int(r.Last-r.First)] == r.Last, true)
			}
			for _, b := range batches {
				wanted := slices.ContainsFunc(runs, func(r source.Run) bool { return r.First <= b.Last && b.First <= r.Last })
				tn.Equal(t, "a batch is sent", slices.ContainsFunc(got, func(o int64) bool { return b.First <= o && o <= b.Last }), wanted)
			}
			copies, err := f.Records(runs[0])
			wantErr(t, "the copies", err, nil)
			tn.Equal(t, "the copies", copies, written[runs[0].First:runs[0].Last+1])
		}
	}, "segment.ms=2000")
}

func TestAPayloadGoesIntoAReplyInOrder(t *testing.T) {
	run(t, func(t *testing.T, f *fixture) {
		for _, count := range []int{2, 100, 2, 2} {
			f.write(record.None, keyed(100, numbered(count)...))
		}
		p, err := f.Payload([]source.Run{between(0, 2), between(101, 104)})
		wantErr(t, "the payload", err, nil)
		want, err := p.Bytes()
		wantErr(t, "its bytes", err, nil)
		var reply wire.Reply
		wantErr(t, "appending", p.AppendTo(&reply), nil)
		tn.Equal(t, "the reply", reply.Bytes, want)
		tn.Equal(t, "its records", len(tn.Values(t, reply.Bytes)), 8)
		tn.Equal(t, "what is left", p.Len(), 0)
		p.Close()
	})
}

func TestOnlyHeadersAreReadOfWholeOrCachedBatches(t *testing.T) {
	run(t, func(t *testing.T, f *fixture) {
		f.write(record.Zstd, keyed(1000, numbered(500)...))
		var read atomic.Int64
		f.n.Disk.SetHook(func(op simdisk.Op) error {
			if op.Kind == simdisk.OpRead {
				read.Add(int64(op.Len))
			}
			return nil
		})
		f.scan(all(0))
		p, err := f.Payload([]source.Run{between(0, 499)})
		wantErr(t, "the payload", err, nil)
		p.Close()
		tn.Equal(t, "little is read for a whole batch", read.Swap(0) < 20_000, true)
		f.consume(between(0, 0))
		tn.Equal(t, "it is read to be thinned", read.Swap(0) > 500_000, true)
		f.consume(between(1, 1))
		tn.Equal(t, "but only once", read.Swap(0) < 20_000, true)
	})
}

func TestDeletedRecordsAreOutOfRangeEvenIfCached(t *testing.T) {
	run(t, func(t *testing.T, f *fixture) {
		f.write(record.None, keyed(100, numbered(100)...))
		f.consume(between(0, 0))
		tn.Do[*kmsg.DeleteRecordsResponse](f.n.Client(), tn.DeleteRecords("q", 50))
		_, scan := f.Scan(all(49))
		_, payload := f.Payload([]source.Run{between(49, 50)})
		_, records := f.Records(between(49, 50))
		for _, err := range []error{scan, payload, records} {
			wantErr(t, "a read", err, kerr.OffsetOutOfRange)
		}
		tn.Equal(t, "the batch that holds the start", f.outline(all(50)), "0-99")
		tn.Equal(t, "the first record", f.offsets(between(50, 50)), []int64{50})
	})
}

func TestFaultsOfTheDiskGiveErrors(t *testing.T) {
	run(t, func(t *testing.T, f *fixture) {
		f.write(record.None, keyed(1, "a"))
		f.write(record.None, keyed(100, numbered(100)...))
		var segment string
		f.n.Disk.SetHook(func(op simdisk.Op) error {
			if op.Kind == simdisk.OpRead && strings.HasSuffix(op.Path, ".log") && op.Len == record.HeaderSize {
				segment = op.Path
				return syscall.EIO
			}
			return nil
		})
		_, err := f.Scan(all(0))
		wantErr(t, "a failed read", err, kerr.KafkaStorageError)
		f.n.Disk.SetHook(nil)

		wantErr(t, "flipping a bit", f.n.Disk.FlipBit(segment, 5000, 0), nil)
		_, err = f.Payload([]source.Run{between(0, 1)})
		wantErr(t, "thinning a damaged batch", err, kerr.CorruptMessage)
		_, err = f.Records(between(1, 1))
		wantErr(t, "copying from it", err, kerr.CorruptMessage)
		tn.Equal(t, "a scan stops short of it", f.outline(all(0)), "0-0")
		_, err = f.Scan(all(1))
		wantErr(t, "a scan that starts there", err, kerr.CorruptMessage)
	})
}
