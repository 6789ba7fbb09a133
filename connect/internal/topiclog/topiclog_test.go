package topiclog

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/klammtest"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestReadToEndWaitsForOpenTransactions(t *testing.T) {
	ctx, seeds := t.Context(), kgo.SeedBrokers(klammtest.Start(t).Addrs()...)
	var seen []string
	l, err := Open(ctx, Config{Topic: Spec{"log", 1, 1, nil}, Options: []kgo.Opt{seeds}, Apply: func(r *kgo.Record) { seen = append(seen, string(r.Key)) }})
	must(t, err)
	defer l.Close()
	must(t, l.ReadToEnd(ctx))
	client, err := kgo.NewClient(seeds, kgo.TransactionalID("t"))
	must(t, err)
	defer client.Close()
	must(t, client.BeginTransaction())
	must(t, client.ProduceSync(ctx, &kgo.Record{Topic: "log", Key: []byte("aborted")}).FirstErr())
	must(t, l.Write(ctx, &kgo.Record{Key: []byte("plain")}))
	short, cancel := context.WithTimeout(ctx, stall+100*time.Millisecond)
	defer cancel()
	if err := l.ReadToEnd(short); !errors.Is(err, context.DeadlineExceeded) {
		t.Fatalf("with a transaction open, got %v", err)
	}
	must(t, client.EndTransaction(ctx, kgo.TryAbort))
	if must(t, l.ReadToEnd(ctx)); !slices.Equal(seen, []string{"plain"}) {
		t.Errorf("saw %q", seen)
	}
}

func TestOpenChecksTheTopicAndReadsPastAGap(t *testing.T) {
	ctx, options := t.Context(), []kgo.Opt{kgo.SeedBrokers(klammtest.Start(t, klammtest.WithTopic("log", 2)).Addrs()...)}
	cfg := Config{Topic: Spec{Name: "log"}, Options: options, Apply: func(*kgo.Record) {}}
	for want, ordered := range map[string]bool{"must have one": true, "cleanup.policy=delete": false} {
		cfg.Ordered = ordered
		if _, err := Open(ctx, cfg); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	client, err := kgo.NewClient(options...)
	must(t, err)
	defer client.Close()
	must(t, client.ProduceSync(ctx, &kgo.Record{Topic: "log", Key: []byte("gone")}).FirstErr())
	admin := kadm.NewClient(client)
	ends, err := admin.ListEndOffsets(ctx, "log")
	must(t, err)
	_, err = admin.DeleteRecords(ctx, ends.Offsets())
	must(t, err)
	_, err = admin.AlterTopicConfigs(ctx, []kadm.AlterConfig{{Name: cleanupPolicy, Value: new("compact")}}, "log")
	must(t, err)
	cfg.Ordered = false
	l, err := Open(ctx, cfg)
	must(t, err)
	defer l.Close()
	must(t, l.ReadToEnd(ctx))
}

func TestUnsetReplicasSuitTheCluster(t *testing.T) {
	for nodes, want := range map[int]int{1: 1, 4: 3} {
		client, err := kgo.NewClient(kgo.SeedBrokers(klammtest.Start(t, klammtest.WithNodes(nodes)).Addrs()...))
		must(t, err)
		t.Cleanup(client.Close)
		must(t, Create(t.Context(), client, Spec{Name: "log", Partitions: 1}))
		must(t, Insist(t.Context(), func() error {
			made, err := describe(t.Context(), client, "log")
			if err == nil && len(made.Partitions[0].Replicas) != want {
				t.Errorf("%d brokers gave the replicas %v", nodes, made.Partitions[0].Replicas)
			}
			return err
		}))
	}
}
