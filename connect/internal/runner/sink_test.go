package runner

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/connect"
	"github.com/klamm-io/klamm/klammtest"
)

// bucket makes values durable on Flush. It rejects "reject", and holds back "hold" and all after it.
type bucket struct {
	env                     connect.SinkEnv
	down, stuck             atomic.Bool
	refusals, ticks, opened atomic.Int64
	// start, if not 0, is where it wants its partitions read from.
	start int64

	mu       sync.Mutex
	buffered []connect.SinkRecord
	durable  []string
	furthest int64
	owned    int
}

var errDown = connect.Retry(errors.New("the bucket is down"))

func (b *bucket) plugin() connect.Plugin {
	return connect.SinkConnector{
		Connector: connect.Connector{Info: connect.Info{Class: "Bucket"}},
		Open: func(_ context.Context, env connect.SinkEnv, _ connect.Config) (connect.Sink, error) {
			if b.env = env; b.opened.Add(1) == 1 {
				return nil, errDown
			}
			return b, nil
		},
	}
}

func (b *bucket) Put(ctx context.Context, records []connect.SinkRecord) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(records) == 0 {
		b.ticks.Add(1)
		return nil
	}
	if b.furthest = records[len(records)-1].Offset; b.down.Load() {
		b.refusals.Add(1)
		return errDown
	}
	for _, r := range records {
		if r.Value.Value != connect.String("reject") {
			b.buffered = append(b.buffered, r)
		} else if err := b.env.Reject(ctx, r, errors.New("not for this bucket")); err != nil {
			return err
		}
	}
	return nil
}

func (b *bucket) Flush(context.Context) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.stuck.Load() {
		return errDown
	}
	for len(b.buffered) > 0 && b.buffered[0].Value.Value != connect.String("hold") {
		b.durable, b.buffered = append(b.durable, string(b.buffered[0].Value.Value.(connect.String))), b.buffered[1:]
	}
	return nil
}

func (b *bucket) Held() map[connect.TopicPartition]int64 {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.buffered) == 0 {
		return nil
	}
	return map[connect.TopicPartition]int64{b.buffered[0].Origin: b.buffered[0].Offset}
}

func (b *bucket) Assigned(_ context.Context, offsets map[connect.TopicPartition]int64) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	for tp := range offsets {
		if b.owned++; b.start != 0 {
			offsets[tp] = b.start
		}
	}
	return nil
}

func (b *bucket) Revoked(gone []connect.TopicPartition) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.owned -= len(gone)
	b.buffered = slices.DeleteFunc(b.buffered, func(r connect.SinkRecord) bool { return slices.Contains(gone, r.Origin) })
}

func (b *bucket) Close() error {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.buffered = nil
	return nil
}

func (b *bucket) await(t *testing.T, what string, holds func() bool) {
	t.Helper()
	eventually(t, what, func() bool {
		b.mu.Lock()
		defer b.mu.Unlock()
		return holds()
	})
}

func (b *bucket) awaitDurable(t *testing.T, want string) {
	t.Helper()
	b.await(t, want, func() bool { return strings.Join(b.durable, " ") == want })
}

// picky drops "drop", fails on "bad", and fails twice in passing on "flaky".
var picky = connect.Transform{Info: connect.Info{Class: "Picky"}, New: func(connect.Config) (func(*connect.Record) (bool, error), error) {
	tries := 0
	return func(r *connect.Record) (bool, error) {
		value, _ := r.Value.Value.(connect.String)
		if value == "bad" {
			return false, errors.New("a bad value")
		}
		if value == "flaky" {
			if tries++; tries < 3 {
				return false, connect.Retry(errors.New("not yet"))
			}
		}
		return value != "drop", nil
	}, nil
}}

func startSink(t *testing.T, partitions int32, more props) (*klammtest.Cluster, *worker, *bucket, props) {
	t.Helper()
	t.Parallel()
	c, b := klammtest.Start(t, klammtest.WithTopic("in", partitions)), new(bucket)
	raw := config("Bucket", more)
	if raw["transforms"], raw["transforms.p.type"] = "p", "Picky"; raw["topics.regex"] == "" {
		raw["topics"] = "in"
	}
	return c, startWorker(t, c, nil, Hooks{}, b.plugin(), picky), b, raw
}

func TestSinkCommitsOnlyWhatIsDurable(t *testing.T) {
	c, w, b, raw := startSink(t, 1, props{"topics.regex": "i."})
	produce(t, c, 0, "a", "drop", "hold", "b")
	b.stuck.Store(true)
	w.Start(first, raw, false)
	b.await(t, "a put", func() bool { return len(b.buffered) == 3 })
	w.awaitStatus(first, Running, "the bucket is down")
	if got := w.committed(raw); got != 0 {
		t.Fatalf("offset %d was committed before a flush", got)
	}
	b.stuck.Store(false)
	w.awaitCommitted(raw, 2)
	eventually(t, "a put of nothing", func() bool { return b.ticks.Load() > 0 })
	if w.Stop(first); w.committed(raw) != 2 {
		t.Fatal("the stop committed what was held")
	}

	partition := connect.Fields{"kafka_topic": connect.String("in"), "kafka_partition": connect.Int64(0)}
	err := w.AlterOffsets(t.Context(), raw, []Offset{{partition, connect.Fields{"kafka_offset": connect.Int64(-2)}}})
	if _, ok := errors.AsType[*InvalidOffsetError](err); !ok {
		t.Fatalf("a negative offset gave %v", err)
	}
	must(t, w.AlterOffsets(t.Context(), raw, []Offset{{partition, connect.Fields{"kafka_offset": connect.Int64(3)}}}))
	w.Start(first, raw, false)
	b.awaitDurable(t, "a b")
	w.Stop(first)
	must(t, w.ResetOffsets(t.Context(), raw))
	w.awaitCommitted(raw, 0)
}

func TestSinkChoosesItsStartSkipsAbortedRecordsAndPauses(t *testing.T) {
	c, w, b, raw := startSink(t, 1, nil)
	produce(t, c, 0, "a", "b")
	client := dial(t, c, kgo.TransactionalID("t"))
	must(t, client.BeginTransaction())
	must(t, client.ProduceSync(t.Context(), &kgo.Record{Topic: "in", Value: []byte("aborted")}).FirstErr())
	must(t, client.EndTransaction(t.Context(), kgo.TryAbort))
	b.start = 1
	w.Start(first, raw, false)
	w.awaitCommitted(raw, 4)
	w.SetPaused(first, true)
	w.awaitStatus(first, Paused)
	produce(t, c, 0, "c")
	w.awaitCommitted(raw, 4)
	b.awaitDurable(t, "b")
	w.SetPaused(first, false)
	b.awaitDurable(t, "b c")
}

func TestSinkThatIsDownReadsNoMoreAndLetsTheGroupMove(t *testing.T) {
	c, w, b, raw := startSink(t, 2, props{"consumer.override.max.poll.records": "10"})
	for partition := range int32(2) {
		produce(t, c, partition, slices.Repeat([]string{"x"}, 1000)...)
	}
	b.down.Store(true)
	w.Start(first, raw, false)
	eventually(t, "several tries", func() bool { return b.refusals.Load() >= 3 })
	w.awaitStatus(first, Running, "the bucket is down")
	b.await(t, "the first batch alone", func() bool { return b.furthest < 10 && b.owned == 2 })

	other := new(bucket)
	startWorker(t, c, nil, Hooks{}, other.plugin(), picky).Start(TaskID{"c", 1}, raw, false)
	w.awaitCommitted(raw, 1000)
	b.down.Store(false)
	w.awaitCommitted(raw, 2000)
	for _, each := range []*bucket{b, other} {
		each.await(t, "one partition, once", func() bool { return len(each.durable) == 1000 && each.owned == 1 })
	}
	if got := w.status(first); got != "RUNNING: " {
		t.Errorf("the status is still %q", got)
	}
}

func TestSinkFlushesBeforeARevocation(t *testing.T) {
	t.Parallel()
	c, raw := klammtest.Start(t, klammtest.WithTopic("in", 2)), config("Bucket", props{"topics": "in"})
	produce(t, c, 0, "a")
	produce(t, c, 1, "a")
	b, other, seldom := new(bucket), new(bucket), props{"offset.flush.interval.ms": "600000"}
	w := startWorker(t, c, seldom, Hooks{}, b.plugin())
	w.Start(first, raw, false)
	b.await(t, "a put", func() bool { return len(b.buffered) == 2 })
	startWorker(t, c, seldom, Hooks{}, other.plugin()).Start(TaskID{"c", 1}, raw, false)
	other.await(t, "a partition", func() bool { return other.owned == 1 })
	if got := w.committed(raw); got != 2 {
		t.Errorf("%d records were committed when the partition moved", got)
	}
}

func TestSinkPoison(t *testing.T) {
	c, w, b, raw := startSink(t, 1, props{"errors.retry.timeout": "-1", "errors.retry.delay.max.ms": "1"})
	produce(t, c, 0, "flaky", "bad", "reject", "z")
	w.Start(first, raw, false)
	w.awaitStatus(first, Failed, "offset 1 of in-0", "a bad value")
	w.awaitCommitted(raw, 1)

	raw["errors.tolerance"], raw["errors.deadletterqueue.topic.name"] = "all", "dead"
	raw["errors.deadletterqueue.topic.replication.factor"], raw["errors.deadletterqueue.context.headers.enable"] = "1", "true"
	w.Start(first, raw, false)
	w.awaitCommitted(raw, 4)
	b.awaitDurable(t, "flaky z")
	letters := consume(t, c, "dead", 2)
	wantValues(t, letters, "bad reject")
	for i, wants := range [][]string{
		{"h=mine", "topic=in", "offset=1", "stage=TRANSFORMATION", "class.name=Picky", "connector.name=c"},
		{"offset=2", "stage=TASK_PUT", "exception.message=not for this bucket"},
	} {
		for _, want := range wants {
			if !slices.ContainsFunc(letters[i].Headers, func(h kgo.RecordHeader) bool {
				return strings.TrimPrefix(h.Key, "__connect.errors.")+"="+string(h.Value) == want
			}) {
				t.Errorf("letter %d has no header %s", i, want)
			}
		}
	}
}

func TestDeadLetterThatIsRefusedFailsTheTask(t *testing.T) {
	c, w, _, raw := startSink(t, 1, props{
		"errors.tolerance": "all", "errors.deadletterqueue.topic.name": "dead", "errors.deadletterqueue.topic.replication.factor": "1",
		"producer.override.max.request.size": "512", "value.converter": "JsonConverter",
	})
	produce(t, c, 0, strings.Repeat("{", 600))
	w.Start(first, raw, false)
	w.awaitStatus(first, Failed, "dead letter was not written", "VALUE_CONVERTER")
	if got := w.committed(raw); got != 0 {
		t.Errorf("offset %d was committed", got)
	}
}
