package sim_test

import (
	"slices"
	"testing"
	"time"

	"github.com/klamm-io/klamm/internal/sim"
)

func TestCheckJudgesQueues(t *testing.T) {
	type events = []sim.Event
	// A request takes one unit of time.
	span := func(at time.Duration) sim.Span { return sim.Span{Asked: at, Answered: at + 1} }
	take := func(at time.Duration, who string, epoch int32, offset int64, deliveries int) sim.Event {
		return sim.Taken{Consumer: who, Span: span(at), Epoch: epoch, Records: []sim.Handed{{Offset: offset, Deliveries: deliveries}}}
	}
	ack := func(at time.Duration, who string, offset int64, verdict sim.Verdict, outcome sim.Outcome) sim.Event {
		return sim.Judged{Consumer: who, Span: span(at), Epoch: 1, Verdicts: map[int64]sim.Verdict{offset: verdict}, Outcome: outcome}
	}
	plain := sim.Ruled{Limit: 2, Lock: 100}
	slow, lettered, ordered, committed := plain, plain, plain, plain
	slow.Backoff, slow.MaxBackoff, lettered.DeadLetters, ordered.OrderByKey, committed.ReadCommitted = 50, 80, true, true, true

	first, letter := take(0, "a", 1, 0, 1), sim.Lettered{}
	a := func(verdict sim.Verdict, outcome sim.Outcome) sim.Event { return ack(10, "a", 0, verdict, outcome) }
	accepted := a(sim.Accept, sim.Confirmed)
	// again has b take the first record and accept it, and next the second record.
	again := func(at time.Duration, epoch int32, deliveries int, before ...sim.Event) events {
		return slices.Concat(events{first}, before, events{take(at, "b", epoch, 0, deliveries), ack(at+2, "b", 0, sim.Accept, sim.Confirmed)})
	}
	next := func(at time.Duration) events {
		return events{take(at, "c", 1, 1, 1), ack(at+2, "c", 1, sim.Accept, sim.Confirmed)}
	}
	last := next(1000)
	for name, c := range map[string]struct {
		rules       sim.Ruled
		first, next events
		want        sim.Promise
	}{
		"accepted":                    {ordered, events{first, accepted}, last, ""},
		"in doubt, then again":        {plain, again(20, 2, 1, a(sim.Accept, sim.InDoubt)), last, ""},
		"again after a confirmation":  {plain, events{first, accepted, take(20, "b", 2, 0, 1)}, last, sim.SettledStays},
		"a slow reply of an old one":  {plain, events{first, accepted, sim.Taken{Span: sim.Span{Answered: 50}, Records: []sim.Handed{{Deliveries: 1}}}}, last, ""},
		"skipped":                     {plain, nil, last, sim.EveryJobEnds},
		"a refusal settles nothing":   {plain, events{first, a(sim.Accept, sim.Refused)}, last, sim.EveryJobEnds},
		"exhausted":                   {plain, events{first, take(200, "b", 1, 0, 2)}, last, ""},
		"exhausted unseen":            {plain, events{first, sim.Missed{Span: span(200)}}, last, ""},
		"past the limit":              {plain, again(200, 1, 3), last, sim.DeliveriesCount},
		"a release forgotten":         {plain, events{first, a(sim.Release, sim.Confirmed), take(20, "b", 2, 0, 1), ack(30, "b", 0, sim.Accept, sim.InDoubt)}, last, sim.DeliveriesCount},
		"not drained":                 {plain, events{first, accepted}, events{sim.Drained{Start: 1}}, sim.EveryJobEnds},
		"dead-lettered":               {lettered, events{first, a(sim.Reject, sim.Confirmed), letter, letter}, last, ""},
		"rejected without a letter":   {lettered, events{first, a(sim.Reject, sim.Confirmed)}, last, sim.EveryJobEnds},
		"exhausted without a letter":  {lettered, events{first, take(200, "b", 1, 0, 2)}, last, sim.EveryJobEnds},
		"accepted with a letter":      {lettered, events{first, accepted, letter}, last, sim.LettersAreDue},
		"another's letter":            {lettered, events{first, a(sim.Reject, sim.Confirmed), sim.Lettered{Value: "x"}}, last, sim.NothingReplaced},
		"after its lock":              {plain, again(100, 1, 2), last, ""},
		"within its lock":             {plain, again(50, 1, 2), last, sim.OneHolder},
		"within a renewed lock":       {plain, again(100, 1, 2, a(sim.Renew, sim.Confirmed)), last, sim.OneHolder},
		"after its consumer left":     {plain, again(50, 1, 2, sim.Parted{Consumer: "a", At: 40}), last, ""},
		"one delivery twice":          {plain, again(200, 1, 1), last, sim.OneHolder},
		"by a new leader":             {plain, again(50, 2, 1), last, ""},
		"confirmed by both leaders":   {plain, events{first, take(5, "b", 2, 0, 1), sim.Judged{Consumer: "b", Span: span(10), Epoch: 2, Verdicts: verdicts{0: sim.Accept}, Outcome: sim.Confirmed}, accepted}, last, sim.OneHolder},
		"confirmed below the start":   {plain, append(again(100, 1, 2), ack(200, "a", 0, sim.Reject, sim.Confirmed)), last, ""},
		"after its back-off":          {slow, again(60, 2, 2, a(sim.Release, sim.Confirmed)), last, ""},
		"a back-off cut short":        {slow, again(50, 2, 2, a(sim.Release, sim.Confirmed)), last, sim.BackoffHolds},
		"no back-off after expiry":    {slow, again(110, 1, 2), last, sim.BackoffHolds},
		"overtaken without an order":  {plain, events{first, accepted}, next(5), ""},
		"overtaken":                   {ordered, events{first, accepted}, next(5), sim.KeysKeepOrder},
		"overtaken through a failure": {ordered, again(50, 2, 1, a(sim.Accept, sim.InDoubt)), next(20), sim.KeysKeepOrder},
		"aborted and skipped":         {committed, events{first, accepted}, nil, ""},
		"aborted and delivered":       {committed, events{first, accepted}, last, sim.OnlyCommittedRead},
		"not in the log":              {plain, events{first, accepted, take(20, "a", 1, 2, 1)}, last, sim.NothingInvented},
	} {
		log := sim.Filled{End: 2, Records: []sim.Logged{{Key: "k"}, {Offset: 1, Key: "k", Aborted: true}}}
		wantBroken(t, name, slices.Concat(events{c.rules, log, sim.Drained{Start: 2}}, c.first, c.next), c.want)
	}
}
