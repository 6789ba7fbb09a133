// Package topiclog keeps a worker's state in a compacted topic.
//
// # Contract
//
// Open makes the topic if it is missing, checks it, and from then on hands each committed record to
// Config.Apply: from one goroutine, and in order within a partition. Once ReadToEnd returns nil, Apply has
// seen all that was written before that call. It waits for transactions that were open then to end.
// All methods are safe for concurrent use, and keep trying while the cluster is away, until their context ends.
package topiclog

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// stall is how long ReadToEnd waits for records before it looks whether there are any to wait for.
const stall = 500 * time.Millisecond

// Config is what Open needs.
type Config struct {
	// Topic gets cleanup.policy=compact.
	Topic Spec
	// Ordered requires the topic to have one partition.
	Ordered bool
	// Options reach the cluster.
	Options []kgo.Opt
	// Apply must not call ReadToEnd or Close. A tombstone has a nil Value.
	Apply  func(*kgo.Record)
	Logger *slog.Logger
}

// Log is an open topic.
type Log struct {
	cfg    Config
	client *kgo.Client
	// closed ends when Close is called, and done once Apply has been called for the last time.
	closed context.Context
	cancel context.CancelFunc
	done   chan struct{}

	mu sync.Mutex
	// next is the offset after all that has been applied.
	next map[int32]int64
	// moved is closed and replaced when next changes.
	moved   chan struct{}
	failure error
}

// Open returns a log that is being followed, but has not been read to its end. ctx bounds only the opening.
func Open(ctx context.Context, cfg Config) (*Log, error) {
	if cfg.Logger == nil {
		cfg.Logger = slog.New(slog.DiscardHandler)
	}
	configs := map[string]string{}
	maps.Copy(configs, cfg.Topic.Configs)
	configs[cleanupPolicy], cfg.Topic.Configs = "compact", configs
	client, err := kgo.NewClient(slices.Concat(cfg.Options, []kgo.Opt{
		kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.KeepControlRecords(), kgo.ConsumeResetOffset(kgo.NewOffset().AtStart()),
		kgo.FetchMinBytes(1), kgo.FetchMaxWait(time.Second), kgo.MetadataMinAge(250 * time.Millisecond),
		kgo.ProducerLinger(0), kgo.RequiredAcks(kgo.AllISRAcks()),
	})...)
	if err != nil {
		return nil, err
	}
	l := &Log{cfg: cfg, client: client, done: make(chan struct{}), next: map[int32]int64{}, moved: make(chan struct{})}
	err = Insist(ctx, func() error {
		err := Create(ctx, client, cfg.Topic)
		if err == nil {
			return l.check(ctx)
		}
		if Passing(err) {
			cfg.Logger.Warn("waiting for the cluster", "error", err)
		}
		return err
	})
	if err != nil {
		client.Close()
		return nil, err
	}
	client.AddConsumeTopics(cfg.Topic.Name)
	l.closed, l.cancel = context.WithCancel(context.WithoutCancel(ctx))
	go l.follow()
	return l, nil
}

// Close returns once Apply is no longer called.
func (l *Log) Close() {
	l.cancel()
	<-l.done
	l.client.Close()
}

func (l *Log) follow() {
	defer close(l.done)
	for {
		fetches := l.client.PollFetches(l.closed)
		if l.closed.Err() != nil {
			return
		}
		reached := map[int32]int64{}
		for r := range fetches.RecordsAll() {
			if !r.Attrs.IsControl() {
				l.cfg.Apply(r)
			}
			reached[r.Partition] = r.Offset + 1
		}
		err := fetches.Err()
		l.advance(reached, err)
		if err != nil {
			l.cfg.Logger.Warn("reading a topic failed; trying again", "topic", l.cfg.Topic.Name, "error", err)
			select {
			case <-l.closed.Done():
			case <-time.After(stall):
			}
		}
	}
}

func (l *Log) advance(reached map[int32]int64, failure error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for partition, next := range reached {
		l.next[partition] = max(l.next[partition], next)
	}
	l.failure = failure
	close(l.moved)
	l.moved = make(chan struct{})
}

// ReadToEnd waits until all below the high watermarks of now has been applied.
func (l *Log) ReadToEnd(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(l.closed, cancel)()
	name := l.cfg.Topic.Name
	var ends kadm.ListedOffsets
	if err := Insist(ctx, func() (err error) {
		if ends, err = kadm.NewClient(l.client).ListEndOffsets(ctx, name); err == nil && len(ends[name]) == 0 {
			return kerr.UnknownTopicOrPartition
		} else if err != nil {
			return err
		}
		return ends.Error()
	}); err != nil {
		return fmt.Errorf("finding the end of the topic %s: %w", name, err)
	}
	for partition, end := range ends[name] {
		if err := l.await(ctx, partition, end.Offset); err != nil {
			return fmt.Errorf("reading partition %d of the topic %s up to offset %d: %w", partition, name, end.Offset, err)
		}
	}
	return nil
}

func (l *Log) await(ctx context.Context, partition int32, end int64) error {
	stalled := time.NewTicker(stall)
	defer stalled.Stop()
	for {
		l.mu.Lock()
		next, moved, failure := l.next[partition], l.moved, l.failure
		l.mu.Unlock()
		if next >= end {
			return nil
		}
		select {
		case <-ctx.Done():
			if failure != nil {
				return fmt.Errorf("%w: %w", ctx.Err(), failure)
			}
			return ctx.Err()
		case <-moved:
		case <-stalled.C:
			if err := l.skipGap(ctx, partition, next); err != nil && !Passing(err) {
				return err
			}
		}
	}
}

// skipGap moves past offsets that hold no record, which the consumer passes without a word. Compaction can leave those at a partition's end.
func (l *Log) skipGap(ctx context.Context, partition int32, from int64) error {
	name := l.cfg.Topic.Name
	t, err := describe(ctx, l.client, name)
	i := slices.IndexFunc(t.Partitions, func(p kmsg.MetadataResponseTopicPartition) bool { return p.Partition == partition && p.Leader >= 0 })
	if err != nil || i < 0 {
		return err
	}
	starts, err := kadm.NewClient(l.client).ListStartOffsets(ctx, name)
	if start, ok := starts.Lookup(name, partition); err == nil && ok && start.Err == nil {
		from = max(from, start.Offset)
	}
	want := kmsg.NewFetchRequestTopicPartition()
	want.Partition, want.FetchOffset, want.PartitionMaxBytes = partition, from, 1<<20
	req := kmsg.NewPtrFetchRequest()
	req.IsolationLevel = 1
	req.Topics = []kmsg.FetchRequestTopic{{Topic: name, TopicID: t.TopicID, Partitions: []kmsg.FetchRequestTopicPartition{want}}}
	resp, err := req.RequestWith(ctx, l.client.Broker(int(t.Partitions[i].Leader)))
	if err != nil || len(resp.Topics) != 1 || len(resp.Topics[0].Partitions) != 1 {
		return nil // The consumer meets the same trouble, and deals with it.
	}
	opts := kgo.ProcessFetchPartitionOpts{Offset: from, IsolationLevel: kgo.ReadCommitted(), Topic: name, Partition: partition}
	got, next := kgo.ProcessFetchPartition(opts, &resp.Topics[0].Partitions[0], kgo.DefaultDecompressor(), nil)
	if got.Err == nil && len(got.Records) == 0 {
		l.advance(map[int32]int64{partition: next}, nil)
	}
	return got.Err
}

// Write returns nil once the cluster has all the records, whose Topic it sets. After an error they may yet be written.
func (l *Log) Write(ctx context.Context, records ...*kgo.Record) error {
	results := make(chan error, len(records))
	for _, r := range records {
		r.Topic = l.cfg.Topic.Name
		l.client.Produce(ctx, r, func(_ *kgo.Record, err error) { results <- err })
	}
	for range records {
		var err error
		select {
		case err = <-results:
		case <-ctx.Done():
			// The client keeps a record whose fate it does not know, whatever its context says.
			err = ctx.Err()
		}
		if err != nil {
			return fmt.Errorf("writing to the topic %s: %w", l.cfg.Topic.Name, err)
		}
	}
	return nil
}
