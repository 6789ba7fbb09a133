package storage

import (
	"context"
	"fmt"
	"math"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/disk/simdisk"
	"github.com/klamm-io/klamm/internal/record"
)

// sendKeyed appends a transactional batch that continues its producer's state in the log.
func sendKeyed(l *Log, id int64, epoch int16, entries ...string) error {
	producer := record.Producer{ID: id, Epoch: epoch, Transactional: true}
	for _, p := range l.Producers() {
		if p.ID == id && p.Epoch == epoch {
			producer.BaseSequence = p.LastSequence + 1
		}
	}
	g, err := l.Guard(id, epoch)
	if err == nil {
		_, err = l.AppendTransactional(keyed(record.BuildOptions{Producer: &producer}, entries...), g, false, time.Now())
	}
	return err
}

// play writes steps such as "7 a=1", "7 commit" and "7 abort". Each marker raises its producer's epoch.
// It then closes the segment, and commits all that is stable.
func (n *node) play(steps ...string) {
	n.t.Helper()
	for _, step := range steps {
		words := strings.Fields(step)
		id := int64(words[0][0] - '0')
		n.log.mu.Lock()
		epoch := max(n.log.producerEpoch(id), 0)
		n.log.mu.Unlock()
		if words[1] != "commit" && words[1] != "abort" {
			must(n.t, sendKeyed(n.log, id, epoch, words[1:]...))
			continue
		}
		_, err := n.log.AppendMarker(record.Marker{ProducerID: id, Epoch: epoch + 1, Commit: words[1] == "commit", CoordinatorEpoch: 3}, true, time.Now())
		must(n.t, err)
	}
	n.put()
	n.log.Commit(n.log.LastStable(n.log.Offsets().End))
}

// layout describes each batch that is not a placeholder. A star marks one that is transactional.
func layout(t testing.TB, l *Log) string {
	t.Helper()
	var words []string
	for offset := l.Offsets().Start; offset < l.Offsets().End; {
		data, err := readOne(l, offset)
		must(t, err)
		b := record.Batch(data)
		offset = b.NextOffset()
		switch m, isMarker := b.Marker(); {
		case b.IsPlaceholder():
		case isMarker:
			words = append(words, fmt.Sprint(b.BaseOffset(), map[bool]string{true: ":commit", false: ":abort"}[m.Commit]))
		case b.Transactional():
			words = append(words, fmt.Sprint("*", entriesIn(t, b)))
		default:
			words = append(words, fmt.Sprint(entriesIn(t, b)))
		}
	}
	return strings.Join(words, " ")
}

// consumeStable reads a log under read_committed. Each reply is judged by franz-go,
// which ends one listed transaction at each abort as librdkafka does, and by the Java client's rule.
func consumeStable(t testing.TB, l *Log, limit int64, maxBytes, maxAborted int) (entries []entry) {
	t.Helper()
	for offset := l.Offsets().Start; offset < limit; {
		batches, aborted, err := l.ReadStable(ReadRequest{Offset: offset, Limit: limit, MaxBytes: maxBytes, AtLeastOne: true, SkipEmpty: true}, maxAborted)
		must(t, err)
		reply := kmsg.FetchResponseTopicPartition{RecordBatches: make([]byte, batches.Span.Len())}
		must(t, batches.Span.Fill(reply.RecordBatches))
		batches.Span.Close()
		if count := len(batchesIn(t, reply.RecordBatches)); count == 0 || count > 1 && len(aborted) > maxAborted {
			t.Fatalf("a read at %d of %d gives %d batches and %d aborted transactions", offset, limit, count, len(aborted))
		}
		for _, a := range aborted {
			reply.AbortedTransactions = append(reply.AbortedTransactions, kmsg.FetchResponseTopicPartitionAbortedTransaction{ProducerID: a.ProducerID, FirstOffset: a.FirstOffset})
		}
		fetched, next := kgo.ProcessFetchPartition(kgo.ProcessFetchPartitionOpts{Offset: offset, IsolationLevel: kgo.ReadCommitted()}, &reply, kgo.DefaultDecompressor(), nil)
		must(t, fetched.Err)
		equal(t, "franz-go's next offset", next, batches.Next)
		var found []entry
		for _, r := range fetched.Records {
			found = append(found, entry{r.Offset, strings.TrimSuffix(fmt.Sprintf("%s=%s", r.Key, r.Value), "=")})
		}
		equal(t, "the records by the Java client's rule", fmt.Sprint(visibleToJava(t, reply.RecordBatches, aborted, offset)), fmt.Sprint(found))
		entries, offset = append(entries, found...), next
	}
	return entries
}

// visibleToJava hides a producer from each listed offset until it meets an abort.
func visibleToJava(t testing.TB, data []byte, aborted []Aborted, from int64) (entries []entry) {
	hidden := map[int64]bool{}
	for _, b := range batchesIn(t, data) {
		for ; len(aborted) > 0 && aborted[0].FirstOffset <= b.LastOffset(); aborted = aborted[1:] {
			hidden[aborted[0].ProducerID] = true
		}
		if m, ok := b.Marker(); ok && !m.Commit {
			delete(hidden, m.ProducerID)
		}
		for _, e := range entriesIn(t, b) {
			if e.offset >= from && !b.Control() && (!b.Transactional() || !hidden[b.ProducerID()]) {
				entries = append(entries, e)
			}
		}
	}
	return entries
}

func (n *node) wantLayout(want string) {
	n.t.Helper()
	equal(n.t, "the batches", layout(n.t, n.log), want)
}

func TestCleaningTransactions(t *testing.T) {
	compacted(t, "drops aborted records, which supersede nothing", func(t testing.TB, n *node) {
		n.play("1 a=1 b=1 c=1", "1 commit", "2 a=2 b", "1 c=2")
		n.play("2 abort", "1 commit")
		pass(time.Minute)
		n.wantLayout("[{0 a=1} {1 b=1}] 3:commit [{6 c=2}] 7:abort 8:commit")
		equal(t, "the records", fmt.Sprint(consumeStable(t, n.log, 9, 1000, 10)), "[{0 a=1} {1 b=1} {6 c=2}]")
	})
	compacted(t, "stops at an open transaction", func(_ testing.TB, n *node) {
		n.put("a=1", "a=2")
		n.play("1 a=3")
		n.put("b=1", "b=2")
		n.log.Commit(n.log.LastStable(5))
		pass(time.Minute)
		n.wantLayout("[{1 a=2}] *[{2 a=3}] [{3 b=1}] [{4 b=2}]")
		n.play("1 abort")
		pass(time.Minute)
		n.wantLayout("[{1 a=2}] [{4 b=2}] 5:abort")
	})
	compacted(t, "keeps a marker for its records, its horizon and the bound", func(t testing.TB, n *node) {
		n.play("1 a=1", "1 commit", "1 b=1", "1 abort", "1 c=1", "1 commit")
		pass(time.Hour - time.Minute)
		equal(t, "before the horizon", n.log.Compaction(), Compaction{Cleaned: 6})
		pass(time.Hour)
		equal(t, "after it", n.log.Compaction(), Compaction{Cleaned: 6, Due: 4})
		n.wantLayout("[{0 a=1}] 1:commit 3:abort [{4 c=1}] 5:commit")
		n.log.RaiseBound(math.MaxInt64)
		pass(time.Minute)
		n.wantLayout("[{0 a=1}] 1:commit [{4 c=1}] 5:commit")
		n.put("a=2", "c=2")
		pass(time.Hour - time.Minute)
		n.wantLayout("1:commit 5:commit [{6 a=2}] [{7 c=2}]")
		pass(time.Hour)
		n.wantLayout("5:commit [{6 a=2}] [{7 c=2}]")
		equal(t, "an idle log has a timer", n.log.compaction.timer != nil, false)
	})
	compacted(t, "keeps a producer's epoch until it expires", func(t testing.TB, n *node) {
		n.log.RaiseBound(math.MaxInt64)
		n.play("1 a=1", "1 abort", "1 a=1", "1 abort")
		pass(3 * time.Hour)
		n.stop()
		must(t, n.mount().Remove(n.file(checkpointName)))
		n.start()
		n.wantLayout("3:abort")
		equal(t, "the coordinator's epoch", n.log.Producers()[0].CoordinatorEpoch, 3)
		wantError(t, sendKeyed(n.log, 1, 1, "a=2"), kerr.InvalidProducerEpoch)
		n.log.ExpireProducers(time.Now().Add(time.Hour))
		n.put("b=1")
		pass(time.Minute)
		n.wantLayout("[{4 b=1}]")
	})
	compacted(t, "leaves a copy nothing whose marker may go", func(t testing.TB, n *node) {
		n.log.RaiseBound(math.MaxInt64)
		n.play("1 a=1", "1 commit", "1 b=1", "1 abort")
		pass(time.Minute)
		follower := n.dir.NewLog(n.spec(partition("f", 1)))
		must(t, copySome(follower, n.log, 0))
		n.put("a=2")
		pass(3 * time.Hour)
		n.wantLayout("3:abort [{4 a=2}]")
		must(t, copySome(follower, n.log, 1000))
		equal(t, "the copy", layout(t, follower), "[{0 a=1}] 3:abort [{4 a=2}]")
		equal(t, "its stable offset", follower.LastStable(5), 5)
	})
}

// copySome is one fetch of a follower.
func copySome(follower, leader *Log, maxBytes int) error {
	data, _, err := read(leader, ReadRequest{Offset: follower.Offsets().End, Limit: math.MaxInt64, MaxBytes: maxBytes, AtLeastOne: true})
	if err == nil {
		_, err = follower.AppendReplicated(data, math.MaxInt32, time.Now())
	}
	return err
}

func TestAStableReadIsNotMisledByACut(t *testing.T) {
	simulate(t, 1, func(n *node) {
		n.start()
		n.play("1 a=1", "1 abort")
		must(t, n.log.Truncate(1))
		batches, _, err := n.log.ReadStable(ReadRequest{Limit: 2, MaxBytes: 1000}, 10)
		must(t, err)
		equal(t, "the bytes under a limit from before the cut", batches.Span.Len(), 0)
	})
}

func TestAStableReadThatIsOvertakenShowsNothingAborted(t *testing.T) {
	for name, c := range map[string]struct {
		overtake func(*node)
		want     error
	}{
		"by cleanings": {overtake: func(n *node) {
			n.log.RaiseBound(math.MaxInt64)
			pass(3 * time.Hour)
			n.wantLayout("[{2 a=2}] 3:commit")
		}},
		"by a trim": {func(n *node) {
			must(n.t, n.log.MoveStart(2))
			pass(0)
		}, kerr.OffsetOutOfRange},
	} {
		compacted(t, name, func(t testing.TB, n *node) {
			n.play("1 a=1")
			n.play("1 abort")
			n.play("1 a=2", "1 commit")
			var stalled atomic.Bool
			resumed, resume := context.WithCancel(t.Context())
			defer resume()
			n.sim.SetHook(func(op simdisk.Op) error {
				if op.Kind == simdisk.OpRead && !stalled.Swap(true) {
					<-resumed.Done()
				}
				return nil
			})
			var batches Batches
			var aborted []Aborted
			var err error
			go func() {
				batches, aborted, err = n.log.ReadStable(ReadRequest{Limit: 4, MaxBytes: 1000, SkipEmpty: true}, 10)
			}()
			pass(0)
			equal(t, "the read is stalled", stalled.Load(), true)
			c.overtake(n)
			resume()
			pass(0)
			defer batches.Span.Close()
			if wantError(t, err, c.want); err == nil {
				data := make([]byte, batches.Span.Len())
				must(t, batches.Span.Fill(data))
				equal(t, "the records", fmt.Sprint(visibleToJava(t, data, aborted, 0)), "[{2 a=2}]")
			}
		})
	}
}
