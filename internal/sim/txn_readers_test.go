package sim_test

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/replica"
	"github.com/klamm-io/klamm/internal/sim"
)

// tailOutputs follows the outputs with a real consumer until ctx ends.
func (w *pipeline) tailOutputs(ctx context.Context) {
	client := w.clients.connect(kgo.ConsumeTopics(outputTopic, keyedOutput.Topic), kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.FetchMaxWait(time.Second))
	defer client.Close()
	positions := map[sim.Partition]int64{}
	for ; ctx.Err() == nil; time.Sleep(2 * callBackoff) {
		client.PollFetches(ctx).EachPartition(func(fetched kgo.FetchTopicPartition) {
			p := sim.Partition{Topic: fetched.Topic, Index: fetched.Partition}
			if _, lost := errors.AsType[*kgo.ErrDataLoss](fetched.Err); lost {
				w.clients.stuck("the consumer of %s: %v", p, fetched.Err)
			}
			if records := decodeOutputs(p, fetched.Records); len(records) > 0 {
				next := records[len(records)-1].Offset + 1
				w.history.Add(sim.Consumed{Reader: "the consumer", Partition: p, From: positions[p], To: next, Records: records})
				w.tally.add(liveReads, len(records))
				positions[p] = next
			}
		})
	}
}

// browse reads a little from any replica at any offset, so that reads begin and end inside transactions.
func (c *caller) browse(peek <-chan struct{}) {
	defer c.hangUp()
	for !isClosed(c.clients.winding) {
		select {
		case <-peek:
		case <-time.After(c.upTo(time.Second)):
		}
		p := pick(c.rng, outputPartitions...)
		id := pick(c.rng, c.replicasOf(c.indexOf(p))...).id
		status, _ := c.statusOf(id, p)
		from := max(status.End-c.rng.Int64N(pick(c.rng, 3, 10, 1+status.End)), 0)
		reply, err := c.callNode(id, readCommittedRequest(p, from, pick[int32](c.rng, 1, 300, 2000)))
		if err != nil {
			continue
		}
		records, next, err := committedRecords(reply, from)
		if err != nil {
			c.history.Add(sim.Garbled{Node: id, Partition: p, Offset: next, Why: err.Error()})
		}
		c.history.Add(sim.Consumed{Reader: fmt.Sprint("a reader of node ", id), Partition: p, From: from, To: next, Records: decodeOutputs(p, records)})
		c.tally.add(liveReads, len(records))
	}
}

// statusOf reports false unless the node is serving and has a replica.
func (c *cluster) statusOf(id int32, p sim.Partition) (replica.Status, bool) {
	if n := c.member(id).serving(); n != nil {
		if r := c.hosted(n, c.indexOf(p)); r != nil {
			return r.Status(), true
		}
	}
	return replica.Status{}, false
}

// settle writes down each replica of a partition once its stable offset has reached the log's end, or the time for that is up.
func (c *caller) settle(p sim.Partition, deadline time.Time) {
	for {
		replicas, err := c.readReplicas(p)
		stable := err == nil
		for _, r := range replicas {
			stable = stable && r.Stable == r.End
		}
		if !stable && time.Now().Before(deadline) {
			time.Sleep(overdueSearch)
			continue
		}
		if err != nil {
			c.clients.stuck("the last read of %s: %v", p, err)
		}
		for _, r := range replicas {
			c.history.Add(r)
		}
		return
	}
}

func (c *caller) readReplicas(p sim.Partition) (replicas []sim.Settled, err error) {
	members := c.replicasOf(c.indexOf(p))
	leader, ok := c.statusOf(members[0].id, p)
	if !ok {
		return nil, fmt.Errorf("node %d does not serve it", members[0].id)
	}
	for _, m := range members {
		s, err := c.readReplica(m.id, p, leader.End)
		if err != nil {
			return nil, fmt.Errorf("node %d: %w", m.id, err)
		}
		replicas = append(replicas, s)
	}
	return replicas, nil
}

// readReplica reads the records only of an output partition that is stable to its end.
func (c *caller) readReplica(id int32, p sim.Partition, end int64) (sim.Settled, error) {
	reply, err := c.callNode(id, readCommittedRequest(p, end, 1))
	if err != nil {
		return sim.Settled{}, err
	}
	bounds := reply.(*kmsg.FetchResponse).Topics[0].Partitions[0]
	s := sim.Settled{Node: id, Partition: p, Stable: bounds.LastStableOffset, End: max(end, bounds.HighWatermark)}
	if s.Stable != s.End || p.Topic != outputTopic && p != keyedOutput {
		return s, nil
	}
	for from := bounds.LogStartOffset; from < s.End; {
		if reply, err = c.callNode(id, readCommittedRequest(p, from, 1<<20)); err != nil {
			return s, err
		}
		records, next, err := committedRecords(reply, from)
		if err != nil || next == from {
			return s, errors.Join(err, fmt.Errorf("nothing at offset %d", from))
		}
		s.Records, from = append(s.Records, decodeOutputs(p, records)...), next
	}
	return s, nil
}
