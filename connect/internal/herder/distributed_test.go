package herder

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/connect/internal/herder/assign"
	"github.com/klamm-io/klamm/connect/internal/herder/store"
)

func forwarded(t *testing.T, err error, to *Herder) {
	t.Helper()
	if forward, ok := errors.AsType[*ForwardError](err); !ok || forward.URL != to.url {
		t.Fatalf("got %v, want a forward to %s", err, to.url)
	}
}

func TestOnlyWhatMovesIsStopped(t *testing.T) {
	f := newFleet(t, distributed(nil))
	a := f.start("a")
	f.create(a, config(4))
	f.await(a, "c", "RUNNING RUNNING@a RUNNING@a RUNNING@a RUNNING@a")
	b := f.start("b")
	f.await(b, "c", "RUNNING RUNNING@a RUNNING@a RUNNING@b RUNNING@b")
	f.awaitOpens(6)
	// The delay is five minutes, and is not for a worker that stops cleanly.
	a.Close()
	f.await(b, "c", "RUNNING RUNNING@b RUNNING@b RUNNING@b RUNNING@b")
	f.awaitOpens(8)

	must(t, b.SetTarget(t.Context(), "c", TargetPaused))
	b.Close()
	f.await(f.start("new"), "c", "PAUSED PAUSED@new PAUSED@new PAUSED@new PAUSED@new")
}

func TestForwardingAndRestarts(t *testing.T) {
	f, ctx := newFleet(t, distributed(nil)), t.Context()
	a, b := f.start("a"), f.start("b")
	_, err := b.Create(ctx, "c", config(2), "")
	forwarded(t, err, a)
	// After the leader has got a connector, the next is the follower's, which must hand over its task configs.
	for _, name := range []string{"idle", "spare"} {
		_, err = a.Create(ctx, name, config(1), TargetStopped)
		if must(t, err); f.await(a, name, "STOPPED").Connector.WorkerID == "a" {
			break
		}
	}
	f.create(a, config(2, "broken", "1"))
	if names := b.Connectors(ctx); !slices.Contains(names, "c") {
		t.Fatalf("right after the write, the follower lists %v", names)
	}
	var status ConnectorStatus
	f.until("one task fails", func() bool {
		status, _ = b.Status(ctx, "c")
		return len(status.Tasks) == 2 && status.Tasks[0].State == "RUNNING" && status.Tasks[1].State == "FAILED"
	})
	if status.Connector.WorkerID != "b" || status.Connector.Version != "1.2" {
		t.Fatalf("the connector is %+v", status.Connector)
	}
	status, err = a.Restart(ctx, "c", true, true)
	if must(t, err); status.Tasks[0].State != "RUNNING" || status.Tasks[1].State != "RESTARTING" {
		t.Fatalf("restarting the failed gave %+v", status)
	}
	f.await(a, "c", "RUNNING RUNNING@a RUNNING@b")
	f.awaitOpens(3)
	_, err = a.Restart(ctx, "c", true, false)
	must(t, err)
	f.awaitOpens(5)

	status = f.await(a, "c", "RUNNING RUNNING@a RUNNING@b")
	id := TaskID{"c", slices.IndexFunc(status.Tasks, func(s TaskStatus) bool { return s.WorkerID == "b" })}
	forwarded(t, a.RestartTask(ctx, id), b)
	must(t, b.RestartTask(ctx, id))
	f.awaitOpens(6)

	// Offsets change only when the follower's task has ended too.
	must(t, a.SetTarget(ctx, "c", TargetStopped))
	must(t, a.ResetOffsets(ctx, "c"))
	f.with(func() {
		if len(f.running[id]) > 0 {
			t.Error("offsets were reset while a task ran")
		}
	})
}

func TestTakeoverFromADeadLeader(t *testing.T) {
	f := newFleet(t, distributed(props{"session.timeout.ms": "2000", "scheduled.rebalance.max.delay.ms": "1000"}))
	a, b := f.start("a"), f.start("b")
	f.create(a, config(2))
	f.await(b, "c", "RUNNING RUNNING@a RUNNING@b")
	killed := time.Now()
	f.kill(a)
	status := f.await(b, "c", "RUNNING RUNNING@b RUNNING@b")
	if took := time.Since(killed); took < 2400*time.Millisecond {
		t.Fatalf("the takeover came after %v, which is less than the session and the delay", took)
	}
	f.awaitOpens(3)

	late := store.StatusRecord(assign.Job{Connector: "c"}, store.Status{State: "FAILED", WorkerID: "a", Generation: 1})
	must(t, b.record(t.Context(), []*kgo.Record{late}))
	if now, _ := b.TaskStatus(t.Context(), TaskID{"c", 0}); now.State != status.Tasks[0].State || now.WorkerID != "b" {
		t.Fatalf("a dead worker's late status made it %+v", now)
	}
	must(t, b.Delete(t.Context(), "c"))
}

func TestOutlastsItsBroker(t *testing.T) {
	f := newFleet(t, distributed(props{"session.timeout.ms": "1000", "task.shutdown.graceful.timeout.ms": "300"}))
	a := f.start("a")
	f.create(a, config(1))
	f.await(a, "c", "RUNNING RUNNING@a")
	f.cluster.Kill(1)
	f.until("the worker without a session stops its task", func() (stopped bool) {
		f.with(func() { stopped = len(f.running[TaskID{"c", 0}]) == 0 })
		return stopped
	})
	f.cluster.Restart(1)
	f.awaitOpens(2)
	f.await(a, "c", "RUNNING RUNNING@a")
}

func TestFencing(t *testing.T) {
	f, ctx := newFleet(t, distributed(props{"exactly.once.source.support": "enabled"})), t.Context()
	a, b := f.start("a"), f.start("b")
	f.create(a, config(3))
	f.awaitOpens(3)
	must(t, b.configLog.ReadToEnd(ctx))
	if c, _ := b.configs.Get("c"); !c.Fenced || c.Unfenced != 3 {
		t.Fatalf("tasks run ahead of their count: %+v", c)
	}
	producer := func(id string) *kgo.Client {
		client, err := kgo.NewClient(kgo.SeedBrokers(f.cluster.Addrs()...), kgo.TransactionalID(id), kgo.DefaultProduceTopic("out"))
		must(t, err)
		t.Cleanup(client.Close)
		must(t, client.BeginTransaction())
		must(t, client.ProduceSync(ctx, &kgo.Record{}).FirstErr())
		return client
	}
	// A zombie that fences the rightful task only delays it.
	producer("g-c-0")
	f.awaitOpens(4)

	// No new task has the id of the third, so only the leader can fence its zombie.
	must(t, a.SetTarget(ctx, "c", TargetPaused))
	f.until("the tasks pause", func() bool { s, _ := a.TaskStatus(ctx, TaskID{"c", 2}); return s.State == "PAUSED" })
	zombie := producer("g-c-2")
	_, _, err := a.Put(ctx, "c", config(2))
	must(t, err)
	must(t, a.SetTarget(ctx, "c", TargetRunning))
	f.until("the new generation is fenced", func() bool { c, _ := a.configs.Get("c"); return c.Fenced && c.Unfenced == 2 })
	if err := zombie.EndTransaction(ctx, kgo.TryCommit); !errors.Is(err, kerr.ProducerFenced) && !errors.Is(err, kerr.InvalidProducerEpoch) {
		t.Fatalf("the zombie's commit gave %v", err)
	}

	// A leader whose successor has claimed the config topic stores nothing.
	must(t, b.exclusive.Claim(ctx))
	refused(t, a.Delete(ctx, "c"), ErrRebalancing, "Nothing was stored")
	if _, err := b.Info(ctx, "c"); err != nil {
		t.Fatal(err)
	}
	must(t, a.Delete(ctx, "c"))
}
