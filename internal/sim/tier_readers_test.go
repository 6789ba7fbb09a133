package sim_test

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/sim"
	"github.com/klamm-io/klamm/internal/sleep"
)

// lagger reads the tiered topic from offset 0 again and again, mostly from leaders.
type lagger struct {
	*caller
	committed bool
}

func (r *lagger) run(ctx context.Context) {
	defer r.hangUp()
	positions := map[sim.Partition]int64{}
	for sleep.For(ctx, r.upTo(400*time.Millisecond)) {
		p := pick(r.rng, r.watched...)
		for p.Topic != r.tier.topic {
			p = pick(r.rng, r.watched...)
		}
		replicas := r.replicasOf(r.indexOf(p))
		id := pick(r.rng, replicas[0], replicas[0], pick(r.rng, replicas...)).id
		for range 3 {
			positions[p] = r.read(id, p, positions[p])
		}
	}
}

// read returns where to go on.
func (r *lagger) read(id int32, p sim.Partition, from int64) int64 {
	before, ok := r.statusOf(id, p)
	if !ok {
		return from
	}
	if from >= before.HighWatermark {
		return 0
	}
	request := readCommittedRequest(p, from, pick[int32](r.rng, 1, 700, 1<<20))
	if request.MinBytes, request.MaxWaitMillis = 1, 200; !r.committed {
		request.IsolationLevel = 0
	}
	reply, err := r.callNode(id, request)
	if errors.Is(err, kerr.OffsetOutOfRange) {
		// A replica that has meanwhile lost its log may refuse an offset for being past its end.
		after, ok := r.statusOf(id, p)
		if ok && after.LeaderEpoch == before.LeaderEpoch && from < after.HighWatermark {
			r.history.Add(sim.Denied{Node: id, Partition: p, Offset: from})
		}
		return after.Start
	} else if err != nil {
		return from
	}
	options := kgo.ProcessFetchPartitionOpts{Offset: from, KeepControlRecords: true}
	if r.committed {
		options = kgo.ProcessFetchPartitionOpts{Offset: from, IsolationLevel: kgo.ReadCommitted()}
	}
	served := &reply.(*kmsg.FetchResponse).Topics[0].Partitions[0]
	fetched, next := kgo.ProcessFetchPartition(options, served, r.decompressor, nil)
	if fetched.Err != nil {
		r.history.Add(sim.Garbled{Node: id, Partition: p, Offset: next, Why: fetched.Err.Error()})
		return from
	}
	if served.LogStartOffset > 0 {
		r.history.Add(sim.Denied{Node: id, Partition: p, Offset: served.LogStartOffset - 1})
	}
	r.writeDown(id, p, from, next, fetched.Records)
	if from < before.LocalStart {
		r.tally.add(map[bool]string{false: coldReads, true: coldCommitted}[r.committed], len(fetched.Records))
	}
	return next
}

func (r *lagger) writeDown(id int32, p sim.Partition, from, next int64, records []*kgo.Record) {
	if p.Topic == outputTopic && r.committed {
		r.history.Add(sim.Consumed{Reader: fmt.Sprint("a lagging reader of node ", id), Partition: p, From: from, To: next, Records: decodeOutputs(p, records)})
		return
	}
	if int64(len(records)) != next-from {
		r.history.Add(sim.Garbled{Node: id, Partition: p, Offset: from, Why: fmt.Sprintf("%d records lead up to offset %d", len(records), next)})
	}
	if p.Topic == steadyTopic && len(records) > 0 {
		held := sim.Held{Node: id, Partition: p}
		for _, record := range records {
			held.Records = append(held.Records, decode(record))
		}
		r.history.Add(held)
	}
}
