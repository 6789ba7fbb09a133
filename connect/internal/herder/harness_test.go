package herder

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/klamm-io/klamm/connect"
	"github.com/klamm-io/klamm/connect/internal/catalog"
	"github.com/klamm-io/klamm/connect/internal/settings"
	"github.com/klamm-io/klamm/internal/sleep"
	"github.com/klamm-io/klamm/klammtest"
)

type props = map[string]string

// fleet is workers in one process. It is their Peers, and has the connector that they run.
type fleet struct {
	t       *testing.T
	cluster *klammtest.Cluster
	props   props

	mu      sync.Mutex
	workers map[string]*Herder
	// running has the workers that run each task, and opens how often it has been opened.
	running  map[TaskID][]string
	opens    map[TaskID]int
	overlaps int
	splitErr error
	// limit, if set, is the most tasks that a split makes.
	limit int
	log   strings.Builder
}

func newFleet(t *testing.T, more props) *fleet {
	t.Helper()
	t.Parallel()
	f := &fleet{t: t, workers: map[string]*Herder{}, running: map[TaskID][]string{}, opens: map[TaskID]int{}}
	f.cluster = klammtest.Start(t, klammtest.WithTopic("out", 1), klammtest.WithConfig("group.min.session.timeout.ms", "100"),
		klammtest.WithConfig("offsets.topic.num.partitions", "1"), klammtest.WithConfig("transaction.state.log.num.partitions", "1"))
	f.props = props{
		"bootstrap.servers": strings.Join(f.cluster.Addrs(), ","), "key.converter": "StringConverter", "value.converter": "StringConverter",
		"offset.flush.interval.ms": "50",
	}
	maps.Copy(f.props, more)
	t.Cleanup(func() {
		if t.Failed() {
			f.with(func() { t.Log(f.log.String()) })
		}
	})
	return f
}

func standalone(t *testing.T) props {
	return props{"offset.storage.file.filename": filepath.Join(t.TempDir(), "offsets")}
}

func distributed(more props) props {
	all := props{"group.id": "g", "session.timeout.ms": "10000", "scheduled.rebalance.max.delay.ms": "300000"}
	for _, kind := range []string{"config", "offset", "status"} {
		all[kind+".storage.topic"], all[kind+".storage.replication.factor"] = kind, "1"
	}
	all["offset.storage.partitions"], all["status.storage.partitions"] = "1", "2"
	maps.Copy(all, more)
	return all
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (f *fleet) with(do func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	do()
}

func (f *fleet) Write(b []byte) (n int, err error) {
	f.with(func() { n, err = f.log.Write(b) })
	return n, err
}

// start returns a worker that has joined. Nothing listens at its URL, which only names it.
func (f *fleet) start(name string) *Herder {
	f.t.Helper()
	logger := slog.New(slog.NewTextHandler(f, &slog.HandlerOptions{Level: slog.LevelDebug})).With("worker", name)
	w, _, err := settings.Parse(f.props)
	must(f.t, err)
	c, err := catalog.New(w, []connect.Plugin{f.plugin(name)}, logger)
	must(f.t, err)
	h, err := Start(f.t.Context(), w, c, "http://"+name, f, logger)
	must(f.t, err)
	f.t.Cleanup(h.Close)
	f.with(func() { f.workers[h.url] = h })
	f.until(name+" joins", func() bool { return h.Health(f.t.Context()) == nil })
	return h
}

// kill ends a worker without a word to its group.
func (f *fleet) kill(h *Herder) {
	h.reporter.flushing <- struct{}{}
	h.closing.Do(func() {
		h.cancel()
		<-h.done
		h.release()
	})
	f.with(func() { delete(f.workers, h.url) })
}

func (f *fleet) call(url string, do func(*Herder) error) error {
	var h *Herder
	if f.with(func() { h = f.workers[url] }); h == nil {
		return net.ErrClosed
	}
	return do(h)
}

func (f *fleet) PutTaskConfigs(ctx context.Context, url, connector string, configs []map[string]string) error {
	return f.call(url, func(h *Herder) error { return h.PutTaskConfigs(ctx, connector, configs) })
}

func (f *fleet) Fence(ctx context.Context, url, connector string) error {
	return f.call(url, func(h *Herder) error { return h.Fence(ctx, connector) })
}

func (f *fleet) until(what string, holds func() bool) {
	f.t.Helper()
	for deadline := time.Now().Add(30 * time.Second); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			f.t.Fatalf("timed out waiting until %s", what)
		}
	}
}

// await waits for a connector's state followed by its tasks' states and workers, sorted, such as "RUNNING RUNNING@a RUNNING@b".
func (f *fleet) await(h *Herder, name, want string) (status ConnectorStatus) {
	f.t.Helper()
	var got string
	defer func() {
		if got != want {
			f.t.Logf("the last status was %+v", status)
		}
	}()
	f.until(name+" is "+want, func() bool {
		status, _ = h.Status(f.t.Context(), name)
		words := []string{status.Connector.State}
		for _, task := range status.Tasks {
			words = append(words, task.State+"@"+task.WorkerID)
		}
		slices.Sort(words[1:])
		got = strings.Join(words, " ")
		return got == want
	})
	return status
}

// awaitOpens waits until the tasks of all connectors have been opened so often in all.
func (f *fleet) awaitOpens(want int) {
	f.t.Helper()
	var got int
	f.until(fmt.Sprint(want, " tasks have been opened"), func() bool {
		got = 0
		f.with(func() {
			for _, n := range f.opens {
				got += n
			}
		})
		return got >= want
	})
	f.with(func() {
		if got != want || f.overlaps > 0 {
			f.t.Errorf("tasks were opened %d times, want %d; %d of them ran elsewhere at the time", got, want, f.overlaps)
		}
	})
}

func config(tasks int, more ...string) props {
	all := props{"connector.class": "Counter", "tasks.max": fmt.Sprint(tasks)}
	for pair := range slices.Chunk(more, 2) {
		all[pair[0]] = pair[1]
	}
	return all
}

// create makes the connector c.
func (f *fleet) create(h *Herder, config props) {
	f.t.Helper()
	_, err := h.Create(f.t.Context(), "c", config, "")
	must(f.t, err)
}

func (f *fleet) plugin(worker string) connect.Plugin {
	return connect.SourceConnector{
		Connector: connect.Connector{
			Info: connect.Info{Class: "Counter", Version: "1.2", Settings: []connect.Setting{
				{Name: "broken", Kind: connect.KindInt, Default: "-1"}, {Name: "refresh", Kind: connect.KindLong}, {Name: "note"},
			}},
			Refresh: func(cfg connect.Config) time.Duration { return cfg.Millis("refresh") },
			Split: func(_ context.Context, _ connect.Env, _ connect.Config, tasks int) ([]connect.Config, error) {
				f.mu.Lock()
				defer f.mu.Unlock()
				if f.limit > 0 {
					tasks = min(tasks, f.limit)
				}
				return make([]connect.Config, tasks), f.splitErr
			},
		},
		ExactlyOnce: func(connect.Config) bool { return true },
		Open: func(_ context.Context, env connect.SourceEnv, cfg connect.Config) (connect.Source, error) {
			id := TaskID{env.Connector, env.Task}
			f.mu.Lock()
			defer f.mu.Unlock()
			if f.opens[id]++; int(cfg.Int("broken")) == id.Task && f.opens[id] == 1 {
				return nil, errors.New("broken at first")
			}
			f.overlaps += len(f.running[id])
			f.running[id] = append(f.running[id], worker)
			return &counter{f: f, id: id, worker: worker}, nil
		},
	}
}

// counter writes a record every 100 ms.
type counter struct {
	f      *fleet
	id     TaskID
	worker string
	next   connect.Int64
}

func (c *counter) Poll(ctx context.Context) ([]connect.SourceRecord, error) {
	if c.next > 0 && !sleep.For(ctx, 100*time.Millisecond) {
		return nil, ctx.Err()
	}
	c.next++
	return []connect.SourceRecord{{
		Record:   connect.Record{Topic: "out", Value: connect.Data{Value: connect.String("x")}},
		Position: connect.Position{Partition: connect.Fields{"task": connect.Int64(c.id.Task)}, Offset: connect.Fields{"n": c.next}},
	}}, nil
}

func (c *counter) Close() error {
	c.f.with(func() {
		c.f.running[c.id] = slices.DeleteFunc(c.f.running[c.id], func(w string) bool { return w == c.worker })
	})
	return nil
}
