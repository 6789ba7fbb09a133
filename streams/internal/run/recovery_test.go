package run_test

import (
	"context"
	"iter"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/klammtest"
	"github.com/klamm-io/klamm/streams"
	"github.com/klamm-io/klamm/streams/internal/state"
)

const changelog = "app-words-changelog"

func TestCleanStopCommitsAndLeaves(t *testing.T) {
	w := newWorld(t)
	topology := wordCount()
	storage, _ := lasting()
	w.write(200)
	app := w.start(topology, streams.Config{Storage: storage, CommitInterval: time.Hour})
	w.until("all is processed", func() bool { return app.Metrics().Processed == 200*6 })
	app.stop()
	w.exact()
	groups, err := w.admin.DescribeGroups(w.ctx, "app")
	if w.must(err); groups["app"].State != "Empty" || app.State() != streams.Stopped {
		t.Fatalf("the group is %s and the instance %s", groups["app"].State, app.State())
	}

	w.write(100)
	app = w.start(topology, streams.Config{Storage: storage, CommitInterval: 20 * time.Millisecond})
	w.exact()
	if app.stop(); app.Metrics().Processed != 100*6 || app.Metrics().Restored != 0 {
		t.Fatalf("after a restart: %+v", app.Metrics())
	}
}

// midTransaction starts an instance, and returns once it has written words that it has not committed.
func (w *world) midTransaction(cfg streams.Config) (_ *instance, release func()) {
	var seen atomic.Int64
	stuck, released := make(chan struct{}), make(chan struct{})
	t := streams.NewTopology()
	held := streams.NewStream(t, lines).Peek(func(ctx context.Context, _ streams.Record[string, string]) error {
		if seen.Add(1) == 1500 {
			close(stuck)
			select {
			case <-released:
			case <-ctx.Done():
			}
		}
		return ctx.Err()
	})
	words := streams.FlatMapValues(held, func(_, line string) iter.Seq[string] { return strings.FieldsSeq(line) })
	streams.GroupBy(words, func(_, word string) string { return word }).Count("words").To(counts)
	cfg.ExactlyOnce, cfg.Client = true, []kgo.Opt{kgo.ProducerLinger(0)}
	w.write(1000)
	app := w.start(t, cfg)
	w.exact()
	w.write(1000)
	<-stuck
	w.until("a transaction is open", func() bool {
		open, err := w.admin.ListTransactions(w.ctx, nil, []string{"Ongoing"})
		return err == nil && len(open) == 1
	})
	return app, sync.OnceFunc(func() { close(released) })
}

func TestExactAfterCrash(t *testing.T) {
	w := newWorld(t)
	storage, _ := lasting()
	app, release := w.midTransaction(streams.Config{Storage: storage})
	app.setDown(true)
	release()
	app.crash()
	app = w.counter(streams.Config{Storage: storage})
	w.exact()
	if app.stop(); app.Metrics().Restored > 300 {
		t.Fatalf("restored %d records, more than one commit has", app.Metrics().Restored)
	}
}

func TestExactAfterLosingTheState(t *testing.T) {
	w := newWorld(t)
	app, release := w.midTransaction(streams.Config{})
	app.setDown(true)
	release()
	finished := map[int32]bool{}
	next := w.counter(streams.Config{OnRestore: func(p streams.RestoreProgress) {
		finished[p.Partition] = p.Store == "words" && p.Remaining == 0 && p.Restored > 0
	}})
	app.cancel()
	w.exact()
	if next.stop(); next.Metrics().Restored < 300 || !finished[0] || !finished[1] || !finished[2] || !finished[3] {
		t.Fatalf("restored %d records, and reported the ends of %v", next.Metrics().Restored, finished)
	}
}

func TestZombieIsFencedAndComesBack(t *testing.T) {
	w := newWorld(t)
	zombie, release := w.midTransaction(streams.Config{Endpoint: "zombie"})
	zombie.setDown(true)
	other := w.counter(streams.Config{Endpoint: "other"})
	w.exact()
	zombie.setDown(false)
	release()
	w.until("the zombie aborts", func() bool { return zombie.Metrics().Aborts > 0 })
	other.runs(4)
	zombie.runs(4)
	w.write(1000)
	w.exact()
}

func TestExactWhileInstancesComeAndGo(t *testing.T) {
	w := newWorld(t)
	w.write(2000)
	first := w.counter(streams.Config{Endpoint: "first"}).running()
	second := w.counter(streams.Config{Endpoint: "second"})
	w.until("the second has its half", func() bool {
		w.write(20)
		running, _ := second.tasks()
		return running == 4
	})
	w.write(2000)
	second.stop()
	w.write(1000)
	first.runs(8)
	w.exact()
	if aborts := first.Metrics().Aborts + second.Metrics().Aborts; aborts != 0 {
		t.Fatalf("handing tasks over took %d aborts", aborts)
	}
}

func TestExactThroughBrokerKill(t *testing.T) {
	w := newWorld(t, klammtest.WithNodes(3))
	app, release := w.midTransaction(streams.Config{SessionTimeout: 6 * time.Second})
	victim := w.Leader(changelog, 0)
	release()
	w.Kill(victim)
	w.write(1000)
	w.exact()
	w.Restart(victim)
	w.write(1000)
	w.exact()
	app.stop()
}

func TestExactThroughRestartOfTheOnlyBroker(t *testing.T) {
	w := newWorld(t)
	app, release := w.midTransaction(streams.Config{})
	w.Kill(1)
	release()
	w.Restart(1)
	w.write(1000)
	w.exact()
	app.stop()
}

func TestStandbyTakesOverWithoutRestoring(t *testing.T) {
	w := newWorld(t)
	storage, db := lasting()
	first := w.counter(streams.Config{Standbys: 1, Endpoint: "first"})
	second := w.counter(streams.Config{Standbys: 1, Endpoint: "second", Storage: storage})
	w.until("each has two standbys", func() bool {
		running, standbys := second.tasks()
		return running == 4 && standbys == 2
	})
	w.write(1000)
	w.exact()
	ends, err := w.admin.ListEndOffsets(w.ctx, changelog)
	w.must(err)
	w.until("the standbys have caught up", func() bool {
		for p, end := range ends[changelog] {
			if db.Checkpoints()[state.ID{Store: "words", Partition: p}].Offset < end.Offset-1 {
				return false
			}
		}
		return second.Metrics().Restored > 0
	})
	first.stop()
	before := second.Metrics().Restored
	second.runs(8)
	w.write(1000)
	if w.exact(); second.Metrics().Restored != before {
		t.Fatalf("restored %d records to take over", second.Metrics().Restored-before)
	}
}

func TestWarmUpPrecedesAMove(t *testing.T) {
	w := newWorld(t)
	first := w.counter(streams.Config{}).running()
	first.stop()
	var filler []*kgo.Record
	for i := range 4 * 12_000 {
		filler = append(filler, &kgo.Record{Topic: changelog, Partition: int32(i % 4), Key: []byte("gone")})
	}
	w.produce(filler...)
	first = w.counter(streams.Config{Endpoint: "first"}).running()
	var restores atomic.Int64
	second := w.counter(streams.Config{Endpoint: "second", OnRestore: func(p streams.RestoreProgress) { restores.Store(max(restores.Load(), p.Remaining)) }})
	w.until("the second runs tasks with state", func() bool {
		stateful := 0
		for _, task := range second.Metrics().Tasks {
			if task.Part == 1 && task.Running {
				stateful++
			}
		}
		return stateful == 2
	})
	w.write(500)
	if w.exact(); restores.Load() > 10_000 || first.Metrics().Aborts != 0 {
		t.Fatalf("a task stood still to restore %d offsets, and the first instance has %+v", restores.Load(), first.Metrics())
	}
}

func TestUntrustworthyTablesAreRebuilt(t *testing.T) {
	for name, spoil := range map[string]func(*state.Checkpoint){
		"another topic":         func(at *state.Checkpoint) { at.TopicID[0]++ },
		"beyond the end":        func(at *state.Checkpoint) { at.Offset += 1000 },
		"older than tombstones": func(at *state.Checkpoint) { at.Offset, at.WholeMs = 1, at.WholeMs-(25*time.Hour).Milliseconds() },
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			storage, db := lasting()
			w.write(200)
			app := w.counter(streams.Config{Storage: storage})
			w.exact()
			app.stop()
			id, stray := state.ID{Store: "words", Partition: 2}, []byte("stray")
			table, err := db.Table(id)
			w.must(err)
			at := table.Checkpoint()
			spoil(&at)
			w.must(table.Apply(func(yield func(k, v []byte) bool) { yield(stray, stray) }, at))

			w.write(200)
			w.counter(streams.Config{Storage: storage})
			w.exact()
			table, err = db.Table(id)
			w.must(err)
			if value, err := table.Get(stray); value != nil || err != nil {
				t.Fatalf("the table still has %q (%v)", value, err)
			}
		})
	}
}

func TestRestoreWaitsOutAnOpenTransaction(t *testing.T) {
	w := newWorld(t)
	w.counter(streams.Config{}).running().stop()
	former := w.connect(kgo.TransactionalID("former"), kgo.RecordPartitioner(kgo.ManualPartitioner()))
	w.must(former.BeginTransaction())
	w.must(former.ProduceSync(w.ctx, record(changelog, 1, "aborted", "x")).FirstErr())
	app := w.counter(streams.Config{})
	app.runs(7)
	if m := app.Metrics(); m.RestoreRemaining != 1 || app.State() != streams.Restoring {
		t.Fatalf("the instance is %s with %+v", app.State(), m)
	}
	w.must(former.EndTransaction(w.ctx, kgo.TryAbort))
	if m := app.running().Metrics(); m.Restored != 0 || m.RestoreRemaining != 0 {
		t.Fatalf("after the abort: %+v", m)
	}
}

func TestInternalTopicsAreMadeAndPurged(t *testing.T) {
	const repartition = "app-words-repartition"
	w := newWorld(t)
	w.write(200)
	app := w.counter(streams.Config{})
	w.exact()
	app.stop()
	for topic, want := range map[string]map[string]string{
		changelog:   {"cleanup.policy": "compact"},
		repartition: {"cleanup.policy": "delete", "retention.ms": "-1", "message.timestamp.type": "CreateTime"},
	} {
		described, err := w.admin.DescribeTopicConfigs(w.ctx, topic)
		w.must(err)
		for _, c := range described[0].Configs {
			if want[c.Key] == c.MaybeValue() {
				delete(want, c.Key)
			}
		}
		if len(want) > 0 {
			t.Errorf("%s lacks %v", topic, want)
		}
	}
	starts, err := w.admin.ListStartOffsets(w.ctx, repartition)
	w.must(err)
	var purged int64
	starts.Each(func(o kadm.ListedOffset) { purged += o.Offset })
	if purged < 200*5 {
		t.Fatalf("%d of %d words are purged", purged, 200*5)
	}
}

func TestOnlyFormerInstancesAreFenced(t *testing.T) {
	w := newWorld(t)
	instance := state.NewMemory().Instance()
	open := func(id string) *kgo.Client {
		client := w.connect(kgo.TransactionalID(id), kgo.TransactionTimeout(10*time.Minute))
		w.must(client.BeginTransaction())
		w.must(client.ProduceSync(w.ctx, record("copies", 0, "k", id)).FirstErr())
		return client
	}
	open("app-" + instance)
	neighbour := open("app-2-" + instance)
	w.counter(streams.Config{})
	w.until("the former instance's transaction is aborted", func() bool {
		listed, err := w.admin.ListTransactions(w.ctx, nil, []string{"Ongoing"})
		_, stillOpen := listed["app-"+instance]
		return err == nil && !stillOpen
	})
	w.must(neighbour.EndTransaction(w.ctx, kgo.TryCommit))
	if got := w.values(w.reader("copies"), 1); got != "app-2-"+instance {
		t.Fatalf("%s was committed", got)
	}
}
