package run

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/streams/internal/cluster"
	"github.com/klamm-io/klamm/streams/internal/graph"
	"github.com/klamm-io/klamm/streams/internal/state"
	"github.com/klamm-io/klamm/streams/internal/task"
)

// A global table is one table for all partitions of its topic, so that a lookup is one read. The
// first byte of a key says what it is. After placeTag comes a partition, whose checkpoint the value is
// (topic id, offset, time; big-endian), and after rowTag comes a key of the topic.
const (
	placeTag byte = iota
	rowTag
)

// global is a global table.
type global struct {
	s         *session
	node      *graph.Node
	table     state.Table
	followers []*follower
	tally     tally
}

func placeKey(partition int32) []byte {
	return binary.BigEndian.AppendUint32([]byte{placeTag}, uint32(partition))
}

func rowKey(key []byte) []byte { return append(append(make([]byte, 0, 1+len(key)), rowTag), key...) }

func (s *session) openGlobals(ctx context.Context) error {
	for _, node := range s.plan.Globals {
		partitions := cluster.Set{}
		for i := range s.topics.Count(node.Reads.Name) {
			partitions[cluster.Partition{Topic: node.Reads.Name, Index: i}] = true
		}
		b, err := s.listBounds(ctx, s.topics, partitions)
		if err != nil {
			return err
		}
		g := &global{s: s, node: node}
		if err := g.open(partitions, b); err != nil {
			return fatal(fmt.Errorf("opening the global table %s: %w", node.Stores[0].Name, err))
		}
		s.globals = append(s.globals, g)
	}
	return nil
}

func (g *global) open(partitions cluster.Set, b bounds) (err error) {
	store := g.node.Stores[0]
	id, places := state.ID{Store: store.Name}, map[cluster.Partition]state.Checkpoint{}
	if g.table, err = g.s.db.Table(id); err != nil {
		return err
	}
	var why string
	if at := g.table.Checkpoint(); at != (state.Checkpoint{}) && at.TopicID != g.s.topics[g.node.Reads.Name].ID {
		why = "it was filled from another topic"
	}
	for p := range partitions {
		stored, err := g.table.Get(placeKey(p.Index))
		if err != nil {
			return err
		}
		var at state.Checkpoint
		if _, err := binary.Decode(stored, binary.BigEndian, &at); err != nil && stored != nil {
			why = "its checkpoint cannot be read"
		}
		if places[p] = at; why == "" {
			why = g.s.distrust(at, p, b, false)
		}
	}
	if why != "" {
		clear(places)
		if g.table, err = g.s.renew(id, why); err != nil {
			return err
		}
	}
	for p := range partitions {
		f := g.s.follow(store, p, places[p], b)
		f.apply = func(records []*kgo.Record, at state.Checkpoint) error { return g.apply(p.Index, records, at) }
		g.followers = append(g.followers, f)
	}
	return nil
}

func (g *global) apply(partition int32, records []*kgo.Record, at state.Checkpoint) error {
	sound := records[:0]
	for _, r := range records {
		if r.Key == nil {
			g.tally.drop(task.NullKey)
		} else if err := g.s.program.CheckGlobal(g.node, r); err == nil {
			sound = append(sound, r)
		} else if err := g.s.skip(&task.FaultError{Record: r, Decoding: true, Err: err}, g.s.cfg.OnDecodeError, &g.tally); err != nil {
			return err
		}
	}
	place, err := binary.Append(nil, binary.BigEndian, at)
	if err != nil {
		return err
	}
	return g.table.Apply(func(yield func(key, value []byte) bool) {
		for _, r := range sound {
			if !yield(rowKey(r.Key), bytes.Clone(r.Value)) {
				return
			}
		}
		yield(placeKey(partition), place)
	}, at)
}

// followGlobals runs apart from the tasks, so that a table does not change under a record.
func (s *session) followGlobals() (busy bool, err error) {
	due := slices.DeleteFunc(slices.Clone(s.globals), func(g *global) bool { return !slices.ContainsFunc(g.followers, (*follower).Ready) })
	if len(due) == 0 {
		return false, nil
	}
	return true, inParallel(s.cfg.Workers, due, func(g *global) error { return advance(g.followers, &g.tally) })
}

func (s *session) globalsLoaded() bool {
	return !slices.ContainsFunc(s.globals, func(g *global) bool {
		return slices.ContainsFunc(g.followers, func(f *follower) bool { return f.remaining() > 0 })
	})
}

func (s *session) globalReader(store *graph.Store) state.Reader {
	i := slices.IndexFunc(s.globals, func(g *global) bool { return g.node.Stores[0] == store })
	return globalRows{s.globals[i].table}
}

// globalRows shows a global table's rows under their topic's keys.
type globalRows struct{ table state.Table }

func (g globalRows) Get(key []byte) ([]byte, error) { return g.table.Get(rowKey(key)) }

func (g globalRows) Scan(r state.Range, yield func(key, value []byte) bool) error {
	if r.From = rowKey(r.From); r.To != nil {
		r.To = rowKey(r.To)
	}
	return g.table.Scan(r, func(key, value []byte) bool { return yield(key[1:], value) })
}
