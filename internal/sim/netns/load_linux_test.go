package netns_test

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/internal/sim"
)

// connect has short time-outs, so that a gap is the cluster's and not the client's.
func connect(t *testing.T, options ...kgo.Opt) *kgo.Client {
	const backoff = 50 * time.Millisecond
	client, err := kgo.NewClient(append([]kgo.Opt{
		kgo.SeedBrokers(address(1), address(2), address(3)), kgo.DisableClientMetrics(),
		kgo.RetryBackoffFn(func(int) time.Duration { return backoff }), kgo.MetadataMinAge(backoff),
		kgo.ProduceRequestTimeout(500 * time.Millisecond), kgo.RequestTimeoutOverhead(time.Second),
		kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerLinger(0),
	}, options...)...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(client.Close)
	return client
}

// writer is an idempotent producer with acks=all, which writes down what it is told.
type writer struct {
	t       *testing.T
	client  *kgo.Client
	history *sim.History
	name    string
	serial  int

	mu      sync.Mutex
	acked   int
	slowest time.Duration
}

func (w *writer) send(index int32) {
	w.serial++
	to, value, sent := sim.Partition{Topic: topic, Index: index}, sim.Value{Producer: w.name, Serial: w.serial}, time.Now()
	w.history.Add(sim.Sent{Partition: to, Value: value})
	record := &kgo.Record{Topic: topic, Partition: index, Value: fmt.Appendf(nil, "%s %d", w.name, w.serial)}
	w.client.Produce(context.Background(), record, func(r *kgo.Record, err error) {
		if err != nil {
			w.history.Add(sim.Stuck{Why: fmt.Sprintf("writing %v: %v", value, err)})
			return
		}
		w.history.Add(sim.Acked{Partition: to, Offset: r.Offset, Value: value})
		w.mu.Lock()
		defer w.mu.Unlock()
		w.acked, w.slowest = w.acked+1, max(w.slowest, time.Since(sent))
	})
}

func (w *writer) flush() {
	ctx, cancel := context.WithTimeout(w.t.Context(), patience)
	defer cancel()
	if err := w.client.Flush(ctx); err != nil {
		w.t.Fatalf("%s's writes were not acknowledged: %v", w.name, err)
	}
}

// during writes to every partition all through an act, and for a second either side.
func (w *writer) during(act func()) {
	ctx, cancel := context.WithCancel(w.t.Context())
	var writing sync.WaitGroup
	defer writing.Wait()
	defer cancel()
	writing.Go(func() {
		for tick := time.Tick(5 * time.Millisecond); ctx.Err() == nil; <-tick {
			for index := range int32(nodes) {
				w.send(index)
			}
		}
	})
	time.Sleep(time.Second)
	act()
	time.Sleep(time.Second)
}

// audit reads the topic whole, and holds it against all that the writers were told.
func (c *cluster) audit(history *sim.History) {
	ctx, cancel := context.WithTimeout(c.t.Context(), patience)
	defer cancel()
	client := connect(c.t, kgo.ConsumeTopics(topic))
	defer client.Close()
	ends, err := kadm.NewClient(client).ListEndOffsets(ctx, topic)
	if err != nil || ends.Error() != nil {
		c.t.Fatalf("listing offsets: %v, %v", err, ends.Error())
	}
	var audits [nodes]sim.Audited
	for index := range int32(nodes) {
		audit := &audits[index]
		audit.Partition, audit.End = sim.Partition{Topic: topic, Index: index}, ends[topic][index].Offset
		for int64(len(audit.Records)) < audit.End && ctx.Err() == nil {
			client.PollFetches(ctx).EachRecord(func(r *kgo.Record) {
				placed := sim.Placed{Offset: r.Offset, LeaderEpoch: r.LeaderEpoch}
				_, _ = fmt.Sscan(string(r.Value), &placed.Value.Producer, &placed.Value.Serial) // The checker knows what was sent.
				audits[r.Partition].Records = append(audits[r.Partition].Records, placed)
			})
		}
		history.Add(*audit)
	}
	violations := sim.Check(history.Events())
	for _, v := range violations[:min(len(violations), 10)] {
		c.t.Error(v)
	}
}
