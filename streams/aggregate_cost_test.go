package streams_test

import (
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/streams"
	"github.com/klamm-io/klamm/streams/internal/graph"
	"github.com/klamm-io/klamm/streams/internal/state"
	"github.com/klamm-io/klamm/streams/internal/task"
	"github.com/klamm-io/klamm/streams/serde"
)

func TestCountingACachedKeyAllocatesNothing(t *testing.T) {
	topology := streams.NewTopology()
	grouped := streams.GroupByKey(streams.NewStream(topology, streams.NewTopic("in", serde.Int64(), serde.Int64())))
	grouped.Count("all")
	streams.Window(grouped, streams.Tumbling(time.Minute)).Count("windowed")
	program := (*task.Program)(topology)
	plan, err := program.Plan()
	if err != nil {
		t.Fatal(err)
	}
	stores := map[*graph.Store]*state.Store{}
	for _, s := range plan.Parts[0].Stores {
		table, err := state.NewMemory().Table(state.ID{Store: s.Name})
		if err != nil {
			t.Fatal(err)
		}
		stores[s] = state.NewStore(table)
	}
	counter, err := task.New(task.Config{Program: program, Part: plan.Parts[0], Stores: stores, Cache: true, OnFault: func(f *task.FaultError) error { return f }})
	if err != nil {
		t.Fatal(err)
	}
	const runs = 100
	counter.Add("in", slices.Repeat([]*kgo.Record{{Key: make([]byte, 8), Value: make([]byte, 8), Timestamp: time.UnixMilli(1)}}, runs+1))
	allocations := testing.AllocsPerRun(runs, func() {
		if n, err := counter.Run(1); n != 1 || err != nil {
			t.Fatalf("processed %d records: %v", n, err)
		}
	})
	if allocations != 0 {
		t.Errorf("a record costs %v allocations", allocations)
	}
}
