package sim_test

import (
	"context"
	"errors"
	"math/rand/v2"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/internal/sim"
)

// runSessions runs one franz-go GroupTransactSession after another until the input is processed.
func (s *station) runSessions(rng *rand.Rand) {
	c := s.newCaller(s.id, rng)
	defer c.hangUp()
	for instance := 1; s.clients.ctx.Err() == nil; instance++ {
		session, err := kgo.NewGroupTransactSession(s.clients.settings(
			kgo.TransactionalID(s.id), kgo.TransactionTimeout(5*time.Second), kgo.RecordPartitioner(kgo.ManualPartitioner()),
			kgo.ProducerLinger(0), kgo.ProducerBatchCompression(kgo.NoCompression()), kgo.ProducerBatchMaxBytes(smallestSegment),
			kgo.ConsumerGroup(s.id), kgo.ConsumeTopics(s.input.Topic), kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.FetchMaxWait(time.Second),
			kgo.SessionTimeout(groupSession), kgo.RebalanceTimeout(groupSession), kgo.HeartbeatInterval(2*groupHeartbeat),
		)...)
		if err != nil {
			panic(err)
		}
		err = s.runSession(c, session, instance)
		s.note("session %d of %s ends: %v", instance, s.id, err)
		if session.Close(); err == nil {
			return
		}
		time.Sleep(callBackoff)
	}
	s.clients.stuck("the sessions on %s did not finish", s.input)
}

func (s *station) runSession(c *caller, session *kgo.GroupTransactSession, instance int) error {
	if _, _, err := session.Client().ProducerID(s.clients.ctx); err != nil {
		return err
	}
	s.history.Add(sim.Initialized{Input: s.input, Instance: instance})
	for ; s.clients.ctx.Err() == nil; s.clients.pause(c.upTo(60 * time.Millisecond)) {
		ctx, cancel := context.WithTimeout(s.clients.ctx, time.Second)
		inputs := session.PollRecords(ctx, s.appetite(c.rng)).Records()
		cancel()
		if len(inputs) > 0 {
			if err := s.transact(session, s.plan(c.rng, instance, inputs), isClosed(s.clients.winding) || !c.oneIn(4)); err != nil {
				return err
			}
		} else if isClosed(s.clients.winding) {
			if offset, err := c.resume(s); err != nil || offset >= inputRecords {
				return err
			}
		}
	}
	return s.clients.ctx.Err()
}

func (s *station) transact(session *kgo.GroupTransactSession, t sim.Begun, commit bool) error {
	defer s.countFailovers()()
	if err := session.Begin(); err != nil {
		return err
	}
	var records []*kgo.Record
	for _, o := range t.Outputs {
		records = append(records, outputRecord(o))
	}
	failure := session.ProduceSync(s.clients.ctx, records...).FirstErr()
	if commit = commit && failure == nil; commit {
		s.history.Add(sim.Proposed{Transaction: t.Transaction})
	}
	s.announceEnding()
	committed, err := session.End(s.clients.ctx, kgo.TransactionEndTry(commit))
	if err != nil {
		s.tally.add("franz-go: ends that failed", 1)
		return errors.Join(failure, err)
	}
	s.history.Add(sim.Decided{Transaction: t.Transaction, Committed: committed})
	if committed {
		s.tally.add("franz-go: commits", 1)
	} else {
		s.tally.add("franz-go: aborts", 1)
		time.Sleep(callBackoff)
	}
	return nil
}
