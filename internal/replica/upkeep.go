package replica

import (
	"context"
	"time"

	"github.com/klamm-io/klamm/internal/config"
)

// firstUpkeep brings the first round forward, for nodes that never run a whole interval.
const firstUpkeep = 30 * time.Second

func (m *Manager) startUpkeep() {
	ctx, stop := context.WithCancel(context.Background())
	m.stop = stop
	m.every(ctx, func(b *config.Broker) time.Duration { return b.RetentionCheckInterval }, func(now time.Time) {
		for p := range m.Partitions() {
			if ctx.Err() != nil {
				return
			}
			p.log.ApplyRetention(p.currentBounds().HighWatermark, now)
		}
	})
	m.every(ctx, func(b *config.Broker) time.Duration { return b.ProducerIDExpirationCheck }, func(now time.Time) {
		idleSince := now.Add(-m.Settings().Broker().ProducerIDExpiration)
		for p := range m.Partitions() {
			p.log.ExpireProducers(idleSince)
		}
	})
	m.every(ctx, func(*config.Broker) time.Duration { return sessionEvictableAfter }, m.sessions.expire)
}

func (m *Manager) every(ctx context.Context, interval func(*config.Broker) time.Duration, work func(now time.Time)) {
	m.upkeep.Go(func() {
		timer := time.NewTimer(min(firstUpkeep, interval(m.Settings().Broker())))
		defer timer.Stop()
		for {
			select {
			case <-timer.C:
				work(time.Now())
				timer.Reset(interval(m.Settings().Broker()))
			case <-ctx.Done():
				return
			}
		}
	})
}
