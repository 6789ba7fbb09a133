package sim_test

import (
	"slices"
	"testing"

	"github.com/klamm-io/klamm/internal/sim"
)

// wantBroken wants a history to break one promise once, or none if that is empty.
func wantBroken(t *testing.T, name string, events []sim.Event, want sim.Promise) {
	t.Helper()
	got := sim.Check(events)
	if want == "" && len(got) > 0 || want != "" && (len(got) != 1 || got[0].Promise != want) {
		t.Errorf("%s: got %v, want %q", name, got, want)
	}
}

func TestCheckJudgesGroups(t *testing.T) {
	type events = []sim.Event
	first := []int32{0}
	gain := func(who string) events { return events{sim.Gained{Group: "g", Consumer: who, Partitions: first}} }
	send := func(who string, offset int64) events {
		return events{sim.Committing{Group: "g", Consumer: who, Offset: offset, Partitions: first}}
	}
	confirm := func(offset int64) events { return events{sim.Committed{Offset: offset, Confirmed: first}} }
	refuse := func(offset int64) events { return events{sim.Committed{Offset: offset, Refused: first}} }
	commit := func(who string, offset int64) events { return append(send(who, offset), confirm(offset)...) }
	ask := events{sim.Fetching{Group: "g", Reader: "r"}}
	answer := func(offset int64) events {
		return events{sim.Fetched{Group: "g", Reader: "r", Offsets: map[int32]int64{0: offset}}}
	}
	fetch := func(offset int64) events { return slices.Concat(ask, answer(offset)) }
	for name, c := range map[string]struct {
		steps []events
		want  sim.Promise
	}{
		"handed over":             {[]events{commit("a", 1), gain("b"), commit("b", 2), fetch(2)}, ""},
		"handed back":             {[]events{commit("a", 1), gain("b"), commit("b", 2), gain("a"), commit("a", 3), fetch(3)}, ""},
		"the old owner refused":   {[]events{gain("b"), commit("b", 1), send("a", 2), refuse(2), fetch(1)}, ""},
		"confirmed late":          {[]events{send("a", 1), gain("b"), commit("b", 2), confirm(1), fetch(2)}, ""},
		"a stale gain":            {[]events{gain("b"), send("b", 1), refuse(1), commit("a", 2), fetch(2)}, ""},
		"another group":           {[]events{{sim.Gained{Group: "h", Consumer: "b", Partitions: first}}, commit("a", 1), fetch(1)}, ""},
		"the old owner commits":   {[]events{gain("b"), commit("b", 1), commit("a", 2), fetch(2)}, sim.OneOwner},
		"handed over early":       {[]events{gain("b"), commit("a", 1), commit("b", 2), fetch(2)}, sim.OneOwner},
		"two owners, one between": {[]events{gain("b"), gain("c"), commit("a", 1), commit("c", 2), fetch(2)}, sim.OneOwner},
		"never an owner":          {[]events{commit("b", 1), fetch(1)}, sim.OneOwner},
		"nothing yet":             {[]events{send("a", 1), fetch(sim.NoOffset)}, ""},
		"a fetch beside a commit": {[]events{commit("a", 1), ask, commit("a", 2), answer(1), fetch(2)}, ""},
		"commits side by side":    {[]events{send("a", 1), commit("a", 2), confirm(1), fetch(1)}, ""},
		"in doubt, and late":      {[]events{send("a", 1), commit("a", 2), fetch(2), fetch(1)}, ""},
		"rolled back":             {[]events{commit("a", 1), commit("a", 2), fetch(1)}, sim.CommitsStay},
		"fetched and rolled back": {[]events{commit("a", 1), send("a", 2), fetch(2), fetch(1)}, sim.CommitsStay},
		"no offset":               {[]events{commit("a", 1), fetch(sim.NoOffset)}, sim.CommitsStay},
		"never fetched":           {[]events{ask, commit("a", 1), answer(1)}, sim.CommitsStay},
		"invented":                {[]events{fetch(7)}, sim.NothingInvented},
		"refused and fetched":     {[]events{send("a", 1), refuse(1), fetch(1)}, sim.RefusalsHold},
		"fetched and refused":     {[]events{send("a", 1), fetch(1), refuse(1)}, sim.RefusalsHold},
		"replayed alike":          {[]events{{sim.Replayed{Live: "x", Again: "x"}}}, ""},
		"replayed otherwise":      {[]events{{sim.Replayed{Live: "x", Again: "y"}}}, sim.ReplayGivesState},
	} {
		wantBroken(t, name, slices.Concat(gain("a"), slices.Concat(c.steps...)), c.want)
	}
}
