package runner

import (
	"bytes"
	"context"
	"log/slog"
	"maps"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/connect"
	"github.com/klamm-io/klamm/connect/internal/catalog"
	"github.com/klamm-io/klamm/connect/internal/settings"
	"github.com/klamm-io/klamm/klammtest"
)

type props = map[string]string

const patience = 30 * time.Second

var first = TaskID{"c", 0}

// worker is a Runner, and what it has said.
type worker struct {
	*Runner
	t *testing.T

	mu     sync.Mutex
	states map[TaskID]string
	log    bytes.Buffer
}

func distributed(more props) props {
	all := props{
		"group.id": "g", "config.storage.topic": "configs", "status.storage.topic": "statuses",
		"offset.storage.topic": "offsets", "offset.storage.partitions": "3",
	}
	maps.Copy(all, more)
	return all
}

func exactlyOnce() props { return distributed(props{"exactly.once.source.support": "enabled"}) }

func startWorker(t *testing.T, c *klammtest.Cluster, more props, hooks Hooks, plugins ...connect.Plugin) *worker {
	t.Helper()
	all := props{
		"bootstrap.servers": strings.Join(c.Addrs(), ","), "offset.flush.interval.ms": "20", "consumer.heartbeat.interval.ms": "100",
		"key.converter": "StringConverter", "value.converter": "StringConverter",
	}
	if more["group.id"] == "" {
		all["offset.storage.file.filename"] = filepath.Join(t.TempDir(), "offsets")
	}
	maps.Copy(all, more)
	w := &worker{t: t, states: map[TaskID]string{}}
	logger := slog.New(slog.NewTextHandler(w, nil))
	parsed, _, err := settings.Parse(all)
	must(t, err)
	known, err := catalog.New(parsed, plugins, logger)
	must(t, err)
	hooks.Status = func(id TaskID, state State, trace string) {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.states[id] = string(state) + ": " + trace
	}
	w.Runner, err = New(t.Context(), parsed, known, hooks, logger)
	must(t, err)
	t.Cleanup(func() {
		if w.Close(); t.Failed() {
			t.Log(w.logged())
		}
	})
	return w
}

func (w *worker) Write(b []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.log.Write(b)
}

func (w *worker) logged() string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.log.String()
}

func (w *worker) status(id TaskID) string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.states[id]
}

func (w *worker) awaitStatus(id TaskID, state State, parts ...string) {
	w.t.Helper()
	eventually(w.t, string(state)+" with "+strings.Join(parts, ", "), func() bool {
		status := w.status(id)
		for _, part := range parts {
			if !strings.Contains(status, part) {
				return false
			}
		}
		return strings.HasPrefix(status, string(state))
	})
}

// committed sums a connector's offsets.
func (w *worker) committed(raw props) (sum int64) {
	w.t.Helper()
	all, err := w.Offsets(w.t.Context(), raw)
	must(w.t, err)
	for _, o := range all {
		for _, v := range o.Offset {
			sum += int64(v.(connect.Int64))
		}
	}
	return sum
}

func (w *worker) awaitCommitted(raw props, want int64) {
	w.t.Helper()
	eventually(w.t, "the offset "+strconv.FormatInt(want, 10), func() bool { return w.committed(raw) == want })
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("waited in vain for", what)
		}
	}
}

func config(class string, more props) props {
	raw := props{"name": "c", "connector.class": class}
	maps.Copy(raw, more)
	return raw
}

func dial(t *testing.T, c *klammtest.Cluster, options ...kgo.Opt) *kgo.Client {
	t.Helper()
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers(c.Addrs()...), kgo.MetadataMinAge(50*time.Millisecond))...)
	must(t, err)
	t.Cleanup(client.Close)
	return client
}

// produce writes to the topic in.
func produce(t *testing.T, c *klammtest.Cluster, partition int32, values ...string) {
	t.Helper()
	var records []*kgo.Record
	for _, v := range values {
		records = append(records, &kgo.Record{Topic: "in", Partition: partition, Value: []byte(v), Headers: []kgo.RecordHeader{{Key: "h", Value: []byte("mine")}}})
	}
	must(t, dial(t, c, kgo.RecordPartitioner(kgo.ManualPartitioner())).ProduceSync(t.Context(), records...).FirstErr())
}

// consume returns at least n committed records.
func consume(t *testing.T, c *klammtest.Cluster, topic string, n int) (records []*kgo.Record) {
	t.Helper()
	client := dial(t, c, kgo.ConsumeTopics(topic), kgo.FetchIsolationLevel(kgo.ReadCommitted()))
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	for len(records) < n {
		fetches := client.PollFetches(ctx)
		must(t, fetches.Err())
		records = append(records, fetches.Records()...)
	}
	return records
}

func wantValues(t *testing.T, records []*kgo.Record, want string) {
	t.Helper()
	var values []string
	for _, r := range records {
		values = append(values, string(r.Value))
	}
	if got := strings.Join(values, " "); got != want {
		t.Fatalf("got the values %q, want %q", got, want)
	}
}
