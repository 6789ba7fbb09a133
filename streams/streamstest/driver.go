// Package streamstest runs a topology inside a test, with no broker and a clock that the test controls.
//
// A Driver runs the same tasks as an application does, one for each partition, on the
// test's goroutine. When a send returns, all that follows from it has happened: through
// internal topics, and through outputs that the topology reads again. Runs are repeatable.
//
// A record that cannot be decoded or processed fails the test, unless WithFaults is given.
// A Driver is a streams.Host, so streams.NewView reads its state.
package streamstest

import (
	"context"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/streams"
	"github.com/klamm-io/klamm/streams/internal/graph"
	"github.com/klamm-io/klamm/streams/internal/state"
	"github.com/klamm-io/klamm/streams/internal/task"
)

const (
	// appID starts the names of internal topics.
	appID = "streamstest"
	// maxRounds stops a topology that feeds itself for ever.
	maxRounds = 100_000
)

// TB is what a Driver needs of a testing.TB. Fatalf must not return.
type TB interface {
	Helper()
	Fatalf(format string, args ...any)
	Cleanup(func())
}

// host keeps the embedded field unexported.
type host = task.Host

// Driver runs one topology. It belongs to one goroutine.
type Driver struct {
	host
	tb      TB
	opts    options
	ctx     context.Context
	program *task.Program
	now     time.Time
	// topics has all that the topology reads or writes, by their names in a cluster.
	topics  map[string]*topic
	runners []*runner
	// tables has each store's committed state, by partition.
	tables map[*graph.Store][]state.Table
	// pending has the records that are written and yet to be read, and held those that wait for a release.
	pending, held []*kgo.Record
	faults        []error
	drops         []Drop
}

// Drop is a record that a step has left out by its rules.
type Drop struct {
	// Step is the step as Topology.String prints it.
	Step string
	// Reason is null_key, null_value or late.
	Reason string
}

// New starts a topology, and stops it when the test ends. It fails the test if the topology
// has faults, or its inputs are not co-partitioned where they must be.
func New(tb TB, t *streams.Topology, opts ...Option) *Driver {
	tb.Helper()
	ctx, cancel := context.WithCancel(context.Background())
	d := &Driver{
		tb: tb, ctx: ctx, program: (*task.Program)(t), now: time.Date(2025, time.January, 1, 0, 0, 0, 0, time.UTC),
		opts:   options{partitions: 1, ofTopic: map[string]int32{}},
		topics: map[string]*topic{}, tables: map[*graph.Store][]state.Table{},
	}
	d.host = task.NewHost(task.HostFuncs{Partitions: d.storePartitions, Table: d.table, Owner: owner})
	for _, opt := range opts {
		opt(&d.opts)
	}
	tb.Cleanup(func() {
		cancel()
		d.must(d.stop())
	})
	d.must(d.lay())
	d.must(d.start())
	d.must(d.settle())
	return d
}

func (d *Driver) must(err error) {
	d.tb.Helper()
	if err != nil {
		d.tb.Fatalf("streamstest: %v", err)
	}
}

// Now returns the driver's clock, which starts at the beginning of 2025 in UTC.
func (d *Driver) Now() time.Time { return d.now }

// Advance moves the clock, and runs each schedule on wall time whenever it falls due
// on the way. Stream time moves only with records.
func (d *Driver) Advance(by time.Duration) {
	d.tb.Helper()
	if by < 0 {
		d.must(fmt.Errorf("the clock cannot go back by %v", -by))
	}
	end := d.now.Add(by)
	for {
		var next *runner
		dueMs := end.UnixMilli() + 1
		for _, r := range d.runners {
			if ms, ok := r.task.NextTick(); ok && ms < dueMs {
				next, dueMs = r, ms
			}
		}
		if next == nil {
			d.now = end
			return
		}
		if due := time.UnixMilli(dueMs).UTC(); due.After(d.now) {
			d.now = due
		}
		d.must(next.task.Tick())
		d.must(d.settle())
	}
}

// Commit passes on what caches hold, and commits the stores, so that views see them.
// Only a driver with WithCache needs it.
func (d *Driver) Commit() {
	d.tb.Helper()
	d.must(d.commit())
}

// Restart commits, closes every task, and builds it anew from its changelogs alone, as
// when it moves to another instance. Held records stay held.
func (d *Driver) Restart() {
	d.tb.Helper()
	d.must(d.commit())
	d.must(d.stop())
	d.must(d.start())
	d.must(d.settle())
}

// Faults returns those since the last call. There are none without WithFaults.
func (d *Driver) Faults() []error { return take(&d.faults) }

// Drops returns those since the last call.
func (d *Driver) Drops() []Drop { return take(&d.drops) }

func take[T any](list *[]T) (all []T) {
	all, *list = *list, nil
	return all
}

func (d *Driver) onFault(f *task.FaultError) error {
	if !d.opts.faults {
		return f
	}
	d.faults = append(d.faults, f)
	return nil
}

func (d *Driver) onDrop(n *graph.Node, why task.Reason) {
	d.drops = append(d.drops, Drop{Step: n.String(), Reason: string(why)})
}

func (d *Driver) storePartitions(s *graph.Store) (int32, error) {
	if len(d.tables[s]) == 0 {
		return 0, fmt.Errorf("no step of the driver's topology uses the store %s", s.Name)
	}
	return int32(len(d.tables[s])), nil
}

func (d *Driver) table(s *graph.Store, partition int32) (state.Reader, error) {
	return d.tables[s][partition], nil
}

func owner(*graph.Store, int32) (task.Owner, error) {
	return task.Owner{Instance: appID, Local: true}, nil
}
