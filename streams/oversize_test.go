package streams_test

import (
	"context"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/klammtest"
	"github.com/klamm-io/klamm/streams"
	"github.com/klamm-io/klamm/streams/serde"
)

// Whichever step cannot write it, a record that is too large costs only itself.
func TestRecordsTooLargeToWriteAreDeadLetters(t *testing.T) {
	c := klammtest.Start(t, klammtest.WithTopic("in", 1), klammtest.WithTopic("out", 1), klammtest.WithTopic("dead", 1))
	top, out := streams.NewTopology(), streams.NewTopic("out", serde.String(), serde.String())
	in := streams.NewStream(top, streams.NewTopic("in", serde.String(), serde.String()))
	only := func(step string) streams.Stream[string, string] {
		return in.Filter(func(_, value string) bool { return strings.HasPrefix(value, step) })
	}
	concat := func(a, b string) string { return a + b }
	only("sink").To(out)
	only("table").Table("table")
	streams.Window(streams.GroupByKey(only("window")), streams.Tumbling(time.Hour)).Reduce("window", concat)
	streams.Window(streams.GroupByKey(only("session")), streams.Session(time.Hour)).Reduce("session", concat)
	streams.Join(only("join"), only("none"), "join", streams.Within(time.Hour), func(_, l, _ string) string { return l })
	values, windows := streams.NewKeyValueStore[string, string](top, "values"), streams.NewWindowStore[string, string](top, "windows", time.Hour, time.Hour)
	streams.ProcessValues(only("store"), "store", func(task *streams.ValueTask[string]) streams.Processor[string, string] {
		byKey, byTime := values.Open(task), windows.Open(task)
		return func(_ context.Context, r streams.Record[string, string]) error {
			if strings.HasPrefix(r.Value, "store by time") {
				return byTime.Put(r.Key, r.Time, r.Value)
			}
			return byKey.Put(r.Key, r.Value)
		}
	}, values, windows)

	client, err := kgo.NewClient(kgo.SeedBrokers(c.Addrs()...), kgo.DefaultProduceTopic("in"), kgo.ConsumeTopics("out", "dead"), kgo.FetchIsolationLevel(kgo.ReadCommitted()))
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	const limit = 8 << 10
	var records []*kgo.Record
	for _, step := range []string{"sink", "table", "window", "session", "join", "store", "store by time"} {
		large := strings.Repeat("x", limit)
		records = append(records, kgo.KeyStringRecord(large, step), kgo.KeyStringRecord("key", step+large))
	}
	if err := client.ProduceSync(t.Context(), append(records, kgo.KeyStringRecord("last", "sink"))...).FirstErr(); err != nil {
		t.Fatal(err)
	}
	app, err := streams.New(top, streams.Config{
		ID: "large", Brokers: c.Addrs(), Client: []kgo.Opt{kgo.ProducerBatchMaxBytes(limit)}, ExactlyOnce: true,
		OnProcessError: streams.DeadLetter, DeadLetterTopic: "dead", Logger: slog.New(slog.DiscardHandler),
	})
	if err != nil {
		t.Fatal(err)
	}
	ctx, stop := context.WithTimeout(t.Context(), time.Minute)
	ended := make(chan error)
	go func() {
		err := app.Run(ctx)
		stop()
		ended <- err
	}()
	seen := map[string]int{}
	for ctx.Err() == nil && seen["out"]+seen["dead"] <= len(records) {
		client.PollFetches(ctx).EachRecord(func(r *kgo.Record) { seen[r.Topic]++ })
	}
	stop()
	if err := <-ended; err != nil || seen["out"] != 1 || seen["dead"] != len(records) {
		t.Errorf("Run gave %v after %v, want one output and %d dead letters", err, seen, len(records))
	}
}
