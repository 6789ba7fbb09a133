package sim_test

import (
	"slices"
	"testing"

	"github.com/klamm-io/klamm/internal/sim"
)

func TestCheckJudgesAtomicity(t *testing.T) {
	type events = []sim.Event
	type records = []sim.PlacedOutput
	in, left, right, keyed := sim.Partition{Topic: "in"}, sim.Partition{Topic: "out"}, sim.Partition{Topic: "out", Index: 1}, sim.Partition{Topic: "keyed"}
	// Transaction n has its outputs at offset n. The third deletes the key.
	out := func(n int, p sim.Partition) sim.PlacedOutput {
		o := sim.Output{Transaction: n, Partition: p}
		if p == keyed {
			o.Key, o.Tombstone = "k", n == 3
		}
		return sim.PlacedOutput{Offset: int64(n), Output: o}
	}
	begin := func(n int, from int64) events {
		return events{sim.Begun{Transaction: n, Input: in, From: from, To: from + 1, Outputs: []sim.Output{out(n, left).Output, out(n, right).Output, out(n, keyed).Output}}}
	}
	propose := func(n int) events { return events{sim.Proposed{Transaction: n}} }
	confirm := func(n int) events { return events{sim.Decided{Transaction: n, Committed: true}} }
	abort := func(n int) events { return events{sim.Decided{Transaction: n}} }
	commit := func(n int, from int64) events { return slices.Concat(begin(n, from), propose(n), confirm(n)) }
	outs := func(p sim.Partition, ns []int) (all records) {
		for _, n := range ns {
			all = append(all, out(n, p))
		}
		return all
	}
	has := func(p sim.Partition, ns ...int) events {
		return events{sim.Settled{Partition: p, Stable: 9, End: 9, Records: outs(p, ns)}}
	}
	read := func(ns ...int) events { return events{sim.Consumed{Partition: left, To: 3, Records: outs(left, ns)}} }
	resume := func(offset int64) events { return events{sim.Resumed{Input: in, Offset: offset}} }
	done := func(end int64) events { return append(resume(end), sim.Supplied{Input: in, End: end}) }
	plain := func(ns ...int) events { return slices.Concat(has(left, ns...), has(right, ns...)) }
	all := func(ns ...int) events { return slices.Concat(plain(ns...), has(keyed, ns...)) }
	open, fence := begin(2, 1), events{sim.Initialized{Input: in, Instance: 1}}
	doubt, one, two := slices.Concat(open, propose(2)), slices.Concat(all(1), done(1)), slices.Concat(all(1, 2), done(2))
	moved := events{sim.Settled{Partition: left, Stable: 9, End: 9, Records: records{{Offset: 5, Output: out(1, left).Output}}}}
	for name, c := range map[string]struct {
		steps []events
		want  sim.Promise
	}{
		"committed":                  {[]events{commit(2, 1), read(1, 2), two}, ""},
		"aborted":                    {[]events{open, abort(2), read(1), resume(1), one}, ""},
		"in doubt, and committed":    {[]events{doubt, fence, resume(2), two}, ""},
		"in doubt, and aborted":      {[]events{doubt, fence, resume(1), one}, ""},
		"confirmed after fencing":    {[]events{doubt, fence, confirm(2), two}, ""},
		"compacted":                  {[]events{commit(3, 1), plain(1, 3), has(keyed, 3), has(keyed), done(2)}, ""},
		"an aborted read":            {[]events{open, abort(2), read(1, 2), one}, sim.OnlyCommittedRead},
		"read, then aborted":         {[]events{doubt, read(1, 2), abort(2), one}, sim.OnlyCommittedRead},
		"read while open":            {[]events{open, read(1, 2), propose(2), confirm(2), two}, sim.OnlyCommittedRead},
		"a zombie is confirmed":      {[]events{open, fence, propose(2), confirm(2), one}, sim.ZombiesFenced},
		"a zombie is read":           {[]events{open, fence, propose(2), read(1, 2), one}, sim.OnlyCommittedRead},
		"a replica lacks an output":  {[]events{one, has(right)}, sim.TransactionsStay},
		"an offset is lost":          {[]events{resume(0), one}, sim.TransactionsStay},
		"the offset is not fetched":  {[]events{all(1), {sim.Supplied{Input: in, End: 1}}}, sim.TransactionsStay},
		"a partition is not read":    {[]events{plain(1), done(1)}, sim.TransactionsStay},
		"torn between partitions":    {[]events{doubt, has(left, 1, 2), has(right, 1), has(keyed, 2), done(2)}, sim.AllOrNothing},
		"outputs without the offset": {[]events{doubt, resume(1), two}, sim.AllOrNothing},
		"the offset without outputs": {[]events{doubt, resume(2), one}, sim.AllOrNothing},
		"processed twice":            {[]events{commit(2, 0), all(1, 2), done(1)}, sim.ExactlyOnce},
		"skipped":                    {[]events{commit(2, 2), all(1, 2), done(3)}, sim.ExactlyOnce},
		"not finished":               {[]events{all(1), resume(1), {sim.Supplied{Input: in, End: 2}}}, sim.ExactlyOnce},
		"written twice":              {[]events{one, has(left, 1, 1)}, sim.ExactlyOnce},
		"a reader misses a commit":   {[]events{commit(2, 1), read(2), two}, sim.ReadsAreWhole},
		"replicas differ":            {[]events{one, moved}, sim.ReplicasAgree},
		"invented":                   {[]events{read(1, 2), one}, sim.NothingInvented},
		"stuck":                      {[]events{one, {sim.Settled{Partition: left, Stable: 1, End: 9}}}, sim.StableOffsetMoves},
		"an older value":             {[]events{commit(2, 1), two, has(keyed, 1)}, sim.LastValueStays},
		"an abort displaced a value": {[]events{open, abort(2), one, has(keyed)}, sim.LastValueStays},
		"a deleted key is back":      {[]events{commit(3, 1), plain(1, 3), has(keyed, 1), done(2)}, sim.DeletedStaysDeleted},
	} {
		wantBroken(t, name, slices.Concat(commit(1, 0), slices.Concat(c.steps...)), c.want)
	}
}
