package runner

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/connect"
	"github.com/klamm-io/klamm/connect/internal/topiclog"
	"github.com/klamm-io/klamm/klammtest"
)

var counted = connect.Fields{"a": connect.Int64(1), "b": connect.String("x")}

// counter gives the numbers from 1 up to limit to the topic "out".
type counter struct {
	limit, at, opened, committed, written atomic.Int64
	perPoll                               int
	change                                func(n int64, r *connect.SourceRecord)
}

func newCounter(limit int64) *counter {
	c := &counter{perPoll: 2}
	c.limit.Store(limit)
	return c
}

func (c *counter) plugin() connect.Plugin {
	return connect.SourceConnector{
		Connector:   connect.Connector{Info: connect.Info{Class: "Counter", Settings: []connect.Setting{{Name: "password", Kind: connect.KindPassword}}}},
		ExactlyOnce: func(connect.Config) bool { return true },
		Open: func(ctx context.Context, env connect.SourceEnv, _ connect.Config) (connect.Source, error) {
			offset, err := env.Offset(ctx, counted)
			n, _ := offset["n"].(connect.Int64)
			c.at.Store(int64(n))
			c.opened.Add(1)
			return c, err
		},
	}
}

func (c *counter) Poll(context.Context) (records []connect.SourceRecord, _ error) {
	for len(records) < c.perPoll && c.at.Load() < c.limit.Load() {
		n := c.at.Add(1)
		r := connect.SourceRecord{
			Record:   connect.Record{Topic: "out", Value: connect.Data{Value: connect.String(strconv.FormatInt(n, 10))}},
			Position: connect.Position{Partition: counted, Offset: connect.Fields{"n": connect.Int64(n)}},
		}
		if c.change != nil {
			c.change(n, &r)
		}
		records = append(records, r)
	}
	if records == nil {
		time.Sleep(5 * time.Millisecond)
	}
	return records, nil
}

func (c *counter) Committed(_ context.Context, positions []connect.Position) error {
	c.committed.Store(int64(positions[0].Offset["n"].(connect.Int64)))
	return nil
}

func (c *counter) Written(_ connect.SourceRecord, _ connect.TopicPartition, offset int64) {
	c.written.Store(offset)
}

func (*counter) Close() error { return nil }

func (c *counter) awaitCommitted(t *testing.T, n int64) {
	t.Helper()
	eventually(t, "the source to hear of its commit", func() bool { return c.committed.Load() == n })
}

func TestSourceGoesOnFromItsOffsets(t *testing.T) {
	for name, tc := range map[string]struct{ worker, connector props }{
		"file":      {props{"offset.storage.file.filename": filepath.Join(t.TempDir(), "offsets")}, nil},
		"topic":     {distributed(nil), nil},
		"exact":     {exactlyOnce(), nil},
		"interval":  {exactlyOnce(), props{"transaction.boundary": "interval", "transaction.boundary.interval.ms": "50"}},
		"own topic": {exactlyOnce(), props{"offsets.storage.topic": "mine"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c, raw := klammtest.Start(t), config("Counter", tc.connector)
			var w *worker
			for _, limit := range []int64{4, 8} {
				source := newCounter(limit)
				source.change = func(n int64, r *connect.SourceRecord) {
					if n%4 == 0 {
						r.Record = connect.Record{}
					}
				}
				if w != nil {
					w.Close()
				}
				w = startWorker(t, c, tc.worker, Hooks{}, source.plugin())
				w.Start(first, raw, false)
				source.awaitCommitted(t, limit)
				w.Stop(first)
				w.awaitStatus(first, Unassigned)
				records := consume(t, c, "out", int(limit/4*3))
				if last := records[len(records)-1].Offset; source.written.Load() != last {
					t.Errorf("the tracker heard of offset %d, want %d", source.written.Load(), last)
				}
			}
			wantValues(t, consume(t, c, "out", 6), "1 2 3 5 6 7")
			must(t, w.AlterOffsets(t.Context(), raw, []Offset{{counted, connect.Fields{"n": connect.Int64(2)}}}))
			w.awaitCommitted(raw, 2)
			must(t, w.ResetOffsets(t.Context(), raw))
			w.awaitCommitted(raw, 0)
		})
	}
}

func TestSourceKeepsTheKeyThatJavaWrote(t *testing.T) {
	t.Parallel()
	c, source := klammtest.Start(t), newCounter(7)
	w := startWorker(t, c, distributed(nil), Hooks{}, source.plugin())
	const key = `["c", {"b":"x", "a":1}]`
	must(t, dial(t, c).ProduceSync(t.Context(), &kgo.Record{Topic: "offsets", Key: []byte(key), Value: []byte(`{"n":5}`)}).FirstErr())
	w.Start(first, config("Counter", nil), false)
	wantValues(t, consume(t, c, "out", 2), "6 7")
	if r := consume(t, c, "offsets", 2)[1]; string(r.Key) != key {
		t.Errorf("the new offset has the key %s", r.Key)
	}
}

func TestFileStoreRefusesWhatIsNotItsOwn(t *testing.T) {
	for content, want := range map[string]string{"\xac\xed\x00\x05sr": "Java worker", "\n{\"key\":": "line 2"} {
		path := filepath.Join(t.TempDir(), "offsets")
		must(t, os.WriteFile(path, []byte(content), 0o600))
		if _, err := openFileStore(path); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestFileStoreHasOneWorker(t *testing.T) {
	path := filepath.Join(t.TempDir(), "offsets")
	s, err := openFileStore(path)
	must(t, err)
	if _, err := openFileStore(path); err == nil || !strings.Contains(err.Error(), "another worker") {
		t.Errorf("a second worker got %v", err)
	}
	if s.close(); s.writeFile(nil) == nil {
		t.Error("the file was written without its lock")
	}
	s, err = openFileStore(path)
	must(t, err)
	s.close()
}

func TestSourceWaitsForAMissingTopicWithoutRepeatingOthers(t *testing.T) {
	t.Parallel()
	c, source := klammtest.Start(t, klammtest.WithConfig("auto.create.topics.enable", "false"), klammtest.WithTopic("out", 1)), newCounter(2)
	source.change = func(n int64, r *connect.SourceRecord) {
		if n == 1 {
			r.Topic = "late"
		}
	}
	w := startWorker(t, c, nil, Hooks{}, source.plugin())
	w.Start(first, config("Counter", nil), false)
	w.awaitStatus(first, Running, "late", "UNKNOWN_TOPIC")
	must(t, topiclog.Create(t.Context(), dial(t, c), topiclog.Spec{Name: "late", Partitions: 1}))
	source.awaitCommitted(t, 2)
	wantValues(t, consume(t, c, "late", 1), "1")
	wantValues(t, consume(t, c, "out", 1), "2")
}

func TestOffsetErrorsShowNoSecret(t *testing.T) {
	t.Parallel()
	w := startWorker(t, klammtest.Start(t, klammtest.WithTopic("hunter2", 1)), distributed(nil), Hooks{}, newCounter(0).plugin())
	// The topic is not compacted, and the refusal names it.
	_, err := w.Offsets(t.Context(), config("Counter", props{"password": "hunter2", "offsets.storage.topic": "hunter2"}))
	if err == nil || strings.Contains(err.Error(), "hunter2") || !strings.Contains(err.Error(), "cleanup.policy") {
		t.Errorf("got %v", err)
	}
}

func TestZombieSourceWritesNothing(t *testing.T) {
	t.Parallel()
	c, raw := klammtest.Start(t), config("Counter", nil)
	zombie, heir := newCounter(2), newCounter(4)
	old := startWorker(t, c, exactlyOnce(), Hooks{}, zombie.plugin())
	old.Start(first, raw, false)
	zombie.awaitCommitted(t, 2)
	startWorker(t, c, exactlyOnce(), Hooks{}, heir.plugin()).Start(first, raw, false)
	heir.awaitCommitted(t, 4)

	zombie.limit.Store(4)
	old.awaitStatus(first, Unassigned, "taken over")
	heir.limit.Store(6)
	wantValues(t, consume(t, c, "out", 6), "1 2 3 4 5 6")
	if zombie.opened.Load() != 1 || heir.opened.Load() != 1 {
		t.Errorf("the zombie opened %d times and its heir %d", zombie.opened.Load(), heir.opened.Load())
	}
}

func TestFenceAbortsAndHooksCanRefuse(t *testing.T) {
	t.Parallel()
	c, source := klammtest.Start(t, klammtest.WithTopic("out", 1)), newCounter(2)
	var stale atomic.Bool
	w := startWorker(t, c, exactlyOnce(), Hooks{AfterInit: func(context.Context, TaskID) error {
		if stale.Load() {
			return errors.New("an old generation")
		}
		return nil
	}}, source.plugin())
	raw := config("Counter", props{"transaction.boundary": "interval", "transaction.boundary.interval.ms": "60000"})
	w.Start(first, raw, false)
	dial(t, c, kgo.ConsumeTopics("out")).PollFetches(t.Context())
	must(t, w.Fence(t.Context(), raw, 1))
	w.SetPaused(first, true)
	w.awaitStatus(first, Unassigned, "taken over")
	if got := w.committed(raw); got != 0 {
		t.Errorf("a fenced task committed %d", got)
	}
	stale.Store(true)
	w.Start(first, raw, false)
	w.awaitStatus(first, Failed, "an old generation")
}

func TestTimedOutTransactionOpensTheSourceAgain(t *testing.T) {
	t.Parallel()
	c := klammtest.Start(t, klammtest.WithTopic("out", 1), klammtest.WithConfig("transaction.abort.timed.out.transaction.cleanup.interval.ms", "100"))
	source, admin := newCounter(4), kadm.NewClient(dial(t, c))
	source.change = func(n int64, _ *connect.SourceRecord) {
		for deadline := time.Now().Add(patience); n == 3 && source.opened.Load() == 1 && time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
			if all, _ := admin.DescribeTransactions(t.Context(), "g-c-0"); all["g-c-0"].State == "CompleteAbort" {
				return
			}
		}
	}
	w := startWorker(t, c, exactlyOnce(), Hooks{}, source.plugin())
	w.Start(first, config("Counter", props{
		"transaction.boundary": "interval", "transaction.boundary.interval.ms": "200", "producer.override.transaction.timeout.ms": "1000",
	}), false)
	source.awaitCommitted(t, 4)
	wantValues(t, consume(t, c, "out", 4), "1 2 3 4")
	if source.opened.Load() < 2 {
		t.Error("the source was not opened again")
	}
}

func TestSourceWaitsForTheClusterInBoundedMemory(t *testing.T) {
	for name, worker := range map[string]props{"at least once": nil, "exactly once": exactlyOnce()} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			const total = 2 * maxPendingRecords
			c, source := klammtest.Start(t, klammtest.WithTopic("out", 1)), newCounter(1)
			source.perPoll = 2000
			w := startWorker(t, c, worker, Hooks{}, source.plugin())
			w.Start(first, config("Counter", nil), false)
			source.awaitCommitted(t, 1)
			c.Kill(1)
			source.limit.Store(total)
			eventually(t, "a poll", func() bool { return source.at.Load() > 1 })
			time.Sleep(300 * time.Millisecond) // Nothing is to happen.
			if read := source.at.Load(); read > maxPendingRecords+2001 || source.committed.Load() != 1 {
				t.Errorf("without a cluster %d records were read and %d committed", read, source.committed.Load())
			}
			c.Restart(1)
			source.awaitCommitted(t, total)
			for i, r := range consume(t, c, "out", total) {
				if string(r.Value) != strconv.Itoa(i+1) {
					t.Fatalf("record %d is %s", i+1, r.Value)
				}
			}
		})
	}
}

func TestSourcePoison(t *testing.T) {
	t.Parallel()
	c, source := klammtest.Start(t), newCounter(40)
	source.change = func(n int64, r *connect.SourceRecord) {
		if n > 3 && n < 40 {
			r.Value.Value = connect.String(strings.Repeat("x", 2000))
		}
	}
	w := startWorker(t, c, nil, Hooks{}, source.plugin())
	raw := config("Counter", props{"producer.override.max.request.size": "1000"})
	w.Start(first, raw, false)
	w.awaitStatus(first, Failed, `{"n":4}`, "too large")
	w.awaitCommitted(raw, 3)

	raw["errors.tolerance"] = "all"
	w.Start(first, raw, false)
	w.awaitCommitted(raw, 40)
	w.Stop(first)
	wantValues(t, consume(t, c, "out", 4), "1 2 3 40")
	if log := w.logged(); !strings.Contains(log, "total=36") || strings.Count(log, "skipping a record") >= 36 {
		t.Error("skipped records should be counted in the log, but not fill it")
	}
}

func TestPanicFailsItsTaskAndShowsNoSecret(t *testing.T) {
	t.Parallel()
	source := newCounter(1)
	source.change = func(int64, *connect.SourceRecord) { panic("cannot log in with hunter2222") }
	w := startWorker(t, klammtest.Start(t), nil, Hooks{}, source.plugin())
	w.Start(first, config("Counter", props{"password": "hunter2222"}), false)
	w.awaitStatus(first, Failed, "panic: cannot log in")
	if strings.Contains(w.status(first)+w.logged(), "hunter2222") {
		t.Error("the password shows")
	}
}

func TestSourceCreatesItsTopicAndChoosesPartitions(t *testing.T) {
	t.Parallel()
	c, source := klammtest.Start(t, klammtest.WithConfig("auto.create.topics.enable", "false")), newCounter(2)
	source.change = func(n int64, r *connect.SourceRecord) {
		if r.Key.Value = connect.String("foobar"); n == 2 {
			r.Partition = new(int32(4))
		}
	}
	w := startWorker(t, c, nil, Hooks{}, source.plugin())
	w.Start(first, config("Counter", props{"topic.creation.default.partitions": "7", "topic.creation.default.replication.factor": "1"}), true)
	if w.awaitStatus(first, Paused); source.opened.Load() != 0 {
		t.Error("a paused task was opened")
	}
	w.SetPaused(first, false)
	// Java's murmur2 of the key is -790332482.
	want := map[string]int32{"1": (-790332482 & 0x7fffffff) % 7, "2": 4}
	for _, r := range consume(t, c, "out", 2) {
		if r.Partition != want[string(r.Value)] {
			t.Errorf("record %s is in partition %d", r.Value, r.Partition)
		}
	}
}

func TestVerbatimSourcePassesByTheWorkersConverters(t *testing.T) {
	t.Parallel()
	c, source := klammtest.Start(t), newCounter(1)
	source.change = func(_ int64, r *connect.SourceRecord) { r.Value.Value = connect.Bytes("\xff") }
	plugin := source.plugin().(connect.SourceConnector)
	plugin.Verbatim = true
	startWorker(t, c, props{"value.converter": "JsonConverter"}, Hooks{}, plugin).Start(first, config("Counter", nil), false)
	wantValues(t, consume(t, c, "out", 1), "\xff")
}
