package replica

import (
	"sync"
	"time"
)

// maxThrottleDelay bounds one wait, so that a raised rate is soon noticed.
const maxThrottleDelay = time.Second

// throttle holds the copying of replicas that are not in sync to a rate. A fetch
// goes through whole, and the next waits until its bytes are paid off.
type throttle struct {
	mu sync.Mutex
	// debt is in bytes, as of a time.
	debt float64
	asOf time.Time
}

// delay returns how long to wait before the next bytes, at a rate in bytes a second.
func (t *throttle) delay(rate int64, now time.Time) time.Duration {
	t.mu.Lock()
	defer t.mu.Unlock()
	perSecond := float64(max(rate, 1))
	if now.After(t.asOf) {
		t.debt, t.asOf = max(t.debt-perSecond*now.Sub(t.asOf).Seconds(), 0), now
	}
	return time.Duration(min(t.debt/perSecond, maxThrottleDelay.Seconds()) * float64(time.Second))
}

func (t *throttle) charge(bytes int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.debt += float64(bytes)
}
