package cli

import (
	"context"
	"os"
	"sync"
	"sync/atomic"
	"time"
)

// hurryGrace is how long a command that heeds the second signal has to act on it.
const hurryGrace = time.Second

// signalEcho is how long after the first signal another counts as the same one.
// timeout(1) and some supervisors signal both a process and its group.
const signalEcho = 100 * time.Millisecond

// secondSignal, called on the first signal, waits for one that is not its echo.
func secondSignal(signals <-chan os.Signal) os.Signal {
	first := time.Now()
	for {
		if s := <-signals; time.Since(first) >= signalEcho {
			return s
		}
	}
}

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
