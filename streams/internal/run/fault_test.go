package run_test

import (
	"context"
	"errors"
	"maps"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/klammtest"
	"github.com/klamm-io/klamm/streams"
	"github.com/klamm-io/klamm/streams/serde"
)

var errUnlucky = errors.New("unlucky")

func copier() *streams.Topology {
	t := streams.NewTopology()
	streams.NewStream(t, lines).To(copies)
	return t
}

// picky spells out numbers, refuses 13 and panics at 0. It is given those, one that is no number, and 1 and 2 around them.
func (w *world) picky() *streams.Topology {
	number := func(n byte) *kgo.Record { return record("counts", 1, "k", "\x00\x00\x00\x00\x00\x00\x00"+string(n)) }
	garbled := record("counts", 1, "key", "garbled")
	garbled.Headers = []kgo.RecordHeader{{Key: "trace", Value: []byte("7")}}
	w.produce(number(1), garbled, number(13), number(0), number(2))
	t := streams.NewTopology()
	streams.TryMapValues(streams.NewStream(t, counts), func(_ context.Context, _ string, n int64) (string, error) {
		if n == 13 {
			return "", errUnlucky
		}
		return []string{"one", "two"}[n-1], nil
	}).To(copies)
	return t
}

func TestFailNamesTheRecord(t *testing.T) {
	w := newWorld(t)
	topology := w.picky()
	w.start(topology, streams.Config{ExactlyOnce: true}).fails("decoding offset 1 of counts[1]")
	app := w.start(topology, streams.Config{ExactlyOnce: true, OnDecodeError: streams.Skip})
	if app.fails("processing offset 2 of counts[1]"); !errors.Is(app.err, errUnlucky) || !errors.Is(app.WaitRunning(w.ctx), errUnlucky) {
		t.Fatalf("the cause is lost from %v", app.err)
	}
	// What came before the faults is written once in all.
	w.start(topology, streams.Config{ExactlyOnce: true, OnDecodeError: streams.Skip, OnProcessError: streams.Skip})
	if got := w.values(w.reader("copies"), 2); got != "one two" {
		t.Fatalf("got %q", got)
	}
}

func TestSkip(t *testing.T) {
	w := newWorld(t)
	app := w.start(w.picky(), streams.Config{OnDecodeError: streams.Skip, OnProcessError: streams.Skip})
	got := w.values(w.reader("copies"), 2)
	if app.stop(); got != "one two" || app.Metrics().Skipped != 3 {
		t.Fatalf("got %q with %+v", got, app.Metrics())
	}
}

func TestDeadLetters(t *testing.T) {
	w := newWorld(t, klammtest.WithTopic("dead", 1))
	app := w.start(w.picky(), streams.Config{ExactlyOnce: true, OnDecodeError: streams.DeadLetter, OnProcessError: streams.DeadLetter, DeadLetterTopic: "dead"})
	var headers []map[string]string
	letters := w.read(w.reader("dead"), 3)
	for i, r := range letters {
		headers = append(headers, map[string]string{})
		for _, h := range r.Headers {
			headers[i][strings.TrimPrefix(h.Key, "__streams.errors.")] = string(h.Value)
		}
	}
	if r := letters[0]; string(r.Key) != "key" || string(r.Value) != "garbled" || !r.Attrs.IsTransactional() || headers[0]["trace"] != "7" || headers[0]["exception"] != "decoding" {
		t.Errorf("the first letter is %+v", r)
	}
	if want := map[string]string{"exception": "processing", "message": "unlucky", "topic": "counts", "partition": "1", "offset": "2"}; !maps.Equal(headers[1], want) {
		t.Errorf("the second has the headers %v, want %v", headers[1], want)
	}
	if !strings.Contains(headers[2]["message"], "index out of range") || !strings.Contains(headers[2]["stacktrace"], "picky") {
		t.Errorf("the third has the headers %v", headers[2])
	}
	got := w.values(w.reader("copies"), 2)
	if app.stop(); got != "one two" || app.Metrics().DeadLetters != 3 {
		t.Fatalf("got %q with %+v", got, app.Metrics())
	}
}

func TestARecordThatTheClusterRefusesEndsRunWhateverThePolicy(t *testing.T) {
	w := newWorld(t)
	topology := streams.NewTopology()
	streams.MapValues(streams.NewStream(topology, lines), func(_, v string) string { return strings.Repeat(v, 2<<20) }).To(copies)
	w.produce(record("lines", 0, "k", "x"))
	app := w.start(topology, streams.Config{ExactlyOnce: true, OnProcessError: streams.Skip, Client: []kgo.Opt{kgo.ProducerBatchMaxBytes(4 << 20)}})
	if app.fails("copies[0]"); !errors.Is(app.err, kerr.MessageTooLarge) {
		t.Fatal(app.err)
	}
}

func TestAStopThatIsHeldUpSkipsNothing(t *testing.T) {
	w := newWorld(t)
	entered, topology := make(chan struct{}), streams.NewTopology()
	streams.NewStream(topology, lines).Peek(func(ctx context.Context, _ streams.Record[string, string]) error {
		close(entered)
		<-ctx.Done()
		return ctx.Err()
	}).To(copies)
	w.produce(record("lines", 0, "k", "slow"))
	app := w.start(topology, streams.Config{OnProcessError: streams.Skip, SessionTimeout: time.Second})
	<-entered
	app.cancel()
	app.fails("offset 0 of lines[0]")
	w.start(copier(), streams.Config{})
	if got := w.values(w.reader("copies"), 1); got != "slow" {
		t.Fatalf("got %q", got)
	}
}

func TestErrorsAtTheStart(t *testing.T) {
	absent := streams.NewTopic("absent", serde.String(), serde.String())
	for name, c := range map[string]struct {
		build func(*streams.Topology)
		cfg   streams.Config
		want  string
	}{
		"input":  {build: func(t *streams.Topology) { streams.NewStream(t, absent).To(copies) }, want: "the input topic absent does not exist"},
		"output": {build: func(t *streams.Topology) { streams.NewStream(t, lines).To(absent) }, want: "the output topic absent does not exist"},
		"global": {build: func(t *streams.Topology) { streams.NewGlobalTable(t, absent, "g") }, want: "the input topic absent does not exist"},
		"dead letters": {
			build: func(t *streams.Topology) { streams.NewStream(t, lines).To(copies) },
			cfg:   streams.Config{OnDecodeError: streams.DeadLetter, DeadLetterTopic: "absent"}, want: "the dead-letter topic absent does not exist",
		},
		"co-partitioning": {build: func(t *streams.Topology) {
			streams.JoinTable(streams.NewStream(t, lines), streams.NewTable(t, counts, "c"), "j", func(_, v string, _ int64) string { return v }).To(copies)
		}, want: "co-partitioned"},
		"internal topic": {build: func(t *streams.Topology) { streams.NewTable(t, lines, "old") }, want: "klamm streams reset"},
		"replicas":       {build: func(t *streams.Topology) { streams.NewTable(t, lines, "new") }, cfg: streams.Config{Replicas: 3}, want: "app-new-changelog"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, klammtest.WithTopic("app-old-changelog", 3))
			topology := streams.NewTopology()
			c.build(topology)
			w.start(topology, c.cfg).fails(c.want)
		})
	}
}

func TestAnotherTopologyIsRefused(t *testing.T) {
	w := newWorld(t)
	w.counter(streams.Config{}).running()
	w.start(copier(), streams.Config{}).fails("another topology")
	w.write(100)
	w.exact()
}

func TestMoreInputPartitions(t *testing.T) {
	grow := func(w *world) {
		grown, err := w.admin.UpdatePartitions(w.ctx, 5, "lines")
		w.must(errors.Join(err, grown.Error()))
	}
	t.Run("without state they get tasks", func(t *testing.T) {
		w := newWorld(t)
		first, second := w.start(copier(), streams.Config{}).running(), w.start(copier(), streams.Config{})
		second.runs(2)
		grow(w)
		w.until("five tasks run", func() bool {
			a, _ := first.tasks()
			b, _ := second.tasks()
			return a+b == 5 && a > 0 && b > 0
		})
		first.stop()
		second.stop()
	})
	t.Run("with state they need a reset", func(t *testing.T) {
		w := newWorld(t)
		app := w.counter(streams.Config{}).running()
		grow(w)
		app.fails("has 4 partitions", "need 5", "klamm streams reset")
	})
}

func TestADeletedInputEndsRun(t *testing.T) {
	w := newWorld(t)
	app := w.start(copier(), streams.Config{}).running()
	_, err := w.admin.DeleteTopic(w.ctx, "lines")
	w.must(err)
	app.fails("the input topic lines does not exist")
}

func TestWaitsForTheClusterAndRunsOnce(t *testing.T) {
	w := newWorld(t)
	w.Stop(1)
	patient, impatient := w.start(copier(), streams.Config{}), w.start(copier(), streams.Config{})
	impatient.stop()
	if err := impatient.Run(w.ctx); err == nil || patient.State() != streams.Starting {
		t.Fatalf("a second Run returned %v, and the other instance is %s", err, patient.State())
	}
	w.Restart(1)
	patient.running().stop()
}
