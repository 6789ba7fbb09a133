package sim_test

import (
	"testing"

	"github.com/klamm-io/klamm/internal/sim"
)

func TestCheckJudgesTheTier(t *testing.T) {
	p := sim.Partition{Topic: "t"}
	sound := []sim.Event{sim.Released{Partition: p, Before: 5}, sim.Denied{Partition: p, Offset: 4}, sim.Inventoried{}}
	for promise, event := range map[sim.Promise]sim.Event{
		sim.StartStays:    sim.Denied{Partition: p, Offset: 5},
		sim.ChainsAreKept: sim.Inventoried{Missing: []string{"a"}},
		sim.NoOrphans:     sim.Inventoried{Orphans: []string{"a"}},
	} {
		if got := sim.Check(append(sound, event)); len(got) != 1 || got[0].Promise != promise {
			t.Errorf("%+v broke %v, want %q", event, got, promise)
		}
	}
}
