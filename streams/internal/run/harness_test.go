package run_test

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"log/slog"
	"maps"
	"math/rand/v2"
	"net"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/klammtest"
	"github.com/klamm-io/klamm/streams"
	"github.com/klamm-io/klamm/streams/internal/state"
	"github.com/klamm-io/klamm/streams/serde"
)

const patience = 40 * time.Second

var (
	lines  = streams.NewTopic("lines", serde.String(), serde.String())
	counts = streams.NewTopic("counts", serde.String(), serde.Int64())
	copies = streams.NewTopic("copies", serde.String(), serde.String())
)

func wordCount() *streams.Topology {
	t := streams.NewTopology()
	words := streams.FlatMapValues(streams.NewStream(t, lines), func(_, line string) iter.Seq[string] { return strings.FieldsSeq(line) })
	streams.GroupBy(words, func(_, word string) string { return word }).Count("words").To(counts)
	return t
}

// world is a cluster with the topics above, and a client of it.
type world struct {
	*klammtest.Cluster
	t      *testing.T
	ctx    context.Context
	client *kgo.Client
	admin  *kadm.Client
	random *rand.Rand
	// want has the counts of the words written, and got the last that were read.
	want, got map[string]int64
	counted   *kgo.Client
}

func newWorld(t *testing.T, options ...klammtest.Option) *world {
	t.Helper()
	t.Parallel()
	options = append(options, klammtest.WithConfig("group.min.session.timeout.ms", "500"),
		klammtest.WithConfig("offsets.topic.num.partitions", "2"), klammtest.WithConfig("transaction.state.log.num.partitions", "2"),
		klammtest.WithTopic("lines", 4), klammtest.WithTopic("counts", 2), klammtest.WithTopic("copies", 1))
	w := &world{Cluster: klammtest.Start(t, options...), t: t, random: rand.New(rand.NewPCG(1, 2)), want: map[string]int64{}, got: map[string]int64{}}
	ctx, cancel := context.WithTimeout(t.Context(), 2*patience)
	t.Cleanup(cancel)
	w.ctx, w.client = ctx, w.connect(kgo.RecordPartitioner(kgo.ManualPartitioner()))
	w.admin = kadm.NewClient(w.client)
	return w
}

func (w *world) must(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

func (w *world) connect(opts ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(append(opts, kgo.SeedBrokers(w.Addrs()...), kgo.MetadataMinAge(100*time.Millisecond))...)
	w.must(err)
	w.t.Cleanup(client.Close)
	return client
}

func (w *world) reader(topic string) *kgo.Client {
	return w.connect(kgo.ConsumeTopics(topic), kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.FetchMaxWait(250*time.Millisecond))
}

func (w *world) produce(records ...*kgo.Record) {
	w.t.Helper()
	w.must(w.client.ProduceSync(w.ctx, records...).FirstErr())
}

func record(topic string, partition int32, key, value string) *kgo.Record {
	return &kgo.Record{Topic: topic, Partition: partition, Key: []byte(key), Value: []byte(value)}
}

func (w *world) read(from *kgo.Client, n int) (records []*kgo.Record) {
	w.t.Helper()
	for len(records) < n {
		records = append(records, from.PollRecords(w.ctx, n-len(records)).Records()...)
		if w.ctx.Err() != nil {
			w.t.Fatalf("read %d records of %d", len(records), n)
		}
	}
	return records
}

func (w *world) values(from *kgo.Client, n int) string {
	w.t.Helper()
	var values []string
	for _, r := range w.read(from, n) {
		values = append(values, string(r.Value))
	}
	return strings.Join(values, " ")
}

// write adds lines of five words.
func (w *world) write(n int) {
	w.t.Helper()
	var records []*kgo.Record
	for i := range n {
		var line string
		for range 5 {
			word := fmt.Sprint("w", w.random.IntN(300))
			w.want[word]++
			line += word + " "
		}
		records = append(records, record("lines", int32(i%4), "", line))
	}
	w.produce(records...)
}

// exact waits for the counts of all that was written, and fails at one that is too high or does not rise.
func (w *world) exact() {
	w.t.Helper()
	if w.counted == nil {
		w.counted = w.reader("counts")
	}
	for !maps.Equal(w.got, w.want) {
		for r := range w.counted.PollFetches(w.ctx).RecordsAll() {
			word := string(r.Key)
			n, err := counts.Value.Decode(r.Value)
			if w.must(err); n <= w.got[word] || n > w.want[word] {
				w.t.Fatalf("%s went from %d to %d, and occurs %d times", word, w.got[word], n, w.want[word])
			}
			w.got[word] = n
		}
		if w.ctx.Err() != nil {
			w.t.Fatalf("the counts stay at %v, want %v", w.got, w.want)
		}
	}
}

// until polls, since metrics announce no change.
func (w *world) until(what string, holds func() bool) {
	w.t.Helper()
	tick, deadline := time.NewTicker(5*time.Millisecond), time.After(patience)
	defer tick.Stop()
	for !holds() {
		select {
		case <-tick.C:
		case <-deadline:
			w.t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// instance is a running App whose connections can be cut.
type instance struct {
	*streams.App
	w      *world
	cancel context.CancelFunc
	done   chan struct{}
	err    error

	mu    sync.Mutex
	conns []net.Conn
	down  bool
}

// lasting is state that outlives its instance, as a directory would.
func lasting() (streams.Storage, state.DB) {
	db := state.NewMemory()
	return state.NewStorage(func(string) (state.DB, error) { return db, nil }), db
}

func (w *world) start(topology *streams.Topology, cfg streams.Config) *instance {
	w.t.Helper()
	in := &instance{w: w, done: make(chan struct{})}
	cfg.ID, cfg.Brokers, cfg.Client = "app", w.Addrs(), append(cfg.Client, kgo.Dialer(in.dial))
	if cfg.SessionTimeout == 0 {
		cfg.SessionTimeout = 3 * time.Second
	}
	if cfg.TransactionTimeout == 0 {
		cfg.TransactionTimeout = cfg.SessionTimeout
	}
	cfg.Logger = slog.New(slog.NewTextHandler(w.t.Output(), nil)).With("endpoint", cfg.Endpoint)
	app, err := streams.New(topology, cfg)
	w.must(err)
	ctx, cancel := context.WithCancel(w.ctx)
	in.App, in.cancel = app, cancel
	go func() {
		defer close(in.done)
		in.err = app.Run(ctx)
	}()
	w.t.Cleanup(func() {
		cancel()
		<-in.done
	})
	return in
}

func (w *world) counter(cfg streams.Config) *instance {
	w.t.Helper()
	topology := wordCount()
	cfg.ExactlyOnce = true
	return w.start(topology, cfg)
}

func (in *instance) dial(ctx context.Context, network, address string) (net.Conn, error) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.down {
		return nil, &net.OpError{Op: "dial", Err: errors.New("the network is down")}
	}
	conn, err := new(net.Dialer).DialContext(ctx, network, address)
	if err == nil {
		in.conns = append(in.conns, conn)
	}
	return conn, err
}

func (in *instance) setDown(down bool) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.down = down; down {
		for _, conn := range in.conns {
			_ = conn.Close()
		}
	}
}

// crash ends the instance without the cluster hearing of it.
func (in *instance) crash() {
	in.setDown(true)
	in.cancel()
	<-in.done
}

func (in *instance) stop() {
	in.w.t.Helper()
	in.cancel()
	<-in.done
	in.w.must(in.err)
}

func (in *instance) running() *instance {
	in.w.t.Helper()
	in.w.must(in.WaitRunning(in.w.ctx))
	return in
}

// fails waits for Run to end with an error that has these words.
func (in *instance) fails(words ...string) {
	in.w.t.Helper()
	<-in.done
	for _, word := range words {
		if in.err == nil || !strings.Contains(in.err.Error(), word) {
			in.w.t.Fatalf("Run returned %v, want an error with %q", in.err, word)
		}
	}
}

func (in *instance) tasks() (running, standby int) {
	for _, task := range in.Metrics().Tasks {
		if task.Running {
			running++
		} else if task.Standby {
			standby++
		}
	}
	return running, standby
}

func (in *instance) runs(n int) {
	in.w.t.Helper()
	in.w.until(fmt.Sprintf("an instance runs %d tasks", n), func() bool {
		running, _ := in.tasks()
		return running == n
	})
}
