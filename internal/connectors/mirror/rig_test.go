package mirror

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/connect"
	"github.com/klamm-io/klamm/klammtest"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func bytesOf(d connect.Data) []byte {
	b, _ := d.Value.(connect.Bytes)
	return b
}

// rig is two clusters, and stands in for a worker of the second.
type rig struct {
	t              *testing.T
	ctx            context.Context
	source, target *cluster
	env            connect.SourceEnv
	cfg            connect.Config
	stored         map[string]connect.Fields
}

func newRig(t *testing.T) *rig {
	t.Parallel()
	from, to := klammtest.Start(t, klammtest.WithTopic("t", 2)).Addrs()[0], klammtest.Start(t).Addrs()[0]
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	g := &rig{t: t, ctx: ctx, stored: map[string]connect.Fields{}, cfg: connect.Config{
		sourcePrefix + "bootstrap.servers": from, "replication.factor": "1", "offset-syncs.topic.replication.factor": "1",
		"checkpoints.topic.replication.factor": "1", "heartbeats.topic.replication.factor": "1",
		"sync.group.offsets.enabled": "true", "sync.group.offsets.interval.seconds": "0", "emit.checkpoints.interval.seconds": "0",
		"sync.topic.configs.interval.seconds": "0",
	}}
	g.env = connect.SourceEnv{
		Env:    connect.Env{Logger: slog.New(slog.NewTextHandler(t.Output(), nil)), Worker: connect.Config{"bootstrap.servers": to}},
		Offset: func(_ context.Context, p connect.Fields) (connect.Fields, error) { return g.stored[fmt.Sprint(p)], nil },
	}
	g.source, g.target = g.dial(from), g.dial(to)
	return g
}

func (g *rig) dial(address string) *cluster {
	c, err := dial(g.env.Env, "test", connect.Config{"bootstrap.servers": address})
	must(g.t, err)
	g.t.Cleanup(c.Close)
	return c
}

func (g *rig) client(c *cluster, options ...kgo.Opt) *kgo.Client {
	client, err := c.newClient(append(options, kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.FetchMaxWait(100*time.Millisecond))...)
	must(g.t, err)
	g.t.Cleanup(client.Close)
	return client
}

func (g *rig) tryOpen(c connect.SourceConnector) (connect.Source, error) {
	cfg := withDefaults(c, g.cfg)
	must(g.t, c.Validate(g.ctx, g.env.Env, cfg))
	if c.Split != nil {
		tasks, err := c.Split(g.ctx, g.env.Env, cfg, 1)
		must(g.t, err)
		cfg = withDefaults(c, cfg, tasks[0])
	}
	task, err := c.Open(g.ctx, g.env, cfg)
	if err == nil {
		g.t.Cleanup(func() { _ = task.Close() })
	}
	return task, err
}

func (g *rig) open(c connect.SourceConnector) (task connect.Source) {
	g.t.Helper()
	g.until(func() (err error) {
		task, err = g.tryOpen(c)
		return err
	})
	return task
}

// until repeats a step for as long as it fails with connect.Retry.
func (g *rig) until(step func() error) {
	g.t.Helper()
	for {
		err := step()
		if _, passing := errors.AsType[*connect.RetryError](err); !passing || g.ctx.Err() != nil {
			must(g.t, err)
			return
		}
	}
}

// poll does a worker's part for one poll of a task.
func (g *rig) poll(task connect.Source) error {
	records, err := task.Poll(g.ctx)
	for _, r := range records {
		if r.Topic != "" {
			out := &kgo.Record{Topic: r.Topic, Partition: *r.Partition, Key: bytesOf(r.Key), Value: bytesOf(r.Value), Timestamp: r.Time}
			for _, h := range r.Headers {
				out.Headers = append(out.Headers, kgo.RecordHeader{Key: h.Key, Value: bytesOf(h.Value)})
			}
			must(g.t, g.target.client.ProduceSync(g.ctx, out).FirstErr())
			if tracker, ok := task.(connect.Tracker); ok {
				tracker.Written(r, connect.TopicPartition{Topic: out.Topic, Partition: out.Partition}, out.Offset)
			}
		}
		g.stored[fmt.Sprint(r.Position.Partition)] = r.Position.Offset
	}
	return err
}

// run polls tasks until a reading has the value that is wanted.
func (g *rig) run(reading func() any, want any, tasks ...connect.Source) {
	g.t.Helper()
	g.until(func() error {
		got := reading()
		if fmt.Sprint(got) == fmt.Sprint(want) {
			return nil
		}
		for _, task := range tasks {
			if err := g.poll(task); err != nil {
				return err
			}
		}
		return connect.Retry(fmt.Errorf("got %v, want %v", got, want))
	})
}

// failure polls a task until it fails.
func (g *rig) failure(task connect.Source) error {
	for {
		err := g.poll(task)
		if _, passing := errors.AsType[*connect.RetryError](err); err != nil && !passing || g.ctx.Err() != nil {
			return err
		}
	}
}

func (g *rig) produce(client *kgo.Client, n int) {
	for range n {
		must(g.t, client.ProduceSync(g.ctx, &kgo.Record{Topic: "t", Value: []byte("v")}).FirstErr())
	}
}

// copied is the end of the first partition's copy.
func (g *rig) copied() any {
	logs, _ := g.target.logs(g.ctx, "a.t")
	return logs[connect.TopicPartition{Topic: "a.t"}].end
}

func (g *rig) commit(c *cluster, group, topic string, offset int64) {
	var offsets kadm.Offsets
	offsets.AddOffset(topic, 0, offset, -1)
	must(g.t, c.CommitAllOffsets(g.ctx, group, offsets))
}

// committed reads groups' offsets in the first partition's copy.
func (g *rig) committed(groups ...string) func() any {
	return func() any {
		offsets := make([]int64, len(groups))
		for i, group := range groups {
			fetched, _ := g.target.FetchOffsets(g.ctx, group)
			offsets[i] = -1
			if o, found := fetched.Lookup("a.t", 0); found {
				offsets[i] = o.At
			}
		}
		return offsets
	}
}

func (g *rig) first(topic string, partition int32) *kgo.Record {
	fetches := g.client(g.target, kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{topic: {partition: kgo.NewOffset().AtStart()}})).PollRecords(g.ctx, 1)
	must(g.t, fetches.Err())
	return fetches.Records()[0]
}
