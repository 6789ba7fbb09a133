package sim_test

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/sim"
)

// conclude ends a transaction, and makes ready for the next.
func (p *processor) conclude(t sim.Begun, commit bool) error {
	// The network holds up the request, and the processor gives it up and asks for the opposite.
	// Under version 1, strays of this transaction could open another for it to end.
	if commit && (p.v2 || !p.spent && !p.unanswered) && p.mishap(12) {
		commit = p.oneIn(2)
		if p.spent = true; !commit {
			p.history.Add(sim.Proposed{Transaction: t.Transaction})
		}
		p.delay(p.station.shard, p.endRequest(!commit), longestDelay)
	}
	if commit {
		p.history.Add(sim.Proposed{Transaction: t.Transaction})
	}
	p.station.announceEnding()
	request := p.endRequest(commit)
	if commit && !p.fenced && p.mishap(20) {
		p.tally.add(commitsInDoubt, 1)
		p.delay(p.station.shard, request, callBackoff)
		return errCrashed
	}
	reply, err := p.insist(p.patience, p.station.shard, request)
	if p.mishap(8) {
		p.spent = true
		p.delay(p.station.shard, request, longestDelay)
	}
	if p.count(commit, err); err != nil {
		return err
	}
	p.history.Add(sim.Decided{Transaction: t.Transaction, Committed: commit})
	if commit {
		p.position = t.To
	}
	if p.mishap(8) {
		_, err := p.call(p.station.shard, request)
		p.tally.add(repeatedEnds+briefly(err), 1)
	}
	if p.spent = p.spent || p.unanswered; p.v2 {
		next := reply.(*kmsg.EndTxnResponse)
		if next.ProducerID != p.producerID || next.ProducerEpoch != p.epoch {
			clear(p.sequences)
		}
		p.producerID, p.epoch = next.ProducerID, next.ProducerEpoch
	}
	return nil
}

// countTimeout counts a stalled transaction that turns out to have been aborted.
func (p *processor) countTimeout(err error) {
	if p.stalled && err != nil && !passing(err) {
		p.stalled = false
		p.tally.add(timeouts, 1)
	}
}

func (p *processor) count(commit bool, err error) {
	p.countTimeout(err)
	switch {
	case err == nil && commit:
		p.tally.add(commitsIn(p.v2), 1)
	case err == nil:
		p.tally.add(abortsIn(p.v2), 1)
	case passing(err) && commit:
		p.tally.add(commitsInDoubt, 1)
	case !passing(err):
		p.tally.add("transactions: ends refused with "+briefly(err), 1)
	}
}
