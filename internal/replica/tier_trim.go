package replica

import (
	"context"
	"time"

	"github.com/klamm-io/klamm/internal/metadata"
)

// maxChecks bounds the tiered segments that one turn at local retention looks for, beyond those of its first local one.
const maxChecks = 64

// trimLocal applies local retention. A segment goes only if the chain has its
// records, and their objects have just been seen in the store.
func (p *Partition) trimLocal(ctx context.Context) {
	m := p.manager
	p.mu.Lock()
	t, c, committed := p.tiered, p.cold(), p.bounds.HighWatermark
	if t == nil || t.trimming {
		p.mu.Unlock()
		return
	}
	t.trimming = true
	p.mu.Unlock()

	to, last, err := p.safeToTrim(ctx, c, min(committed, c.chain.End()))
	moved := last != nil && p.trimTo(to, last)

	p.mu.Lock()
	defer p.mu.Unlock()
	if err != nil && !t.trimFailed && ctx.Err() == nil && p.cold().chain.Start() == c.chain.Start() {
		m.logger.Warn("local retention waits, since this broker cannot find a segment in the tier", "partition", p.id, "err", err)
	}
	t.trimming, t.trimFailed = false, err != nil
	if err == nil && (moved || t.chain != c.chain) {
		m.tiering.trimming.add(p)
	}
}

// safeToTrim returns how far the log may go, with the tiered segment that has the
// offset before, or nil if nothing may. An error says why it may go no further.
func (p *Partition) safeToTrim(ctx context.Context, c cold, limit int64) (to int64, last *metadata.TieredSegment, _ error) {
	seen, checks := max(p.log.Offsets().Start, c.chain.Start()), 0
	for _, local := range p.locallyDue(time.Now()) {
		if local.Next > limit || checks >= maxChecks {
			break
		}
		for ; seen < local.Next; checks++ {
			s := c.chain.Holding(seen)
			if err := p.manager.tiering.tier.Check(ctx, c.place, s); err != nil {
				return to, last, err
			}
			seen = s.Next
		}
		to, last = local.Next, c.chain.Holding(local.Next-1)
	}
	return to, last, nil
}

// trimTo moves the log's start, unless the log or the chain has since changed under it.
func (p *Partition) trimTo(offset int64, last *metadata.TieredSegment) (moved bool) {
	p.gate.enter()
	defer p.gate.leave()
	chain := p.currentCold().chain
	if s := chain.Holding(offset - 1); s == nil || s.ID != last.ID {
		return false
	}
	// Logs that have the same epoch at an offset are the same up to there.
	if log := p.log.Offsets(); offset <= log.Start || offset > log.End || p.log.EpochAt(offset-1) != chain.EpochAt(offset-1) {
		return false
	}
	return p.log.MoveStart(offset) == nil // The directory reports its own failure.
}
