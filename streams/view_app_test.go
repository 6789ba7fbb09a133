package streams_test

import (
	"context"
	"errors"
	"log/slog"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/klammtest"
	"github.com/klamm-io/klamm/streams"
)

func TestViewOfAProcessorInARunningApp(t *testing.T) {
	cluster, top := klammtest.Start(t, klammtest.WithTopic("in", 3), klammtest.WithTopic("out", 1)), streams.NewTopology()
	store := streams.NewKeyValueStore[string, string](top, "texts")
	streams.Process(streams.NewStream(top, plainIn), "append", appending(store), store).To(plainOut)
	app, err := streams.New(top, streams.Config{
		ID: "viewed", Brokers: cluster.Addrs(), ExactlyOnce: true, Endpoint: "here", Logger: slog.New(slog.DiscardHandler),
	})
	if err != nil {
		t.Fatal(err)
	}
	view := streams.NewView(app, store)
	if _, _, err := view.Get("k"); !errors.Is(err, streams.ErrNotReady) {
		t.Fatalf("before Run: %v", err)
	}

	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	client, err := kgo.NewClient(kgo.SeedBrokers(cluster.Addrs()...), kgo.DefaultProduceTopic("in"))
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	if err := client.ProduceSync(ctx, kgo.KeyStringRecord("k", "a"), kgo.KeyStringRecord("k", "b")).FirstErr(); err != nil {
		t.Fatal(err)
	}
	ended := make(chan error, 1)
	go func() { ended <- app.Run(ctx) }()

	// Nothing tells of a commit, so this asks as a service's clients would.
	for tick := time.Tick(10 * time.Millisecond); ; <-tick {
		value, _, err := view.Get("k")
		if value == "ab" {
			break
		}
		if ctx.Err() != nil || err != nil && !errors.Is(err, streams.ErrNotReady) {
			t.Fatalf("the value is %q (%v)", value, err)
		}
	}
	if owner, err := view.Owner("k"); err != nil || !owner.Local || owner.Endpoint != "here" {
		t.Errorf("the owner is %+v (%v)", owner, err)
	}
	cancel()
	if err := <-ended; err != nil {
		t.Error(err)
	}
	if _, _, err := view.Get("k"); !errors.Is(err, streams.ErrNotReady) {
		t.Errorf("after Run: %v", err)
	}
}
