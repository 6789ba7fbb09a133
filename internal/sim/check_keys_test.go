package sim_test

import (
	"slices"
	"testing"

	"github.com/klamm-io/klamm/internal/sim"
)

func TestCheckJudgesCompaction(t *testing.T) {
	type events = []sim.Event
	at := func(offset int64, serial int, key string, tombstone bool) sim.PlacedEntry {
		return sim.PlacedEntry{Offset: offset, Entry: sim.Entry{Serial: serial, Key: key, Tombstone: tombstone}}
	}
	old, doomed, fresh, tombstone, next := at(0, 1, "a", false), at(1, 2, "b", false), at(2, 3, "a", false), at(3, 4, "b", true), at(4, 5, "a", false)
	var written events
	for _, r := range []sim.PlacedEntry{old, doomed, fresh, tombstone} {
		written = append(written, sim.Put{Entry: r.Entry}, sim.Stored{Record: r})
	}
	scan := func(end int64, records ...sim.PlacedEntry) sim.Event { return sim.Scanned{End: end, Records: records} }
	final := func(end int64, records ...sim.PlacedEntry) sim.Event {
		return sim.Scanned{End: end, Records: records, Final: true}
	}
	sound, doubt := final(4, fresh), sim.Put{Entry: next.Entry}
	for name, c := range map[string]struct {
		events events
		want   sim.Promise
	}{
		"not cleaned":            {events{final(4, old, doomed, fresh, tombstone)}, ""},
		"cleaned":                {events{final(4, fresh, tombstone), sound}, ""},
		"catching up":            {events{scan(2, doomed), scan(3, doomed, fresh), sound}, ""},
		"a later one in doubt":   {events{doubt, sound, final(5, next)}, ""},
		"in doubt, then undone":  {events{doubt, final(5, next), final(5, fresh)}, sim.LastValueStays},
		"an older value":         {events{sound, final(4, old)}, sim.LastValueStays},
		"no value":               {events{scan(3), sound}, sim.LastValueStays},
		"a deleted key is back":  {events{sound, final(4, doomed, fresh)}, sim.DeletedStaysDeleted},
		"short":                  {events{final(3, fresh)}, sim.NothingLost},
		"never scanned":          {events{scan(4, fresh)}, sim.NothingLost},
		"moved":                  {events{final(6, fresh, at(5, 4, "b", true))}, sim.NothingDuplicated},
		"out of order":           {events{final(4, tombstone, fresh)}, sim.InOrder},
		"a tombstone of nothing": {events{final(4, at(0, 1, "a", true), fresh)}, sim.NothingInvented},
		"replaced":               {events{doubt, final(4, fresh, at(3, 5, "a", false))}, sim.NothingReplaced},
	} {
		wantBroken(t, name, slices.Concat(written, c.events), c.want)
	}
}
