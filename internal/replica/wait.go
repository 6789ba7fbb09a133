package replica

import (
	"context"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/kafkaerr"
	"github.com/klamm-io/klamm/internal/storage"
)

// goal is what a write waits for.
type goal struct {
	leaderEpoch int32
	// Each offset is zero if it does not matter.
	highWatermark, synced, lowWatermark int64
	// probe is zero unless the leadership must be confirmed.
	probe int64
}

type waiter struct {
	goal   goal
	since  time.Time
	result chan error
}

// outcome says whether a wait for g is over, and how. It needs p.mu.
func (p *Partition) outcome(g goal, log storage.Offsets) (over bool, err error) {
	committed := p.bounds.HighWatermark >= g.highWatermark && (g.probe == 0 || p.leader != nil && p.isConfirmed(g.probe))
	switch {
	case p.leader == nil || p.state.LeaderEpoch != g.leaderEpoch:
		return true, kafkaerr.New(kerr.NotLeaderForPartition, "this broker stopped leading partition %s during the write, which may still commit", p.id)
	case committed && log.Synced >= g.synced && (g.lowWatermark == 0 || p.lowWatermark() >= g.lowWatermark):
		return true, nil
	case !committed && len(p.state.ISR) < p.minISR:
		return true, kafkaerr.New(kerr.NotEnoughReplicasAfterAppend,
			"partition %s fell to %d in-sync replicas during the write, which may still commit, and needs %d", p.id, len(p.state.ISR), p.minISR)
	}
	err = p.log.Dir().Err()
	return err != nil, err
}

// Pending reports whether Wait may block.
func (w *Write) Pending() bool { return w.partition != nil }

// Wait returns nil once the write may be acknowledged. After an error the write
// may still commit.
func (w *Write) Wait(ctx context.Context, deadline time.Time) error {
	if w.partition == nil {
		return nil
	}
	return w.partition.await(ctx, w.goal, deadline)
}

func (p *Partition) await(ctx context.Context, g goal, deadline time.Time) error {
	p.mu.Lock()
	if over, err := p.outcome(g, p.log.Offsets()); over {
		p.mu.Unlock()
		return err
	}
	me := &waiter{goal: g, since: time.Now(), result: make(chan error, 1)}
	p.waiters = append(p.waiters, me)
	p.mu.Unlock()

	timeout := time.NewTimer(deadline.Sub(me.since))
	defer timeout.Stop()
	select {
	case err := <-me.result:
		return err
	case <-timeout.C:
	case <-ctx.Done():
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.waiters = slices.DeleteFunc(p.waiters, func(other *waiter) bool { return other == me })
	return kafkaerr.New(kerr.RequestTimedOut, "the write to partition %s did not commit in time, and may still", p.id)
}
