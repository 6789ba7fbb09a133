package sim_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/queue/deadletter/header"
	"github.com/klamm-io/klamm/internal/sim"
)

// consume runs a franz-go share consumer of franzGroup until ctx ends.
func (q *queue) consume(ctx context.Context, name string, rng *rand.Rand) {
	options := []kgo.Opt{kgo.ShareGroup(franzGroup), kgo.ConsumeTopics(jobTopic), kgo.FetchMaxWait(time.Second), kgo.ShareMaxRecords(pick[int32](rng, 5, 500))}
	if rng.IntN(2) == 0 {
		options = append(options, kgo.ShareMaxRecordsStrict())
	}
	client := q.clients.connect(options...)
	defer client.Close()
	for ; ctx.Err() == nil; time.Sleep(callBackoff / 2) {
		client.PollFetches(ctx).EachRecord(func(r *kgo.Record) {
			p, verdict := jobPartitions[r.Partition], sim.Accept
			if rng.IntN(8) == 0 {
				verdict = pick(rng, sim.Release, sim.Reject)
			}
			q.history.Add(sim.Taken{
				Group: franzGroup, Consumer: name, Partition: p, Span: sim.Span{Answered: q.now()}, Epoch: sim.NoEpoch,
				Records: []sim.Handed{{Offset: r.Offset, Deliveries: int(r.DeliveryCount()), Value: string(r.Value)}},
			})
			q.history.Add(sim.Judged{
				Group: franzGroup, Consumer: name, Partition: p, Span: sim.Span{Asked: q.now(), Answered: q.now()},
				Verdicts: verdicts{r.Offset: verdict}, Outcome: sim.InDoubt,
			})
			q.tally.add(franzJobs, 1)
			r.Ack(kgo.AckStatus(verdict))
		})
	}
}

// audit writes down the partitions, how far each group has come once it has had time, and then the dead letters.
func (q *queue) audit() {
	c := q.newCaller("auditor", q.rng)
	defer c.hangUp()
	deadline := time.Now().Add(2 * repairLimit)
	for _, p := range jobPartitions {
		var log sim.Filled
		if !q.admin.insist(fmt.Sprint("reading ", p), func() (err error) { log, err = c.readJobs(p); return err }) {
			return
		}
		q.history.Add(log)
		for _, rules := range q.rules {
			start := c.startOffset(rules.Group, p)
			for ; start != log.End && time.Now().Before(deadline); start = c.startOffset(rules.Group, p) {
				time.Sleep(2 * callBackoff)
			}
			q.history.Add(sim.Drained{Group: rules.Group, Partition: p, Start: start})
		}
	}
	letters, _, err := c.readAll(letterPartition, false)
	if err != nil {
		q.clients.stuck("reading the dead letters: %v", err)
	}
	for _, r := range letters {
		q.history.Add(decodeLetter(r))
	}
	q.tally.add(deadLetters, len(letters))
	for _, rules := range q.rules {
		q.history.Add(rules)
	}
}

func decodeLetter(r *kgo.Record) sim.Lettered {
	headers := map[string]string{}
	for _, h := range r.Headers {
		headers[h.Key] = string(h.Value)
	}
	number := func(name string) int64 {
		n, err := strconv.ParseInt(headers[name], 10, 32)
		if err != nil {
			return -1
		}
		return n
	}
	from := sim.Partition{Topic: headers[header.Topic], Index: int32(number(header.Partition))}
	return sim.Lettered{Job: sim.Job{Group: headers[header.Group], Partition: from, Offset: number(header.Offset)}, Value: string(r.Value)}
}

// startOffset returns -1 if it cannot tell.
func (c *caller) startOffset(group string, p sim.Partition) int64 {
	reply, err := c.call(groupShard(group), &kmsg.DescribeShareGroupOffsetsRequest{Groups: []kmsg.DescribeShareGroupOffsetsRequestGroup{{
		GroupID: group, Topics: []kmsg.DescribeShareGroupOffsetsRequestGroupTopic{{Topic: p.Topic, Partitions: []int32{p.Index}}},
	}}})
	if err != nil {
		return -1
	}
	return reply.(*kmsg.DescribeShareGroupOffsetsResponse).Groups[0].Topics[0].Partitions[0].StartOffset
}

// readJobs finds the aborted records by reading the partition under both isolation levels.
func (c *caller) readJobs(p sim.Partition) (sim.Filled, error) {
	committed, stable, err := c.readAll(p, true)
	all, end, other := c.readAll(p, false)
	if err = errors.Join(err, other); err != nil {
		return sim.Filled{}, err
	}
	if stable != end {
		return sim.Filled{}, fmt.Errorf("it is stable up to %d of %d", stable, end)
	}
	c.tally.add(abortedJobs, len(all)-len(committed))
	log := sim.Filled{Partition: p, End: end}
	for _, r := range all {
		aborted := len(committed) == 0 || committed[0].Offset != r.Offset
		if !aborted {
			committed = committed[1:]
		}
		log.Records = append(log.Records, sim.Logged{Offset: r.Offset, Key: string(r.Key), Value: string(r.Value), Aborted: aborted})
	}
	return log, nil
}

func (c *caller) readAll(p sim.Partition, committed bool) (records []*kgo.Record, end int64, err error) {
	for {
		request := readCommittedRequest(p, end, 1<<20)
		if !committed {
			request.IsolationLevel = 0
		}
		reply, err := c.insist(repairLimit, p, request)
		if err != nil {
			return nil, 0, err
		}
		// A reply under read_uncommitted lists nothing as aborted.
		more, next, err := committedRecords(reply, end)
		if err != nil || next == end {
			return records, end, err
		}
		records, end = append(records, more...), next
	}
}
