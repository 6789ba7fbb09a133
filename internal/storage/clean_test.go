package storage

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/disk/simdisk"
	"github.com/klamm-io/klamm/internal/record"
)

// keyed returns a batch of records written as key=value, or as a key alone for a tombstone.
func keyed(options record.BuildOptions, entries ...string) record.Batch {
	var records []record.Record
	for _, entry := range entries {
		r := record.Record{Timestamp: time.Now().UnixMilli()}
		key, value, ok := strings.Cut(entry, "=")
		if r.Key = []byte(key); ok {
			r.Value = []byte(value)
		}
		records = append(records, r)
	}
	b, err := record.Build(records, options)
	if err != nil {
		panic(err)
	}
	return b
}

// compacted is scenario for a compacted log that has started.
func compacted(t *testing.T, name string, test func(t testing.TB, n *node)) {
	t.Helper()
	scenario(t, name, func(t testing.TB, n *node) {
		n.topic.Compact, n.topic.Delete, n.topic.MinDirtyRatio, n.topic.DeleteRetention = true, false, 0, time.Hour
		n.broker.Cleaner.Backoff = time.Second
		n.start()
		test(t, n)
	})
}

// put writes a batch for each entry, closes the segment and commits it.
func (n *node) put(entries ...string) {
	n.t.Helper()
	for _, entry := range entries {
		n.add(keyed(record.BuildOptions{}, strings.Fields(entry)...))
	}
	n.log.mu.Lock()
	err := n.log.roll(n.log.offsets.End, time.Now().UnixMilli())
	n.log.mu.Unlock()
	must(n.t, err)
	n.log.Commit(math.MaxInt64)
}

func batchesIn(t testing.TB, data []byte) (batches []record.Batch) {
	t.Helper()
	for rest := record.Batch(data); len(rest) > 0; rest = rest[rest.Size():] {
		must(t, rest[:rest.Size()].Verify())
		batches = append(batches, rest[:rest.Size()])
	}
	return batches
}

// entry is a record in the notation of keyed, with its offset.
type entry struct {
	offset int64
	text   string
}

func entriesIn(t testing.TB, data []byte) (entries []entry) {
	t.Helper()
	for _, b := range batchesIn(t, data) {
		for r, err := range b.Records(0) {
			must(t, err)
			e := entry{r.Offset, string(r.Key)}
			if r.Value != nil {
				e.text += "=" + string(r.Value)
			}
			entries = append(entries, e)
		}
	}
	return entries
}

// consume reads a log as a consumer does.
func consume(t testing.TB, l *Log) (entries []entry) {
	t.Helper()
	for offset, end := l.Offsets().Start, l.Offsets().End; offset < end; {
		data, next, err := read(l, ReadRequest{Offset: offset, Limit: end, MaxBytes: 300, AtLeastOne: true, SkipEmpty: true})
		must(t, err)
		found := entriesIn(t, data)
		if next <= offset || len(found) == 0 && next < end {
			t.Fatalf("a read at %d of %d gives %d records and ends at %d", offset, end, len(found), next)
		}
		entries, offset = append(entries, slices.DeleteFunc(found, func(e entry) bool { return e.offset < offset })...), next
	}
	return entries
}

func (n *node) wantEntries(want string) {
	n.t.Helper()
	equal(n.t, "the records", fmt.Sprint(consume(n.t, n.log)), want)
}

func TestCleaning(t *testing.T) {
	compacted(t, "keeps the last of each key, and joins segments", func(t testing.TB, n *node) {
		n.put("a=1", "b=1 c=1 a=2")
		n.put("d=1")
		n.put("b=2", "d=2")
		n.add(keyed(record.BuildOptions{}, "d=3"))
		pass(2 * time.Second)
		for range 2 {
			n.wantEntries("[{2 c=1} {3 a=2} {5 b=2} {6 d=2} {7 d=3}]")
			equal(t, "segments", len(n.names(n.file(""), segmentSuffix)), 2)
			equal(t, "cleaned", n.log.Compaction().Cleaned, 7)
			n.stop()
			n.start()
		}
	})
	compacted(t, "raises the format version", func(t testing.TB, n *node) {
		must(t, n.dir.claim(Identity{ClusterID: "c", DirectoryID: n.ids[0].TopicID}))
		n.put("a=1", "a=2")
		pass(time.Minute)
		n.stop()
		n.start()
		equal(t, "raised", strings.HasPrefix(string(n.contents(dataDir+"/"+identityName)), "format.version=2\n"), true)
	})
	compacted(t, "follows a start that has moved into a segment", func(t testing.TB, n *node) {
		n.put("a=1", "b=1", "c=1 d=1 e=1", "e=2")
		must(t, n.log.MoveStart(3))
		pass(time.Minute)
		n.stop()
		must(t, n.mount().Remove(n.file(checkpointName)))
		n.start()
		n.wantEntries("[{3 d=1} {5 e=2}]")
		n.topic.Delete, n.topic.Retention = true, time.Second
		n.log.Configure(new(n.topic))
		n.log.ApplyRetention(6, time.Now())
		equal(t, "the start", n.log.Offsets().Start, 6)
	})
	compacted(t, "leaves what is not committed", func(t testing.TB, n *node) {
		n.put("a=1", "a=2")
		n.put("a=3")
		n.log.Commit(2)
		pass(time.Minute)
		n.wantEntries("[{1 a=2} {2 a=3}]")
		equal(t, "an idle log has a timer", n.log.compaction.timer != nil, false)
	})
	compacted(t, "keeps a tombstone until its horizon and the bound", func(t testing.TB, n *node) {
		n.put("a=1", "b=1", "c=", "a")
		pass(time.Second)
		horizon := time.Now().Add(time.Hour).UnixMilli()
		data, err := readOne(n.log, 3)
		must(t, err)
		equal(t, "horizon", record.Batch(data).DeleteHorizon(), horizon)
		n.put("b")
		pass(time.Hour - time.Millisecond)
		equal(t, "before the horizon", n.log.Compaction(), Compaction{Cleaned: 5})
		pass(time.Minute)
		equal(t, "after it", n.log.Compaction(), Compaction{Cleaned: 5, Due: 5})
		n.wantEntries("[{2 c=} {3 a} {4 b}]")
		n.log.RaiseBound(4)
		pass(time.Minute)
		n.wantEntries("[{2 c=} {4 b}]")
		n.log.RaiseBound(99)
		pass(time.Minute)
		n.wantEntries("[{2 c=}]")
		n.cutPower()
		n.start()
		equal(t, "after a power cut", n.log.Compaction(), Compaction{Cleaned: 5, Bound: 5})
		n.stop()
		must(t, n.sim.FlipBit(n.file(compactionName), 9, 0))
		n.start()
		equal(t, "after damage", n.log.Compaction(), Compaction{Bound: 5})
	})
	compacted(t, "keeps a producer's last batch, but not its time", func(t testing.TB, n *node) {
		sent := func(sequence int32) record.Batch {
			b := keyed(record.BuildOptions{Producer: &record.Producer{ID: 7, BaseSequence: sequence}}, "a=1", "a=2")
			b.SetAppendTime(time.Now().UnixMilli() + 1)
			return b
		}
		n.add(sent(0), sent(2))
		n.put("a=3")
		pass(time.Minute)
		n.stop()
		must(t, n.mount().Remove(n.file(checkpointName)))
		n.start()
		n.wantEntries("[{4 a=3}]")
		equal(t, "the retry's offset", n.add(sent(2)).BaseOffset, 2)
		found, err := n.log.FindLatestTime(5)
		must(t, err)
		equal(t, "the latest record", found.Offset, 4)
	})
	compacted(t, "gets through one batch with room for one key", func(_ testing.TB, n *node) {
		n.broker.Cleaner.BufferBytes = 1
		n.log.CleanTo(8)
		n.put("a=1 b=1 c=1 a=2 b=2 a c=2 c=3")
		pass(time.Minute)
		n.wantEntries("[{4 b=2} {5 a} {7 c=3}]")
	})
	compacted(t, "closes an idle segment at the greatest lag", func(_ testing.TB, n *node) {
		n.topic.MaxCompactionLag = time.Hour
		n.log.Configure(new(n.topic))
		n.log.Commit(n.add(keyed(record.BuildOptions{}, "a=1", "a=2")).NextOffset)
		pass(time.Hour - time.Second)
		n.wantEntries("[{0 a=1} {1 a=2}]")
		pass(time.Second)
		n.wantEntries("[{1 a=2}]")
	})
	compacted(t, "leaves a reader its span", func(t testing.TB, n *node) {
		n.put("a=1", "a=2")
		batches, err := n.log.Read(ReadRequest{Limit: 2, MaxBytes: 1000})
		must(t, err)
		defer batches.Span.Close()
		n.put("a=3")
		pass(time.Minute)
		n.wantEntries("[{2 a=3}]")
		data := make([]byte, batches.Span.Len())
		must(t, batches.Span.Fill(data))
		equal(t, "the span", fmt.Sprint(entriesIn(t, data)), "[{0 a=1} {1 a=2}]")
	})
	compacted(t, "is throttled, and abandoned by a truncation", func(t testing.TB, n *node) {
		n.broker.Cleaner.BytesPerSecond = 10
		n.put("a=1", "b=1")
		n.put("a=2")
		pass(50 * time.Second)
		equal(t, "staged files", len(n.names(n.file(""), stagedSuffix)), 1)
		must(t, n.log.Truncate(2))
		pass(time.Hour)
		n.wantEntries("[{0 a=1} {1 b=1}]")
		equal(t, "staged files", len(n.names(n.file(""), stagedSuffix)), 0)
	})
	compacted(t, "is abandoned by a deletion", func(t testing.TB, n *node) {
		n.broker.Cleaner.BytesPerSecond = 1
		n.put("a=1", "a=2")
		pass(10 * time.Second)
		began := time.Now()
		must(t, n.recreate(0))
		equal(t, "the wait", time.Since(began), 0)
	})
	compacted(t, "tries again after a full disk", func(t testing.TB, n *node) {
		n.put("a=1", "a=2")
		n.failOn(simdisk.OpWrite, stagedSuffix, syscall.ENOSPC)
		pass(2 * time.Second)
		uncleanable, _ := n.dir.cleaner.census()
		equal(t, "uncleanable logs", uncleanable, 1)
		n.sim.SetHook(nil)
		pass(cleanRetryDelay)
		n.wantEntries("[{1 a=2}]")
	})
	compacted(t, "stops at damage", func(t testing.TB, n *node) {
		n.put("a=1", "b=1 a=2", "a=3")
		must(t, n.sim.FlipBit(n.segment(0), int64(len(n.written[0])+len(n.written[1])-2), 0))
		before := string(n.contents(n.segment(0)))
		pass(time.Hour)
		uncleanable, _ := n.dir.cleaner.census()
		equal(t, "uncleanable logs", uncleanable, 1)
		equal(t, "the segment", string(n.contents(n.segment(0))), before)
		offset, _ := n.log.Damage()
		equal(t, "the damage", offset, 1)
	})
	compacted(t, "does not hide a later flip of an offset", func(t testing.TB, n *node) {
		n.put("a=1", "a=2", "b=1", "a=3", "a=4")
		pass(time.Minute)
		n.stop()
		// Offset 2 becomes 3, whose batch has gone.
		must(t, n.sim.FlipBit(n.segment(0), record.HeaderSize+7, 0))
		n.start()
		_, err := readOne(n.log, 2)
		wantError(t, err, kerr.CorruptMessage)
	})
	compacted(t, "can be copied from inside a gap, with its epochs", func(t testing.TB, n *node) {
		follower := n.dir.NewLog(n.spec(partition("f", 1)))
		n.put("a=1", "a=2")
		n.log.BeginEpoch(5)
		n.put("a=3")
		n.log.BeginEpoch(6)
		n.put("a=4")
		pass(time.Minute)
		_, err := follower.AppendReplicated(n.written[0], 6, time.Now())
		must(t, err)
		data, _, err := read(n.log, ReadRequest{Offset: 1, Limit: 4, MaxBytes: 1000})
		must(t, err)
		_, err = follower.AppendReplicated(data, 6, time.Now())
		must(t, err)
		equal(t, "the records", fmt.Sprint(consume(t, follower)), "[{0 a=1} {3 a=4}]")
		equal(t, "the epochs", fmt.Sprint(follower.epochs), fmt.Sprint(n.log.epochs))
	})
}

// BenchmarkCleaning cleans 100,000 records of 100 bytes, of which a tenth stay.
func BenchmarkCleaning(b *testing.B) {
	for range b.N {
		b.StopTimer()
		n := newNode(b, 1)
		n.topic.Compact, n.broker.Cleaner.Threads = true, 0
		n.start()
		for i := range 1000 {
			entries := make([]string, 100)
			for j := range entries {
				entries[j] = fmt.Sprintf("%d.%d=%090d", i%100, j, i)
			}
			n.add(keyed(record.BuildOptions{}, entries...))
		}
		n.put()
		n.sync()
		b.SetBytes(n.log.SizeBytes())
		b.StartTimer()
		must(b, n.log.clean(context.Background(), n.log.Offsets().End))
		b.StopTimer()
		n.stop()
	}
}
