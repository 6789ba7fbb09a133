package run_test

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/klammtest"
	"github.com/klamm-io/klamm/streams"
	"github.com/klamm-io/klamm/streams/serde"
)

func TestATimedOutTransactionIsNotCommittedInPart(t *testing.T) {
	w := newWorld(t, klammtest.WithTopic("purged", 1), klammtest.WithConfig("transaction.abort.timed.out.transaction.cleanup.interval.ms", "100"))
	var held atomic.Bool
	released, topology := make(chan struct{}), streams.NewTopology()
	in := streams.NewStream(topology, lines)
	in.To(copies)
	in.Peek(func(ctx context.Context, r streams.Record[string, string]) error {
		if r.Value == "slow" && !held.Swap(true) {
			select {
			case <-released:
			case <-ctx.Done():
			}
		}
		return ctx.Err()
	}).To(streams.NewTopic("purged", serde.String(), serde.String()))
	app := w.start(topology, streams.Config{ExactlyOnce: true, TransactionTimeout: 2 * time.Second, Client: []kgo.Opt{kgo.ProducerLinger(0)}})
	w.produce(record("lines", 0, "k", "first"))
	w.read(w.reader("purged"), 1)
	ends, err := w.admin.ListEndOffsets(w.ctx, "purged")
	w.must(err)
	deleted, err := w.admin.DeleteRecords(w.ctx, ends.Offsets())
	w.must(errors.Join(err, deleted.Error()))

	w.produce(record("lines", 0, "k", "slow"))
	w.read(w.connect(kgo.ConsumeTopics("copies")), 2)
	w.until("the transaction has timed out", func() bool {
		aborted, err := w.admin.ListTransactions(w.ctx, nil, []string{"CompleteAbort"})
		return err == nil && len(aborted) == 1
	})
	close(released)
	w.produce(record("lines", 0, "k", "last"))
	if got := w.values(w.reader("copies"), 2); got != "first slow" {
		t.Fatalf("got %q with %+v", got, app.Metrics())
	}
}

func TestStateIsNotLoggedAheadOfItsResults(t *testing.T) {
	w := newWorld(t)
	_, err := w.admin.CreateTopic(w.ctx, 1, 1, map[string]*string{"max.message.bytes": new("200")}, "narrow")
	w.must(err)
	topology := streams.NewTopology()
	streams.NewTable(topology, lines, "rows").To(streams.NewTopic("narrow", serde.String(), serde.String()))
	w.produce(record("lines", 0, "k", strings.Repeat("x", 300)))
	app := w.start(topology, streams.Config{CommitInterval: time.Millisecond})
	if app.fails("narrow[0]"); !errors.Is(app.err, kerr.MessageTooLarge) {
		t.Fatal(app.err)
	}
	ends, err := w.admin.ListEndOffsets(w.ctx, "app-rows-changelog")
	w.must(errors.Join(err, ends.Error()))
	if end := ends["app-rows-changelog"][0].Offset; end != 0 {
		t.Fatalf("the changelog has %d records, whose results were never written", end)
	}
}

func TestARecordThatCannotBeBufferedIsNotCommitted(t *testing.T) {
	w := newWorld(t)
	w.produce(record("lines", 0, "k", strings.Repeat("x", 300)))
	w.start(copier(), streams.Config{CommitInterval: time.Nanosecond, Client: []kgo.Opt{kgo.MaxBufferedBytes(200)}}).fails("copies[0]")
	w.start(copier(), streams.Config{})
	w.produce(record("lines", 0, "k", "next"))
	if got := w.values(w.reader("copies"), 1); got == "next" {
		t.Fatal("the refused record was passed over")
	}
}
