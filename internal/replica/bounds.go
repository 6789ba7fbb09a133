package replica

import (
	"slices"

	"github.com/klamm-io/klamm/internal/storage"
)

// Bounds are the offsets between which a consumer can read.
type Bounds struct {
	// Start is the partition's, which the log's is above if the first records are only in the tier.
	Start, HighWatermark int64
	// LastStable ends what read_committed sees: every transaction that begins below it has a committed marker.
	LastStable int64
}

// end is the first offset that a consumer may not see.
func (b Bounds) end(readCommitted bool) int64 {
	if readCommitted {
		return b.LastStable
	}
	return b.HighWatermark
}

// advance brings the bounds up to date with the log, and wakes whoever waits for that. It needs p.mu.
func (p *Partition) advance(log storage.Offsets) {
	highWatermark := max(p.bounds.HighWatermark, p.floorOf(log))
	if p.leader != nil {
		highWatermark = max(highWatermark, p.committable(log))
	}
	p.moveBounds(p.startOf(log), highWatermark)
	if len(p.waiters) > 0 {
		p.waiters = slices.DeleteFunc(p.waiters, func(w *waiter) bool {
			done, err := p.outcome(w.goal, log)
			if done {
				w.result <- err
			}
			return done
		})
	}
}

// moveBounds relies on this: short of a cut, the last stable offset moves only with one of the other two.
func (p *Partition) moveBounds(start, highWatermark int64) {
	if start != p.bounds.Start || highWatermark != p.bounds.HighWatermark {
		p.setBounds(start, highWatermark)
	}
}

func (p *Partition) setBounds(start, highWatermark int64) {
	// The log's start may have moved on since it was read.
	old, next := p.bounds, Bounds{Start: start, HighWatermark: highWatermark, LastStable: min(p.log.LastStable(highWatermark), highWatermark)}
	if next == old {
		return
	}
	p.bounds = next
	p.log.Commit(next.LastStable)
	p.offerUpload()
	replicated := p.state != nil && len(p.state.Replicas) > 1
	// A lone replica has no use for the saved value, but the log remembers each ended transaction until it passes.
	if replicated || p.marked {
		p.log.SaveHighWatermark(next.HighWatermark)
	}
	// Unless somebody waits for them to know, followers hear with their next reply, which saves a round trip for each write.
	trimmed := next.Start != old.Start
	pressesFollowers := trimmed || replicated && p.manager.replication().RackAwareReads
	for _, e := range p.watchers {
		switch e.reader {
		case byFollower:
			e.session.noteChanged(e, pressesFollowers)
		case byConsumer:
			e.session.noteChanged(e, true)
		case byCommittedConsumer:
			e.session.noteChanged(e, trimmed || next.LastStable != old.LastStable)
		}
	}
}
