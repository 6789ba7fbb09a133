package run_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/klammtest"
	"github.com/klamm-io/klamm/streams"
	"github.com/klamm-io/klamm/streams/internal/task"
	"github.com/klamm-io/klamm/streams/serde"
)

var (
	left  = streams.NewTopic("left", serde.String(), serde.String())
	right = streams.NewTopic("right", serde.String(), serde.String())
)

func at(ms int64, r *kgo.Record) *kgo.Record {
	r.Timestamp = time.UnixMilli(ms)
	return r
}

func mergeWorld(t *testing.T) (*world, *streams.Topology) {
	topology := streams.NewTopology()
	streams.NewStream(topology, left).Merge(streams.NewStream(topology, right)).To(copies)
	return newWorld(t, klammtest.WithTopic("left", 1), klammtest.WithTopic("right", 1), klammtest.WithConfig("log.retention.ms", "-1")), topology
}

func TestBacklogsAreMergedByTime(t *testing.T) {
	const n = 4000
	w, topology := mergeWorld(t)
	producer := w.connect(kgo.ProducerBatchCompression(kgo.NoCompression()), kgo.ProducerBatchMaxBytes(300<<10))
	var records []*kgo.Record
	// One side takes many fetches, in batches larger than a fetch, and the other takes one.
	for i := range int64(n / 2) {
		records = append(records, at(2*i+1, record("left", 0, "k", strings.Repeat("x", 1000))), at(2*i+2, record("right", 0, "k", "y")))
	}
	w.must(producer.ProduceSync(w.ctx, records...).FirstErr())
	w.start(topology, streams.Config{})
	for i, r := range w.read(w.reader("copies"), n) {
		if r.Timestamp.UnixMilli() != int64(i+1) {
			t.Fatalf("record %d has the time %d", i, r.Timestamp.UnixMilli())
		}
	}
}

func TestMaxIdle(t *testing.T) {
	w, topology := mergeWorld(t)
	w.produce(at(2, record("left", 0, "k", "second")))
	app, out := w.start(topology, streams.Config{MaxIdle: time.Hour}).running(), w.reader("copies")
	w.until("the start is committed", func() bool { return app.Metrics().Commits > 0 })
	w.produce(at(1, record("right", 0, "k", "first")), at(3, record("right", 0, "k", "third")))
	if got := w.values(out, 2); got != "first second" {
		t.Fatalf("got %q", got)
	}
	w.until("the third is all that waits", func() bool { return app.Metrics().Lag == 1 })
	app.stop()
	w.start(topology, streams.Config{MaxIdle: 50 * time.Millisecond})
	if got := w.values(out, 1); got != "third" {
		t.Fatalf("got %q", got)
	}
}

func TestAbortedInputIsPassedOver(t *testing.T) {
	w, topology := mergeWorld(t)
	producer := w.connect(kgo.TransactionalID("upstream"))
	for _, end := range []kgo.TransactionEndTry{kgo.TryCommit, kgo.TryAbort} {
		w.must(producer.BeginTransaction())
		w.must(producer.ProduceSync(w.ctx, at(1, record("left", 0, "k", fmt.Sprint(end)))).FirstErr())
		w.must(producer.EndTransaction(w.ctx, end))
	}
	w.produce(at(7, record("right", 0, "k", "last")))
	w.start(topology, streams.Config{ExactlyOnce: true})
	if got := w.values(w.reader("copies"), 2); got != "true last" {
		t.Fatalf("got %q", got)
	}
	w.until("the offset is past the markers", func() bool {
		marks, _ := w.admin.FetchOffsets(w.ctx, "app")
		return marks["left"][0].At == 4 && marks["left"][0].Metadata == "1:7"
	})
}

func TestStreamTimeOutlastsARestart(t *testing.T) {
	w, topology := mergeWorld(t)
	out := w.reader("copies")
	for _, ms := range []int64{900, 5} {
		w.produce(at(ms, record("left", 0, "k", "v")))
		app := w.start(topology, streams.Config{})
		w.read(out, 1)
		app.stop()
	}
	marks, err := w.admin.FetchOffsets(w.ctx, "app")
	if w.must(err); marks["left"][0].At != 2 || marks["left"][0].Metadata != "1:900" {
		t.Fatalf("committed %+v", marks["left"][0])
	}
}

func TestStartAtLatestIsCommitted(t *testing.T) {
	w := newWorld(t)
	w.produce(record("lines", 0, "k", "before"))
	w.start(copier(), streams.Config{StartAt: streams.Latest}).running().stop()
	w.produce(record("lines", 0, "k", "between"))
	w.start(copier(), streams.Config{StartAt: streams.Latest})
	if got := w.values(w.reader("copies"), 1); got != "between" {
		t.Fatalf("got %q", got)
	}
}

func TestCache(t *testing.T) {
	for name, c := range map[string]struct {
		cfg  streams.Config
		want []int64
	}{
		"off":  {streams.Config{DisableCache: true, CommitInterval: time.Hour}, []int64{1, 2, 3}},
		"full": {streams.Config{CacheBytes: 1, CommitInterval: time.Hour}, []int64{3}},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			topology := wordCount()
			w.produce(record("lines", 0, "k", "a a a"))
			w.start(topology, c.cfg)
			var got []int64
			for out := w.reader("counts"); !slices.Contains(got, 3); {
				n, err := counts.Value.Decode(w.read(out, 1)[0].Value)
				w.must(err)
				got = append(got, n)
			}
			if !slices.Equal(got[len(got)-min(len(got), len(c.want)):], c.want) {
				t.Fatalf("got %v, want it to end with %v", got, c.want)
			}
		})
	}
}

func TestGlobalTablesLoadFirstAndFollow(t *testing.T) {
	w := newWorld(t, klammtest.WithTopic("left", 3))
	topology := streams.NewTopology()
	names := streams.NewGlobalTable(topology, left, "names")
	streams.LeftJoinGlobal(streams.NewStream(topology, lines), names, func(_, v string) string { return v }, func(_, _ string, name *string) string {
		if name == nil {
			return "nobody"
		}
		return *name
	}).To(copies)
	var rows []*kgo.Record
	for i := range 30_000 {
		rows = append(rows, record("left", int32(i%3), fmt.Sprint(i), fmt.Sprint("name", i)))
	}
	w.produce(append(rows, &kgo.Record{Topic: "left", Value: []byte("no key")}, record("lines", 0, "k", "29999"))...)
	storage, _ := lasting()
	app, out := w.start(topology, streams.Config{Storage: storage}), w.reader("copies")
	if got := w.values(out, 1); got != "name29999" {
		t.Fatalf("got %q", got)
	}
	w.produce(record("left", 1, "1", "renamed"), &kgo.Record{Topic: "left", Partition: 2, Key: []byte("2")})
	w.until("the table follows", func() bool { return app.Metrics().Restored == 30_003 })
	if app.stop(); app.Metrics().Dropped["null_key"] != 1 {
		t.Fatalf("%+v", app.Metrics())
	}
	w.produce(record("lines", 0, "k", "0"), record("lines", 0, "k", "1"), record("lines", 0, "k", "2"))
	app = w.start(topology, streams.Config{Storage: storage})
	if got := w.values(out, 3); got != "name0 renamed nobody" || app.Metrics().Restored != 0 {
		t.Fatalf("after a restart got %q with %+v", got, app.Metrics())
	}
}

func TestFaultyRecordInAGlobalTable(t *testing.T) {
	w := newWorld(t)
	topology := copier()
	streams.NewGlobalTable(topology, counts, "numbers")
	w.produce(record("counts", 1, "k", "garbled"))
	w.start(topology, streams.Config{}).fails("decoding offset 0 of counts[1]")
	if m := w.start(topology, streams.Config{OnDecodeError: streams.Skip}).running().Metrics(); m.Skipped != 1 {
		t.Fatalf("%+v", m)
	}
}

func TestQueriesFindTheOwner(t *testing.T) {
	w := newWorld(t)
	topology := wordCount()
	plan, err := (*task.Program)(topology).Plan()
	w.must(err)
	store, apps := plan.Parts[1].Stores[0], map[string]*instance{}
	for _, name := range []string{"a", "b"} {
		apps[name] = w.start(topology, streams.Config{ExactlyOnce: true, Endpoint: name, Standbys: 1})
	}
	w.until("the tasks are shared", func() bool {
		a, _ := apps["a"].tasks()
		b, _ := apps["b"].tasks()
		return a == 4 && b == 4
	})
	w.produce(record("lines", 0, "k", "word"))
	partition := task.PartitionOf([]byte("word"), 4)
	owner, err := task.FuncsOf(apps["a"]).Owner(store, partition)
	if w.must(err); owner.Local != (owner.Endpoint == "a") || len(owner.Standbys) != 1 || owner.Standbys[0] == owner.Endpoint {
		t.Fatalf("the owner is %+v", owner)
	}
	if _, err := task.FuncsOf(apps[owner.Standbys[0]]).Table(store, partition); !errors.Is(err, task.ErrNotHere) {
		t.Fatalf("the standby answers %v", err)
	}
	table, err := task.FuncsOf(apps[owner.Endpoint]).Table(store, partition)
	w.must(err)
	w.until("the owner has the word", func() bool {
		row, err := table.Get([]byte("word"))
		return err == nil && row != nil
	})
	apps[owner.Endpoint].stop()
	if _, err := task.FuncsOf(apps[owner.Endpoint]).Table(store, partition); !errors.Is(err, task.ErrNotReady) {
		t.Fatalf("a stopped instance answers %v", err)
	}
}
