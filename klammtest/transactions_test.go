package klammtest_test

import (
	"bytes"
	"context"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/klammtest"
)

// A read-process-write loop commits its output and its input's offsets together,
// so work that is aborted is done again and shows only once.
func TestReadProcessWrite(t *testing.T) {
	t.Parallel()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	cluster := klammtest.Start(t, klammtest.WithNodes(3), klammtest.WithTopic("words", 1), klammtest.WithTopic("shouts", 1))
	client, err := kgo.NewClient(kgo.SeedBrokers(cluster.Addrs()...), kgo.DefaultProduceTopic("words"),
		kgo.ConsumeTopics("shouts"), kgo.FetchIsolationLevel(kgo.ReadCommitted()))
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	if err := client.ProduceSync(ctx, kgo.StringRecord("one"), kgo.StringRecord("two"), kgo.StringRecord("three")).FirstErr(); err != nil {
		t.Fatal(err)
	}

	session, err := kgo.NewGroupTransactSession(kgo.SeedBrokers(cluster.Addrs()...), kgo.TransactionalID("shouter-1"),
		kgo.ConsumerGroup("shouters"), kgo.ConsumeTopics("words"), kgo.FetchIsolationLevel(kgo.ReadCommitted()),
		kgo.FetchMaxWait(100*time.Millisecond), kgo.DefaultProduceTopic("shouts"))
	if err != nil {
		t.Fatal(err)
	}
	defer session.Close()
	for round, done := 0, 0; done < 3; round++ {
		fetches := session.PollRecords(ctx, 1)
		if err := fetches.Err(); err != nil {
			t.Fatal(err)
		}
		if err := session.Begin(); err != nil {
			t.Fatal(err)
		}
		for word := range fetches.RecordsAll() {
			if err := session.ProduceSync(ctx, kgo.SliceRecord(bytes.ToUpper(word.Value))).FirstErr(); err != nil {
				t.Fatal(err)
			}
		}
		// The second round fails after writing, which also rewinds the input.
		committed, err := session.End(ctx, round != 1)
		if err != nil {
			t.Fatal(err)
		}
		if committed {
			done += fetches.NumRecords()
		}
	}

	var shouts []string
	for !slices.Contains(shouts, "THREE") {
		fetches := client.PollFetches(ctx)
		if err := fetches.Err(); err != nil {
			t.Fatal(err)
		}
		fetches.EachRecord(func(r *kgo.Record) { shouts = append(shouts, string(r.Value)) })
	}
	if !slices.Equal(shouts, []string{"ONE", "TWO", "THREE"}) {
		t.Errorf("read %q", shouts)
	}
	offsets, err := kadm.NewClient(client).FetchOffsets(kadm.RequireStable(ctx), "shouters")
	if offset, _ := offsets.Lookup("words", 0); err != nil || offset.At != 3 {
		t.Errorf("the group is at %+v: %v", offset, err)
	}
}
