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
	ctx, stop := context.WithCancel(context.Background())
	m.stop = stop
	m.every(ctx, func(b *config.Broker) time.Duration { return b.RetentionCheckInterval }, m.spaceNeeded, func(now time.Time) {
		for p := range m.Partitions() {
			if ctx.Err() != nil {
				return
			}
			p.log.ApplyRetention(p.currentBounds().HighWatermark, now)
		}
	})
	m.every(ctx, func(b *config.Broker) time.Duration { return b.ProducerIDExpirationCheck }, nil, func(now time.Time) {
		idleSince := now.Add(-m.Settings().Broker().ProducerIDExpiration)
		for p := range m.Partitions() {
			p.log.ExpireProducers(idleSince)
		}
	})
	m.every(ctx, func(*config.Broker) time.Duration { return sessionEvictableAfter }, nil, m.sessions.expire)
}

// needSpace brings the next check of retention forward.
func (m *Manager) needSpace() {
	select {
	case m.spaceNeeded <- struct{}{}:
	default:
	}
}

// every runs work at an interval, and within earlyUpkeep of a value on early.
func (m *Manager) every(ctx context.Context, interval func(*config.Broker) time.Duration, early <-chan struct{}, work func(now time.Time)) {
	m.upkeep.Go(func() {
		timer := time.NewTimer(min(firstUpkeep, interval(m.Settings().Broker())))
		defer timer.Stop()
		for asked := early; ; {
			select {
			case <-asked:
				asked = nil
				timer.Reset(earlyUpkeep)
			case <-timer.C:
				asked = early
				work(time.Now())
				timer.Reset(interval(m.Settings().Broker()))
			case <-ctx.Done():
				return
			}
		}
	})
}
