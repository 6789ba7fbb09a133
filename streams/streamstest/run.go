package streamstest

import (
	"errors"
	"fmt"
	"math"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/streams/internal/graph"
	"github.com/klamm-io/klamm/streams/internal/state"
	"github.com/klamm-io/klamm/streams/internal/task"
)

// topic is one in memory.
type topic struct {
	// name lacks the application's id.
	name     string
	internal bool
	// ends has the next offset of each partition.
	ends []int64
	// A topic that is read has a runner for each partition, or else the source of a global table.
	readers []*runner
	global  *graph.Node
	// output is set for a user's topic that the topology writes, and written has what it wrote.
	output  bool
	written []*kgo.Record
	holding bool
}

// runner is a task and what outlives it.
type runner struct {
	part       *graph.Part
	partition  int32
	task       *task.Task
	stores     map[*graph.Store]*state.Store
	changelogs map[*graph.Store]changelog
	streamTime int64
}

// changelog is a fully compacted one.
type changelog map[string][]byte

func (c changelog) all(yield func(key, value []byte) bool) {
	for key, value := range c {
		if !yield([]byte(key), value) {
			return
		}
	}
}

// lay makes the topics, the runners and the global tables.
func (d *Driver) lay() error {
	plan, err := d.program.Plan()
	if err != nil {
		return err
	}
	layout, err := plan.Lay(d.opts.partitionsOf)
	if err != nil {
		return err
	}
	declare := func(t *graph.Topic) *topic {
		name, partitions := t.In(appID), d.opts.partitionsOf(t.Name)
		if t.Internal {
			partitions = layout.Partitions[t]
		}
		if partitions <= 0 {
			err = fmt.Errorf("the topic %s cannot have %d partitions", t.Name, partitions)
		}
		if d.topics[name] == nil {
			d.topics[name] = &topic{name: t.Name, internal: t.Internal, ends: make([]int64, max(partitions, 0))}
		}
		return d.topics[name]
	}
	for i, part := range plan.Parts {
		first := len(d.runners)
		for partition := range layout.Tasks[i] {
			r := &runner{part: part, partition: partition, changelogs: map[*graph.Store]changelog{}, streamTime: task.NoTime}
			for _, s := range part.Stores {
				r.changelogs[s] = changelog{}
			}
			d.runners = append(d.runners, r)
		}
		for _, t := range part.Sources {
			declare(t).readers = d.runners[first:]
		}
		for _, t := range part.Sinks {
			declare(t).output = !t.Internal
		}
	}
	for _, n := range plan.Globals {
		declare(n.Reads).global = n
		err = errors.Join(err, d.addTable(n.Stores[0], nil))
	}
	for name := range d.opts.ofTopic {
		if d.topics[name] == nil {
			return fmt.Errorf("WithTopicPartitions names %s, which is no input or output of the topology", name)
		}
	}
	return err
}

// addTable restores a store's next partition.
func (d *Driver) addTable(s *graph.Store, from changelog) error {
	table, err := state.NewMemory().Table(state.ID{Store: s.Name})
	if err != nil {
		return err
	}
	d.tables[s] = append(d.tables[s], table)
	return table.Apply(from.all, state.Checkpoint{})
}

func (d *Driver) start() (err error) {
	for _, r := range d.runners {
		r.stores = map[*graph.Store]*state.Store{}
		for s, log := range r.changelogs {
			if err := d.addTable(s, log); err != nil {
				return err
			}
			r.stores[s] = state.NewStore(d.tables[s][r.partition])
		}
		r.task, err = task.New(task.Config{
			Program: d.program, Part: r.part, Partition: r.partition, App: appID, Context: d.ctx, Stores: r.stores,
			Global:     func(s *graph.Store) state.Reader { return d.tables[s][0] },
			Partitions: func(topic string) int32 { return int32(len(d.topics[topic].ends)) },
			Send:       d.send, OnFault: d.onFault, OnDrop: d.onDrop, Now: d.Now, Cache: d.opts.cache, StreamTime: r.streamTime,
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (d *Driver) stop() (err error) {
	for _, r := range d.runners {
		if r.task != nil {
			err, r.task = errors.Join(err, r.task.Close()), nil
		}
		for s := range r.stores {
			delete(d.tables, s)
		}
	}
	return err
}

// send takes a task's record.
func (d *Driver) send(r *kgo.Record) error {
	if t := d.topics[r.Topic]; t.output {
		t.written = append(t.written, r)
	}
	d.write(r)
	return nil
}

func (d *Driver) write(r *kgo.Record) {
	t := d.topics[r.Topic]
	r.Offset = t.ends[r.Partition]
	t.ends[r.Partition]++
	switch {
	case t.holding:
		d.held = append(d.held, r)
	case t.isRead():
		d.pending = append(d.pending, r)
	}
}

func (t *topic) isRead() bool { return t.readers != nil || t.global != nil }

// settle does all that follows from what has been written.
func (d *Driver) settle() error {
	if d.opts.cache {
		return d.drain(false)
	}
	return d.commit()
}

// drain runs the tasks until none has anything to read, or if asked anything to flush.
func (d *Driver) drain(flush bool) error {
	for range maxRounds {
		for _, r := range take(&d.pending) {
			if t := d.topics[r.Topic]; t.global == nil {
				t.readers[r.Partition].task.Add(r.Topic, []*kgo.Record{r})
			} else if err := d.applyGlobal(t.global, r); err != nil {
				return err
			}
		}
		for _, r := range d.runners {
			if _, err := r.task.Run(math.MaxInt); err != nil {
				return err
			}
		}
		for _, r := range d.runners {
			if !flush || len(d.pending) > 0 {
				break
			}
			if err := r.task.Flush(); err != nil {
				return err
			}
		}
		if len(d.pending) == 0 {
			return nil
		}
	}
	return fmt.Errorf("records still go round through %s after %d turns; the topology feeds itself without end", d.pending[0].Topic, maxRounds)
}

func (d *Driver) applyGlobal(source *graph.Node, r *kgo.Record) error {
	if r.Key == nil {
		d.onDrop(source, task.NullKey)
		return nil
	}
	if err := d.program.Global(source)(r); err != nil {
		return d.onFault(&task.FaultError{Record: r, Decoding: true, Err: err})
	}
	return d.tables[source.Stores[0]][0].Apply(changelog{string(r.Key): r.Value}.all, state.Checkpoint{})
}

func (d *Driver) commit() error {
	if err := d.drain(true); err != nil {
		return err
	}
	for _, r := range d.runners {
		r.streamTime = r.task.StreamTime()
		for s, store := range r.stores {
			for key, value := range store.Changes() {
				if r.changelogs[s][string(key)] = value; value == nil {
					delete(r.changelogs[s], string(key))
				}
			}
			if err := store.Commit(state.Checkpoint{}); err != nil {
				return err
			}
		}
	}
	return nil
}
