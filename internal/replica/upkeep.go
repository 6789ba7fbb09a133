package replica

import (
	"context"
	"time"

	"github.com/klamm-io/klamm/internal/config"
)

const (
	// firstUpkeep brings the first round forward, for nodes that never run a whole interval.
	firstUpkeep = 30 * time.Second
	// earlyUpkeep spaces the rounds that a full disk asks for.
	earlyUpkeep = time.Second
)

func (m *Manager) startUpkeep() {
	m.every(func(b *config.Broker) time.Duration { return b.RetentionCheckInterval }, m.spaceNeeded, func(ctx context.Context, now time.Time) {
		for p := range m.Partitions() {
			if ctx.Err() != nil {
				return
			}
			p.log.ApplyRetention(p.Status().HighWatermark, now)
		}
	})
	m.every(func(b *config.Broker) time.Duration { return b.ProducerIDExpirationCheck }, nil, func(_ context.Context, now time.Time) {
		idleSince := now.Add(-m.Settings().Broker().ProducerIDExpiration)
		for p := range m.Partitions() {
			p.log.ExpireProducers(idleSince)
		}
	})
	m.every(func(*config.Broker) time.Duration { return sessionEvictableAfter }, nil, func(_ context.Context, now time.Time) {
		m.sessions.expire(now)
	})
	m.every(lagCheckInterval, nil, func(_ context.Context, now time.Time) { m.reviewFollowers(now) })
}

// needSpace brings the next check of retention forward.
func (m *Manager) needSpace() {
	signal(m.spaceNeeded)
	signal(m.tiering.due)
}

// lagCheckInterval lets a follower lag a quarter longer than it may.
func lagCheckInterval(b *config.Broker) time.Duration {
	return max(b.Replication.MaxLag/4, time.Millisecond)
}

// every runs work at an interval, and within earlyUpkeep of a value on early.
func (m *Manager) every(interval func(*config.Broker) time.Duration, early <-chan struct{}, work func(context.Context, time.Time)) {
	m.spawn(func(ctx context.Context) {
		timer := time.NewTimer(min(firstUpkeep, interval(m.Settings().Broker())))
		defer timer.Stop()
		for asked := early; ; {
			select {
			case <-asked:
				asked = nil
				timer.Reset(earlyUpkeep)
			case <-timer.C:
				asked = early
				work(ctx, time.Now())
				timer.Reset(interval(m.Settings().Broker()))
			case <-ctx.Done():
				return
			}
		}
	})
}
