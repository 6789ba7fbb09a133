package tier

import (
	"context"
	"sync"
	"time"

	"github.com/klamm-io/klamm/internal/sleep"
)

// maxPause is how long a waiter may take to notice that the rate has changed.
const maxPause = time.Second

// pace holds transfers to a rate. Each runs at full speed, so that it does not
// time out, and the next waits until it has been paid for.
type pace struct {
	mu sync.Mutex
	// owed is the bytes not yet paid for, as of at.
	owed float64
	at   time.Time
}

func (p *pace) wait(ctx context.Context, bytes int64, perSecond func() int64) error {
	for {
		pause := p.take(bytes, float64(perSecond()))
		if pause == 0 {
			return nil
		}
		if !sleep.For(ctx, pause) {
			return ctx.Err()
		}
	}
}

// take charges the bytes, or else returns how long to wait.
func (p *pace) take(bytes int64, perSecond float64) time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	now := time.Now()
	p.owed, p.at = max(p.owed-now.Sub(p.at).Seconds()*perSecond, 0), now
	if pause := time.Duration(min(p.owed/perSecond, maxPause.Seconds()) * float64(time.Second)); pause >= time.Millisecond {
		return pause
	}
	p.owed += float64(bytes)
	return 0
}
