package main

import (
	"context"
	"log/slog"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/connect/worker"
	"github.com/klamm-io/klamm/klammtest"
)

func TestCountsOnAfterARestart(t *testing.T) {
	broker := klammtest.Start(t, klammtest.WithTopic("lines", 1)).Addrs()[0]
	config, err := worker.ReadConfig("worker.properties", "counter.json")
	if err != nil {
		t.Fatal(err)
	}
	config.Logger = slog.New(slog.NewTextHandler(t.Output(), nil))
	config.Properties["bootstrap.servers"] = broker
	config.Properties["listeners"] = "http://127.0.0.1:0"
	config.Properties["offset.storage.file.filename"] = filepath.Join(t.TempDir(), "offsets")
	reader, err := kgo.NewClient(kgo.SeedBrokers(broker), kgo.ConsumeTopics("lines"))
	if err != nil {
		t.Fatal(err)
	}
	defer reader.Close()

	for _, want := range [][]string{{"LINE 1", "LINE 2", "LINE 3"}, {"LINE 4", "LINE 5"}} {
		ctx, stop := context.WithTimeout(t.Context(), 30*time.Second)
		ended := make(chan error)
		go func() {
			err := run(ctx, config)
			stop()
			ended <- err
		}()
		var got []string
		for len(got) < len(want) && ctx.Err() == nil {
			reader.PollFetches(ctx).EachRecord(func(r *kgo.Record) { got = append(got, string(r.Value)) })
		}
		stop()
		if err := <-ended; err != nil || !slices.Equal(got, want) {
			t.Fatalf("the worker wrote %q, want %q; it ended with %v", got, want, err)
		}
		config.Connectors[0]["last"] = "5"
	}
}
