package run

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/klammtest"
	"github.com/klamm-io/klamm/streams/internal/cluster"
	"github.com/klamm-io/klamm/streams/internal/state"
)

func TestACommitIsRefusedOnceTheClientHasChangedEpoch(t *testing.T) {
	t.Parallel()
	c, ctx := klammtest.Start(t, klammtest.WithTopic("out", 1), klammtest.WithConfig("transaction.state.log.num.partitions", "1")), t.Context()
	in := &Instance{db: state.NewMemory(), cfg: Config{
		ID: "app", ExactlyOnce: true, TransactionTimeout: time.Minute, Client: []kgo.Opt{kgo.SeedBrokers(c.Addrs()...)},
	}}
	p, err := in.newProducer(ctx)
	if err != nil {
		t.Fatal(err)
	}
	defer p.close(ctx)
	// The client loses the first record's transaction and goes on in another, unknown to the producer.
	if err := errors.Join(
		p.send(ctx, &kgo.Record{Topic: "out"}), p.flush(ctx), p.client.EndTransaction(ctx, kgo.TryAbort),
		p.client.BeginTransaction(), p.send(ctx, &kgo.Record{Topic: "out"}),
	); err != nil {
		t.Fatal(err)
	}
	err = p.commit(ctx, p.client, cluster.Committer{Group: "app", Generation: -1}, nil, true)
	if err == nil || !strings.Contains(err.Error(), "was aborted") || isFatal(err) {
		t.Fatalf("the commit returned %v", err)
	}
}
