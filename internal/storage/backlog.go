package storage

import (
	"sync"
	"time"
)

// backlog gathers the logs that need the same work, so that they share one
// timer. It runs only while there are any. A Log sees to it that it is listed once.
type backlog struct {
	// due is called a delay after the first add since the last take.
	due func()

	mu      sync.Mutex // Taken after a Log's.
	logs    []*Log
	timer   *time.Timer
	stopped bool
}

func (b *backlog) add(l *Log, delay time.Duration) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.logs = append(b.logs, l)
	if b.timer == nil && !b.stopped {
		b.timer = time.AfterFunc(delay, b.due)
	}
}

func (b *backlog) take() []*Log {
	b.mu.Lock()
	defer b.mu.Unlock()
	logs := b.logs
	b.logs = nil
	stopTimer(&b.timer)
	return logs
}

func (b *backlog) stop() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.stopped = true
	stopTimer(&b.timer)
}
