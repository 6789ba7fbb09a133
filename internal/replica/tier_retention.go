package replica

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/controller"
	"github.com/klamm-io/klamm/internal/kafkaerr"
	"github.com/klamm-io/klamm/internal/storage"
)

// allowance applies a retention by time and size to segments, oldest first.
type allowance struct {
	age time.Duration
	// bytes is negative for no limit, and left is the size of the segments not yet looked at.
	bytes, left, nowMs int64
}

// drops reports whether the next segment is too old or too much.
func (a *allowance) drops(size, maxTimestamp, writtenMs int64) bool {
	if a.left -= size; maxTimestamp < 0 {
		maxTimestamp = writtenMs
	}
	return a.bytes >= 0 && a.left >= a.bytes || a.age != config.Forever && a.nowMs-maxTimestamp > a.age.Milliseconds()
}

// reviewTiered applies total retention, which never waits for the store, and asks for the rest of the upkeep.
func (m *Manager) reviewTiered(ctx context.Context, now time.Time) {
	var changes []controller.TierChange
	for p := range m.Partitions() {
		if ctx.Err() != nil {
			return
		}
		if !p.log.Settings().Tier.Enabled {
			continue
		}
		if change, ok := p.reviewTier(now); ok {
			changes = append(changes, change)
		}
	}
	for some := range slices.Chunk(changes, maxItemsPerCall) {
		refusals, err := m.alterTier(ctx, some...)
		if err = errors.Join(append(refusals, err)...); err != nil {
			m.logger.Debug("retention could not raise the start of every tiered partition", "err", err)
		}
		for _, change := range some {
			if p := m.Hosted(change.Partition); p != nil {
				_ = p.followChainStart() // The directory reports its own failure.
			}
		}
	}
}

// reviewTier returns the higher start that total retention calls for, if any.
func (p *Partition) reviewTier(now time.Time) (_ controller.TierChange, ok bool) {
	m, settings := p.manager, p.log.Settings()
	p.retryLeading(now)
	_ = p.followChainStart() // The directory reports its own failure.
	if m.tiering.tier == nil {
		if !m.tiering.warned.Swap(true) {
			m.logger.Error("a topic is tiered and this broker has no klamm.tier.url, so here it is not uploaded, retention deletes none of it, "+
				"and what is only in the tier cannot be read", "topic", p.id.Topic)
		}
		return controller.TierChange{}, false
	}
	m.tiering.trimming.add(p)
	leader, err := p.asLeader(AnyEpoch)
	c := p.currentCold()
	if err != nil || !c.on {
		return controller.TierChange{}, false
	}
	// Only a round closes a segment. If each upload did, a small local retention would make ever smaller ones.
	if due := p.locallyDue(now); len(due) > 0 && !settings.Tier.CopyDisabled {
		if last := due[len(due)-1]; last.Active && last.Base <= max(c.chain.End(), leader.Start) && last.Next > c.chain.End() {
			_ = p.log.CloseSegment(last.Base, now) // Without room for a new one, the next round tries again.
		}
	}
	p.mu.Lock()
	p.offerUpload()
	p.mu.Unlock()
	start := p.retainedStart(c, leader.Bounds, now)
	// A chain that the log has left behind goes too.
	ok = start > leader.Start || start > c.chain.Start() && !c.chain.IsEmpty()
	return controller.TierChange{Partition: p.key(), LeaderEpoch: leader.epoch, Start: start}, ok
}

// retainedStart applies total retention to the chain, and then to the rest of the log.
func (p *Partition) retainedStart(c cold, bounds Bounds, now time.Time) int64 {
	start, settings := bounds.Start, p.log.Settings()
	if !settings.Delete {
		return start
	}
	a := allowance{age: settings.Retention, bytes: settings.RetentionBytes, nowMs: now.UnixMilli()}
	if start < c.chain.End() {
		a.left = c.chain.Bytes()
	}
	rest := p.log.Outlines(max(c.chain.End(), start))
	for i, s := range rest {
		// Part of this one is in the chain. Counting too little deletes nothing early.
		if s.Base < c.chain.End() && start < c.chain.End() {
			rest[i].Size = 0
		}
		a.left += rest[i].Size
	}
	for s := range c.chain.From(start) {
		if !a.drops(s.Size, s.MaxTimestamp, s.WrittenMs) {
			return start
		}
		start = s.Next
	}
	for _, s := range rest {
		if s.Next > bounds.LastStable || !a.drops(s.Size, s.MaxTimestamp, s.WrittenMs) {
			break
		}
		start = s.Next
	}
	return start
}

// followChainStart raises the log's start to the chain's.
func (p *Partition) followChainStart() error {
	p.gate.enter()
	defer p.gate.leave()
	p.mu.Lock()
	// A follower goes by its leader, which it hears from only once their logs agree.
	start, leads := p.cold().chain.Start(), p.leader != nil
	p.mu.Unlock()
	if !leads || start <= p.log.Offsets().Start {
		return nil
	}
	return p.log.MoveStart(start)
}

// deleteBefore raises a leader's start: the chain's first, so that no other leader can bring the records back.
func (p *Partition) deleteBefore(ctx context.Context, leader leadership, offset int64) error {
	if !p.currentCold().on {
		// If tiering has been turned on meanwhile, an upload may already have the records.
		if err := p.log.MoveStart(offset); err != nil || !p.currentCold().on {
			return err
		}
	} else if offset <= leader.Start {
		return nil
	}
	refusals, err := p.manager.alterTier(ctx, controller.TierChange{Partition: p.key(), LeaderEpoch: leader.epoch, Start: offset})
	if err != nil {
		return kafkaerr.New(kerr.RequestTimedOut, "the controller has not confirmed the deletion from tiered partition %s, which may still happen: %v", p.id, err)
	}
	if err := errors.Join(refusals...); err != nil {
		return kafkaerr.New(kerr.NotLeaderForPartition, "the controller refused the deletion from tiered partition %s: %v", p.id, err)
	}
	return p.followChainStart()
}

// locallyDue returns the first segments of the log, as far as local retention wants them gone.
func (p *Partition) locallyDue(now time.Time) []storage.Outline {
	settings, all := p.log.Settings().Tier, p.log.Outlines(p.log.Offsets().Start)
	a := allowance{age: settings.LocalRetention, bytes: settings.LocalRetentionBytes, nowMs: now.UnixMilli()}
	for _, s := range all {
		a.left += s.Size
	}
	for i, s := range all {
		// A record from the future must not pin the disk.
		if s.MaxTimestamp > a.nowMs {
			s.MaxTimestamp = s.WrittenMs
		}
		if !a.drops(s.Size, s.MaxTimestamp, s.WrittenMs) {
			return all[:i]
		}
	}
	return all
}
