package run

import (
	"log/slog"
	"testing"
	"time"

	"github.com/klamm-io/klamm/streams/internal/assign"
	"github.com/klamm-io/klamm/streams/internal/graph"
	"github.com/klamm-io/klamm/streams/internal/state"
)

func TestTablesAreDroppedLongAfterTheirTasksHaveGone(t *testing.T) {
	s := &session{Instance: &Instance{db: state.NewMemory(), cfg: Config{Logger: slog.New(slog.DiscardHandler)}}, joined: true}
	part := &graph.Part{Stores: []*graph.Store{{Name: "s"}}}
	for p := range int32(3) {
		if _, err := s.db.Table(state.ID{Store: "s", Partition: p}); err != nil {
			t.Fatal(err)
		}
	}
	start := time.Now()
	// Partition 0 stays, 1 comes back for a while, and 2 never does.
	for _, step := range []struct {
		after  time.Duration
		held   []int32
		tables int
	}{{0, []int32{0}, 3}, {tableGrace / 2, []int32{0, 1}, 3}, {tableGrace, []int32{0}, 2}, {2*tableGrace - 1, []int32{0}, 2}, {2 * tableGrace, []int32{0}, 1}} {
		s.units = nil
		for _, p := range step.held {
			s.units = append(s.units, &unit{id: assign.TaskID{Partition: p}, part: part})
		}
		if err := s.dropUnused(start.Add(step.after)); err != nil || len(s.db.Checkpoints()) != step.tables {
			t.Fatalf("after %v the tables are %v (%v), want %d", step.after, s.db.Checkpoints(), err, step.tables)
		}
	}
}
