package sim_test

import (
	"testing"

	"github.com/klamm-io/klamm/internal/sim"
)

func TestCheckNamesEachBrokenPromise(t *testing.T) {
	p := sim.Partition{Topic: "t"}
	a, b := sim.Value{Producer: "p", Serial: 1}, sim.Value{Producer: "p", Serial: 2}
	ack := func(offset int64, v sim.Value) sim.Event { return sim.Acked{Partition: p, Offset: offset, Value: v} }
	read := func(offset int64, v sim.Value, epoch int32) sim.Event {
		return sim.Read{Partition: p, Record: sim.Placed{Offset: offset, Value: v, LeaderEpoch: epoch}}
	}
	audit := func(start int64, values ...sim.Value) sim.Event {
		e := sim.Audited{Partition: p, Start: start, End: start + int64(len(values))}
		for i, v := range values {
			e.Records = append(e.Records, sim.Placed{Offset: start + int64(i), Value: v})
		}
		return e
	}
	trim := sim.Trimmed{Partition: p, Before: 1}
	held := func(node int32, offset int64, v sim.Value, epoch int32) sim.Event {
		return sim.Held{Node: node, Partition: p, Records: []sim.Placed{{Offset: offset, Value: v, LeaderEpoch: epoch}}}
	}
	holed := sim.Held{Partition: p, Records: []sim.Placed{{Value: a}, {Offset: 2, Value: b}}}
	assigned := func(node, epoch, leader int32) sim.Event {
		return sim.Assigned{Node: node, Partition: p, Epoch: epoch, Leader: leader}
	}
	claimed := func(node, epoch int32) sim.Event { return sim.Claimed{Node: node, Partition: p, Epoch: epoch} }
	release := sim.Released{Partition: p, Before: 1}
	type events = []sim.Event
	for name, c := range map[string]struct {
		events events
		want   sim.Promise
	}{
		"sound":                    {events{ack(0, a), ack(1, b), read(0, a, 0), trim, audit(1, b)}, ""},
		"unacknowledged loss":      {events{audit(0, b)}, ""},
		"lost tail":                {events{ack(0, a), ack(1, b), audit(0, a)}, sim.NothingLost},
		"lost head":                {events{ack(0, a), ack(1, b), audit(1, b)}, sim.NothingLost},
		"never audited":            {events{audit(0), ack(0, a)}, sim.NothingLost},
		"read and gone":            {events{read(0, a, 0), audit(0)}, sim.ReadsStay},
		"read and restamped":       {events{read(0, a, 1), audit(0, a)}, sim.ReadsStay},
		"duplicated":               {events{audit(0, a, a)}, sim.NothingDuplicated},
		"replaced, then cut":       {events{ack(0, a), ack(0, b), trim, audit(1)}, sim.NothingReplaced},
		"invented":                 {events{audit(0, sim.Value{Producer: "q"})}, sim.NothingInvented},
		"reordered":                {events{audit(0, b, a)}, sim.InOrder},
		"skipped":                  {events{read(1, b, 0)}, sim.NoGaps},
		"short":                    {events{sim.Audited{Partition: p, End: 1}}, sim.NoGaps},
		"trim undone":              {events{trim, audit(0, a, b)}, sim.ChangesStay},
		"change undone":            {events{sim.Changed{Fact: "f", Value: "1"}, sim.Observed{Fact: "f"}}, sim.ChangesStay},
		"producer id again":        {events{sim.Issued{ProducerID: 7}, sim.Issued{ProducerID: 7}}, sim.UniqueProducerIDs},
		"leader's epoch falls":     {events{sim.Led{Partition: p, Epoch: 2}, sim.Led{Partition: p, Epoch: 1}}, sim.EpochsRise},
		"record's epoch falls":     {events{read(0, a, 2), read(1, b, 1)}, sim.EpochsRise},
		"released and gone":        {events{ack(0, a), held(1, 0, a, 0), release, audit(1)}, ""},
		"released and kept":        {events{ack(0, a), release, audit(0, a)}, ""},
		"lost past a release":      {events{ack(1, b), release, audit(1)}, sim.NothingLost},
		"replicas alike":           {events{held(1, 0, a, 0), held(2, 0, a, 0), audit(0, a)}, ""},
		"replicas differ":          {events{held(1, 0, a, 0), held(2, 0, b, 0)}, sim.ReplicasAgree},
		"replicas' epochs differ":  {events{held(1, 0, a, 0), held(2, 0, a, 1)}, sim.ReplicasAgree},
		"committed and gone":       {events{held(1, 0, a, 0), audit(0)}, sim.ReplicasAgree},
		"replica against a reader": {events{read(0, a, 0), held(1, 0, b, 0)}, sim.NothingReplaced},
		"replica with a hole":      {events{holed}, sim.NoGaps},
		"a node lags":              {events{assigned(1, 2, 1), claimed(1, 2), assigned(2, 1, 2), claimed(2, 1), assigned(2, 2, 1)}, ""},
		"metadata differs":         {events{assigned(1, 2, 1), assigned(2, 2, 2)}, sim.OneLeader},
		"two claims":               {events{claimed(1, 2), claimed(2, 2)}, sim.OneLeader},
		"a claim against metadata": {events{assigned(1, 2, 1), claimed(2, 2)}, sim.OneLeader},
		"a claim of an empty seat": {events{assigned(1, 2, -1), claimed(2, 2)}, sim.OneLeader},
		"a node's epoch falls":     {events{assigned(1, 2, 1), assigned(1, 1, 1)}, sim.EpochsRise},
		"a claim's epoch falls":    {events{claimed(1, 2), claimed(1, 1)}, sim.EpochsRise},
		"garbled":                  {events{sim.Garbled{Partition: p}}, sim.NothingInvented},
		"two controllers":          {events{sim.Presided{Node: 1, Term: 3}, sim.Presided{Node: 2, Term: 3}}, sim.OneLeader},
		"stuck":                    {events{sim.Stuck{Why: "no start"}}, sim.Progress},
	} {
		wantBroken(t, name, append(events{sim.Sent{Partition: p, Value: a}, sim.Sent{Partition: p, Value: b}}, c.events...), c.want)
	}
}
