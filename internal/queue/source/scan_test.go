package source_test

import (
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/metadata"
	"github.com/klamm-io/klamm/internal/queue/source"
	"github.com/klamm-io/klamm/internal/record"
	tn "github.com/klamm-io/klamm/internal/sim/testnode"
)

func TestAScanKeepsToItsLimitsAcrossSegments(t *testing.T) {
	run(t, func(t *testing.T, f *fixture) {
		tn.Equal(t, "an empty log", f.outline(all(0)), "")
		for range 4 {
			f.write(record.None, keyed(10, "a", "b", "c"))
			time.Sleep(2 * time.Second)
		}
		size := f.scan(all(0))[0].Bytes
		for _, c := range []struct {
			scan source.Scan
			want string
		}{
			{all(0), "0-2 3-5 6-8 9-11"},
			{all(7), "6-8 9-11"},
			{all(12), ""},
			{all(99), ""},
			{source.Scan{From: 4}, "3-5"},
			{source.Scan{From: 0, MaxRecords: 3, MaxBytes: 9 * size}, "0-2"},
			{source.Scan{From: 1, MaxRecords: 3, MaxBytes: 9 * size}, "0-2 3-5"},
			{source.Scan{MaxRecords: 99, MaxBytes: 3*size - 1}, "0-2 3-5"},
		} {
			tn.Equal(t, "the batches", f.outline(c.scan), c.want)
		}
		tn.Equal(t, "a payload from several files", f.offsets(between(2, 3), between(10, 10)), []int64{0, 1, 2, 3, 4, 5, 9, 10, 11})
	}, "segment.ms=1000")
}

func TestKeysAreHashedAlikeInEveryCodec(t *testing.T) {
	run(t, func(t *testing.T, f *fixture) {
		for codec := range record.Zstd + 1 {
			f.write(codec, keyed(10+int(codec%2)*2000, "a", "-", "", "a"))
		}
		want := all(0)
		want.Keys = true
		batches := f.scan(want)
		tn.Equal(t, "the batches", len(batches), 5)
		a, empty := batches[0].Records[0].Key, batches[0].Records[2].Key
		tn.Equal(t, "a, the empty key and null differ", a != empty && a != 0 && empty != 0, true)
		for _, b := range batches {
			tn.Equal(t, "the records", b.Records, []source.Entry{{Offset: b.First, Key: a}, {Offset: b.First + 1}, {Offset: b.First + 2, Key: empty}, {Offset: b.First + 3, Key: a}})
		}
	})
}

func TestAbortedAndOpenTransactionsAreLeftOut(t *testing.T) {
	run(t, func(t *testing.T, f *fixture) {
		f.transact(1)
		f.transact(2)
		f.transact(1)
		f.end(1, false)
		f.transact(1)
		f.end(2, true)
		f.end(1, true)
		f.transact(1)
		f.write(record.None, keyed(1, "plain"))
		committed := func(from int64) string {
			want := all(from)
			want.Committed = true
			return f.outline(want)
		}
		tn.Equal(t, "uncommitted", f.outline(all(0)), "0-0 1-1 2-2 3-3! 4-4 5-5! 6-6! 7-7 8-8")
		tn.Equal(t, "committed", committed(0), "0-0! 1-1 2-2! 3-3! 4-4 5-5! 6-6!")
		tn.Equal(t, "at the open transaction", committed(7), "")
		f.end(1, false)
		tn.Equal(t, "from inside an aborted one", committed(2), "2-2! 3-3! 4-4 5-5! 6-6! 7-7! 8-8 9-9!")
		tn.Equal(t, "the payload", f.offsets(between(1, 1), between(4, 4), between(8, 8)), []int64{1, 4, 8})
		records, err := f.Records(between(3, 6))
		wantErr(t, "the copies", err, nil)
		tn.Equal(t, "the copies among markers", len(records), 1)
	})
}

func TestCompactionLeavesGapsAndEmptyBatches(t *testing.T) {
	run(t, func(t *testing.T, f *fixture) {
		f.write(record.LZ4, keyed(2000, "a", "b", "c", "d", "e", "f"))
		f.write(record.None, keyed(1, "a", "c"))
		tn.Equal(t, "a cached batch", f.offsets(between(2, 2)), []int64{2})
		f.write(record.None, keyed(1, "a", "c", "f"))
		tn.Eventually(t, "compaction", func() bool { return strings.Contains(f.outline(all(0)), ":") })
		tn.Equal(t, "the batches", f.outline(all(0)), "0-5:1:3:4 6-7! 8-10")
		tn.Equal(t, "gaps do not count", f.outline(source.Scan{From: 2, MaxRecords: 3, MaxBytes: 1 << 20}), "0-5:1:3:4 6-7! 8-10")
		tn.Equal(t, "one record that is left", f.offsets(between(3, 3)), []int64{3})
		tn.Equal(t, "one that has gone", f.offsets(between(2, 2)), nil)
		tn.Equal(t, "all of them", f.offsets(between(0, 10)), []int64{1, 3, 4, 8, 9, 10})
	}, "cleanup.policy=compact", "max.compaction.lag.ms=1000")
}

func TestBeginFollowsTheReset(t *testing.T) {
	run(t, func(t *testing.T, f *fixture) {
		for range 4 {
			f.write(record.None, keyed(1, "a"))
			time.Sleep(time.Minute)
		}
		tn.Do[*kmsg.DeleteRecordsResponse](f.n.Client(), tn.DeleteRecords("q", 1))
		for reset, want := range map[config.ShareReset]int64{
			{Kind: config.ResetEarliest}:                                1,
			{Kind: config.ResetLatest}:                                  4,
			{Kind: config.ResetByDuration, Duration: time.Second}:       4,
			{Kind: config.ResetByDuration, Duration: 150 * time.Second}: 2,
			{Kind: config.ResetByDuration, Duration: config.Forever}:    1,
		} {
			got, err := f.Begin(reset, time.Now())
			wantErr(t, "the beginning", err, nil)
			tn.Equal(t, "its offset", got, want)
		}
	})
}

func TestALogEndsWithItsLeadership(t *testing.T) {
	tn.RunCluster(t, 3, func(t *testing.T, c *tn.Cluster) {
		c.Create("q", []int32{1, 2})
		f := open(t, c.Node(1))
		reader := source.NewReader(c.Node(2).Replicas())
		_, err := reader.Open(keyOf(f.n))
		wantErr(t, "a follower", err, kerr.NotLeaderForPartition)
		_, err = reader.Open(metadata.PartitionKey{Topic: metadata.ID{9}})
		wantErr(t, "an unknown topic", err, kerr.UnknownTopicID)

		var heard, stopped atomic.Int32
		defer f.Watch(func() { heard.Add(1) })()
		f.Watch(func() { stopped.Add(1) })()
		f.write(record.None, keyed(1, "a"))
		tn.Equal(t, "news of a write", heard.Swap(0), 1)

		c.Isolate(f.n)
		f.n.Client().Produce(tn.Produce("q", 0, 1, tn.Batch("uncommitted")))
		tn.Equal(t, "the committed batches", f.outline(all(0)), "0-0")
		_, err = f.Payload([]source.Run{between(0, 1)})
		wantErr(t, "an uncommitted record", err, kerr.OffsetOutOfRange)
		c.AwaitISR("q", 2)
		c.Network.HealAll()
		tn.Eventually(t, "news of the new leader", func() bool { return heard.Load() > 0 })
		c.AwaitISR("q", 1, 2)
		tn.Equal(t, "news after stop", stopped.Load(), 0)

		_, bounds := f.Bounds()
		_, begin := f.Begin(config.ShareReset{}, time.Now())
		_, scan := f.Scan(all(0))
		_, payload := f.Payload([]source.Run{between(0, 0)})
		_, records := f.Records(between(0, 0))
		for _, err := range []error{bounds, begin, scan, payload, records} {
			wantErr(t, "a read", err, kerr.NotLeaderForPartition)
		}
	})
}
