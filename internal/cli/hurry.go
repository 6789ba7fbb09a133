package cli

import (
	"context"
	"sync"
	"sync/atomic"
	"time"
)

// hurryGrace is how long a command that heeds the second signal has to act on it.
const hurryGrace = time.Second

// hurry carries the second signal to a command that has a quicker way to stop.
type hurry struct {
	asked  chan struct{}
	once   sync.Once
	heeded atomic.Bool
}

type hurryKey struct{}

func withHurry(ctx context.Context) (context.Context, *hurry) {
	h := &hurry{asked: make(chan struct{})}
	return context.WithValue(ctx, hurryKey{}, h), h
}

// ask passes the signal on, and reports whether the command heeds it.
func (h *hurry) ask() bool {
	h.once.Do(func() { close(h.asked) })
	return h.heeded.Load()
}

// hurried returns a channel that closes at the second signal.
func hurried(ctx context.Context) <-chan struct{} {
	h, ok := ctx.Value(hurryKey{}).(*hurry)
	if !ok {
		return nil
	}
	h.heeded.Store(true)
	return h.asked
}
