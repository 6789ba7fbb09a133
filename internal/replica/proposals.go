package replica

import (
	"context"
	"slices"
	"time"

	"github.com/klamm-io/klamm/internal/controller"
	"github.com/klamm-io/klamm/internal/sleep"
)

const (
	// maxItemsPerCall bounds the partitions of one request to the controller.
	maxItemsPerCall = 10_000
	// controllerRetryPause spaces the requests after one that failed or was refused.
	controllerRetryPause = 100 * time.Millisecond
)

// reviewFollowers looks at every follower of the partitions led here: time has passed, or brokers have changed.
func (m *Manager) reviewFollowers(now time.Time) {
	if !m.Image().HasOtherBroker(m.nodeID) {
		return
	}
	for p := range m.Partitions() {
		p.mu.Lock()
		if p.leader != nil && len(p.leader.followers) > 0 {
			log := p.log.Offsets()
			p.review(log.End, now)
			p.advance(log)
		}
		p.mu.Unlock()
	}
}

// sendProposals repeats each proposal until the controller has accepted something for its epoch.
func (m *Manager) sendProposals(ctx context.Context) {
	for ctx.Err() == nil {
		request := controller.AlterISR{Broker: m.nodeID, BrokerEpoch: m.brokerEpoch}
		var from []*Partition
		var sent []*proposal
		for _, p := range m.proposing.next(ctx, maxItemsPerCall) {
			if pending, change := p.pendingChange(); pending != nil {
				from, sent, request.Changes = append(from, p), append(sent, pending), append(request.Changes, change)
			}
		}
		if len(from) == 0 {
			continue
		}
		results, err := m.controller.AlterISR(ctx, request)
		var again []*Partition
		for i, p := range from {
			switch {
			case err != nil || len(results) != len(from):
				again = append(again, p)
			case results[i].Err != nil:
				m.logger.Debug("the controller refused an in-sync set", "partition", p.id, "err", results[i].Err)
				p.mu.Lock()
				sent[i].refused = true
				p.mu.Unlock()
				again = append(again, p)
			}
		}
		if len(again) > 0 {
			sleep.For(ctx, controllerRetryPause)
			m.proposing.add(again...)
		}
	}
}

func (p *Partition) pendingChange() (*proposal, controller.ISRChange) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.leader == nil || p.leader.proposal == nil {
		return nil, controller.ISRChange{}
	}
	pending := p.leader.proposal
	change := controller.ISRChange{Partition: p.key(), LeaderEpoch: p.state.LeaderEpoch, PartitionEpoch: p.state.PartitionEpoch, ISR: pending.isr}
	if pending.refused {
		change.ISR = nil
		for _, id := range p.state.ISR {
			change.ISR = append(change.ISR, controller.ISRMember{ID: id, Epoch: -1})
		}
	}
	return pending, change
}

func (c *counters) noteISR(old, current []int32) {
	lacksSome := func(set, of []int32) bool {
		return slices.ContainsFunc(of, func(id int32) bool { return !slices.Contains(set, id) })
	}
	if lacksSome(current, old) {
		c.shrinks.Add(1)
	}
	if lacksSome(old, current) {
		c.expansions.Add(1)
	}
}
