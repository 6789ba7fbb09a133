//go:build integration

package integration

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	textPartitions = 4
	linesPerFault  = 300_000
)

// text writes lines for a word count, and holds its committed output against them.
type text struct {
	producer *kgo.Client

	mu            sync.Mutex
	words         *rand.Zipf
	lines         int
	sent, counted map[string]int
	producers     map[int64]bool
	// wrong is the first thing that no waiting will mend.
	wrong error
}

func newText(t *testing.T, addresses []string) *text {
	x := &text{
		producer: plainClient(t, addresses, kgo.DefaultProduceTopic("lines"), kgo.RecordPartitioner(kgo.ManualPartitioner()),
			kgo.MaxBufferedRecords(2*linesPerFault), kgo.UnknownTopicRetries(-1)),
		words: rand.NewZipf(rand.New(rand.NewPCG(1, 2)), 1.1, 4, 5000),
		sent:  map[string]int{}, counted: map[string]int{}, producers: map[int64]bool{},
	}
	consumer := plainClient(t, addresses, kgo.ConsumeTopics("counts"), kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.FetchMaxWait(time.Second))
	var reading sync.WaitGroup
	reading.Go(func() {
		for t.Context().Err() == nil {
			consumer.PollFetches(t.Context()).EachRecord(x.read)
		}
	})
	t.Cleanup(reading.Wait)
	return x
}

// read requires each count to be above the word's last, since one that is not was written twice or from lost state.
func (x *text) read(r *kgo.Record) {
	x.mu.Lock()
	defer x.mu.Unlock()
	word := string(r.Key)
	n, err := strconv.Atoi(string(r.Value))
	if x.wrong == nil && (err != nil || n <= x.counted[word] || n > x.sent[word]) {
		x.wrong = fmt.Errorf("at %d/%d the count of %q is %q, after %d, and %d were sent", r.Partition, r.Offset, word, r.Value, x.counted[word], x.sent[word])
	}
	x.counted[word], x.producers[r.ProducerID] = n, true
}

// writers returns how many producers have committed counts.
func (x *text) writers() int {
	x.mu.Lock()
	defer x.mu.Unlock()
	return len(x.producers)
}

// send queues lines of three words, to the partitions in turn.
func (x *text) send(lines int, word func() string) {
	for range lines {
		x.mu.Lock()
		words := []string{word(), word(), word()}
		for _, w := range words {
			x.sent[w]++
		}
		x.lines++
		record := &kgo.Record{Partition: int32(x.lines % textPartitions), Value: []byte(strings.Join(words, " "))}
		x.mu.Unlock()
		x.producer.Produce(context.Background(), record, x.written)
	}
}

func (x *text) written(_ *kgo.Record, err error) {
	if err != nil {
		x.mu.Lock()
		defer x.mu.Unlock()
		x.wrong = fmt.Errorf("writing a line: %w", err)
	}
}

func (x *text) anyWord() string { return "w" + strconv.FormatUint(x.words.Uint64(), 10) }

// await waits until every word with this prefix has its exact count.
func (x *text) await(t *testing.T, prefix string) {
	t.Helper()
	// A fault may cost a broker's session, then a member's, then a transaction's timeout.
	for deadline := time.Now().Add(2 * patience); ; time.Sleep(50 * time.Millisecond) {
		behind, err := x.compare(prefix)
		if must(t, err); behind == "" {
			return
		}
		if time.Now().After(deadline) {
			t.Fatal(behind)
		}
	}
}

func (x *text) compare(prefix string) (behind string, _ error) {
	x.mu.Lock()
	defer x.mu.Unlock()
	for word, n := range x.sent {
		if strings.HasPrefix(word, prefix) && x.counted[word] != n {
			return fmt.Sprintf("the count of %q is %d, want %d", word, x.counted[word], n), x.wrong
		}
	}
	return "", x.wrong
}

// awaitNewLines waits for the counts of words that were never sent before, and are enough to reach every task.
func (x *text) awaitNewLines(t *testing.T) {
	t.Helper()
	x.mu.Lock()
	prefix, n := fmt.Sprintf("new%d-", x.lines), 0
	x.mu.Unlock()
	x.send(10*textPartitions, func() string { n++; return prefix + strconv.Itoa(n) })
	x.await(t, prefix)
}

// countThrough sends linesPerFault lines or more, and requires exact counts. The fault
// starts just after a burst of lines, and more keep coming until it returns.
func (x *text) countThrough(t *testing.T, name string, fault func()) {
	t.Helper()
	const burst, drip = linesPerFault / 3, 200
	t.Logf("counting through %s", name)
	began, left := time.Now(), linesPerFault-2*burst
	x.send(burst/2, x.anyWord)
	x.awaitNewLines(t)
	x.send(burst+burst/2, x.anyWord)
	must(t, x.producer.Flush(t.Context()))

	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	var dripping sync.WaitGroup
	dripping.Go(func() {
		for tick := time.Tick(50 * time.Millisecond); ctx.Err() == nil; <-tick {
			x.send(drip, x.anyWord)
			left -= drip
		}
	})
	fault()
	stop()
	dripping.Wait()
	x.send(left, x.anyWord)
	// Whatever was to be counted twice comes before these.
	x.awaitNewLines(t)
	x.await(t, "")
	t.Logf("the counts were exact after %s", time.Since(began).Round(100*time.Millisecond))
}
