package task

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/streams/internal/graph"
	"github.com/klamm-io/klamm/streams/internal/state"
)

// NoTime is the stream time before the first record.
const NoTime int64 = -1

// Config is what New needs.
type Config struct {
	Program   *Program
	Part      *graph.Part
	Partition int32
	// App is the application's id, with which the names of internal topics start.
	App string
	// Context is what users' functions get.
	Context context.Context
	// Stores has those of the part, restored.
	Stores map[*graph.Store]*state.Store
	// Global returns a global table, with the keys of all its partitions.
	Global func(*graph.Store) state.Reader
	// Partitions returns how many a topic that the part writes has, by its name in the cluster. It is called for every record.
	Partitions func(topic string) int32
	// Send takes over a record, whose topic and partition are set. Its error is fatal.
	Send func(*kgo.Record) error
	// MaxRecordBytes is the largest batch that Send takes, or 0 for no limit.
	MaxRecordBytes int
	// OnFault decides about a record that could not be decoded or processed: nil goes on, and an error is fatal.
	OnFault func(*FaultError) error
	// OnDrop hears of a record that an operator leaves out by its rules.
	OnDrop func(*graph.Node, Reason)
	Now    func() time.Time
	// Cache lets tables hold their updates until Flush, and pass on only the last of each key.
	Cache bool
	// StreamTime is the one that was last committed, or NoTime.
	StreamTime int64
}

// Reason is why a record was dropped.
type Reason string

// The reasons.
const (
	NullKey   Reason = "null_key"
	NullValue Reason = "null_value"
	Late      Reason = "late"
)

// Task is one running partition of a part.
type Task struct {
	cfg    Config
	inputs []*input
	stores []*state.Store
	// current is the record being processed, or nil in a flush or punctuation.
	current    *kgo.Record
	streamTime int64
	memo       map[*graph.Node]any
	flushes    []flush
	closers    []func()
	schedules  []*Schedule
	out        output
	// cachedBytes is what tables hold until Flush.
	cachedBytes int64
	// fatal is the first error that no policy may skip.
	fatal error
}

type flush struct {
	order int
	run   func() error
}

// New builds a task's nodes.
func New(cfg Config) (*Task, error) {
	t := &Task{cfg: cfg, streamTime: cfg.StreamTime, memo: map[*graph.Node]any{}, stores: slices.Collect(maps.Values(cfg.Stores))}
	err := guard(func() error {
		for _, topic := range cfg.Part.Sources {
			t.inputs = append(t.inputs, &input{topic: topic.In(cfg.App), source: cfg.Program.sources[topic](t), position: Position{Offset: -1}})
		}
		return nil
	})
	if err = cmp.Or(t.failure(), err); err != nil {
		return nil, errors.Join(err, t.Close())
	}
	slices.SortStableFunc(t.flushes, func(a, b flush) int { return a.order - b.order })
	return t, nil
}

// Once makes a node's state for a task the first time that it is asked for, so that all its parents share it.
func Once[T any](t *Task, node *graph.Node, build func() T) T {
	value, built := t.memo[node].(T)
	if !built {
		value = build()
		t.memo[node] = value
	}
	return value
}

// Context is for users' functions.
func (t *Task) Context() context.Context { return t.cfg.Context }

// Partition is the one of each source that the task reads.
func (t *Task) Partition() int32 { return t.cfg.Partition }

// Store returns one of the part's.
func (t *Task) Store(s *graph.Store) *state.Store { return t.cfg.Stores[s] }

// Global returns a global table. Its errors must go to Fail.
func (t *Task) Global(s *graph.Store) state.Reader { return t.cfg.Global(s) }

// StreamTime is the greatest event time that the task has begun to process, in milliseconds.
func (t *Task) StreamTime() int64 { return t.streamTime }

// Now is the wall time.
func (t *Task) Now() time.Time { return t.cfg.Now() }

// Current returns the input record being processed, or nil in a flush or punctuation.
func (t *Task) Current() *kgo.Record { return t.current }

// Caching reports whether tables may hold their updates until the next flush.
func (t *Task) Caching() bool { return t.cfg.Cache }

// Hold counts memory that the next flush will free.
func (t *Task) Hold(bytes int) { t.cachedBytes += int64(bytes) }

// DirtyBytes estimates the memory that a commit would free.
func (t *Task) DirtyBytes() int64 {
	size := t.cachedBytes
	for _, s := range t.stores {
		size += s.DirtyBytes()
	}
	return size
}

// Drop counts a record that a node leaves out by its rules.
func (t *Task) Drop(node *graph.Node, why Reason) { t.cfg.OnDrop(node, why) }

// OnFlush has a node's function run before each commit, after those of the nodes upstream. It is for New alone.
func (t *Task) OnFlush(node *graph.Node, run func() error) {
	t.flushes = append(t.flushes, flush{node.ID, run})
}

// OnClose has a function run by Close.
func (t *Task) OnClose(run func()) { t.closers = append(t.closers, run) }

// Flush passes on all that nodes hold back for the cache's sake.
func (t *Task) Flush() error {
	for _, f := range t.flushes {
		if err := cmp.Or(guard(f.run), t.failure()); err != nil {
			return t.Fail(err)
		}
	}
	t.cachedBytes = 0
	return t.failure()
}

// Close ends the task without a flush.
func (t *Task) Close() (err error) {
	for _, run := range slices.Backward(t.closers) {
		err = errors.Join(err, guard(func() error {
			run()
			return nil
		}))
	}
	t.closers = nil
	return err
}
