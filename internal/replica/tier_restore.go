package replica

import (
	"context"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/metadata"
	"github.com/klamm-io/klamm/internal/storage"
)

// askRestore follows OFFSET_MOVED_TO_TIERED_STORAGE. Its error has the fetcher
// go on with other partitions, and ask again later in case the restore fails.
func (p *Partition) askRestore() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch t := p.tiered; {
	case p.manager.tiering.tier == nil:
		return errNoTier
	case t == nil:
	default:
		if !t.restoring {
			p.manager.tiering.restoring.add(p)
		}
		if t.restoreFailure != nil {
			return fmt.Errorf("%w, and the tier cannot be read: %w", kerr.OffsetMovedToTieredStorage, t.restoreFailure)
		}
	}
	return errOutdated
}

// restore restarts a follower's log at the chain's end, with the producers and transactions of that offset.
func (p *Partition) restore(ctx context.Context) {
	p.mu.Lock()
	t, c := p.tiered, p.cold()
	// An image that is behind the leader's may have nothing to offer yet.
	if t == nil || t.restoring || c.chain.IsEmpty() || c.chain.End() <= p.log.Offsets().End {
		p.mu.Unlock()
		return
	}
	t.restoring = true
	p.mu.Unlock()

	last := c.chain.Last()
	state, err := p.manager.tiering.tier.State(ctx, c.place, last)
	if err == nil {
		err = p.restoreAt(last, state)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	t.restoring, t.restoreFailure = false, err
	if err == nil && p.fetcher != nil {
		p.fetcher.invite(p)
	}
}

func (p *Partition) restoreAt(last *metadata.TieredSegment, state storage.State) error {
	p.gate.enter()
	defer p.gate.leave()
	p.mu.Lock()
	chain, follows := p.cold().chain, p.fetcher != nil && !p.damaged
	p.mu.Unlock()
	if s := chain.Holding(last.Next - 1); !follows || s == nil || s.ID != last.ID || p.log.Offsets().End >= last.Next {
		return nil
	}
	p.manager.logger.Info("what the replica lacks is in the tier, so it starts again where that ends", "partition", p.id, "offset", last.Next)
	p.manager.tiering.restores.Add(1)
	return p.cut(func() error { return p.log.Restore(last.Next, chain.EpochAt(last.Next-1), state) })
}

// joinChain comes before leading, inside the gate, and reports whether the replica may lead. The chain is
// committed, so a log that does not continue it starts again at its end. That must not wait for the store.
func (p *Partition) joinChain(c cold) bool {
	if c.chain == nil || p.log.Dir().Err() != nil {
		return true // A replica in a failed directory serves nothing anyway.
	}
	end := c.chain.End()
	lastEpoch := c.chain.EpochAt(end - 1)
	// Damage can hide where an epoch began. The epochs are read first, since a start that rises takes them with it.
	agrees := lastEpoch == storage.NoEpoch || p.log.EpochAt(end-1) == lastEpoch || p.log.EpochAt(end) == lastEpoch
	log := p.log.Offsets()
	if log.End >= end && (agrees || log.Start >= end) {
		return true
	}
	m := p.manager
	m.logger.Warn("the new leader's log does not continue the tier, as after an unclean election or the loss of a disk; it starts again where the tier ends",
		"partition", p.id, "log_end", log.End, "offset", end)
	p.mu.Lock()
	p.leader = nil
	p.mu.Unlock()
	if err := p.cut(func() error { return p.log.Restore(end, lastEpoch, storage.State{}) }); err != nil {
		m.logger.Error("the partition is not served until its log can be restarted", "partition", p.id, "err", err)
		return false
	}
	m.tiering.rejoins.Add(1)
	p.mu.Lock()
	defer p.mu.Unlock()
	_, p.damaged = p.log.Damage()
	return true
}

// retryLeading takes up a leadership that joinChain has held back.
func (p *Partition) retryLeading(now time.Time) {
	p.gate.enter()
	defer p.gate.leave()
	p.mu.Lock()
	c, heldBack := p.cold(), p.leader == nil && p.state != nil && p.state.Leader == p.manager.nodeID
	p.mu.Unlock()
	if heldBack && p.joinChain(c) {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.lead(nil, true, now)
		p.advance(p.log.Offsets())
	}
}
