// Package sleep has the one pause that a context can cut short. It is for back-offs and
// periods; whoever waits for an event selects on that event instead.
package sleep

import (
	"context"
	"time"
)

// For returns after d, or as soon as ctx ends, and reports whether ctx is still alive.
func For(ctx context.Context, d time.Duration) bool {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}
