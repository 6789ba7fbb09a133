package audit

import (
	"context"
	"time"
)

// run empties the queue until the log closes. It holds no timer while nothing happens.
func (l *Log) run(ctx context.Context) {
	defer close(l.done)
	var retry, windowEnd <-chan time.Time
	for {
		select {
		case <-l.wake:
			if windowEnd == nil {
				windowEnd = time.After(foldWindow)
			}
		case <-windowEnd:
			windowEnd = nil
			l.endWindow()
		case <-retry:
			retry = nil
		case <-l.closing:
			l.endWindow()
			for l.writeBatch(ctx) {
				continue
			}
			return
		}
		if retry != nil {
			continue
		}
		// One batch a turn, so that a long queue does not hold up the end of a window.
		if l.writeBatch(ctx); l.pending() {
			retry = time.After(l.pause())
		}
	}
}

// pending reports whether there is anything left to write.
func (l *Log) pending() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.queue) > 0
}

func (l *Log) pause() time.Duration {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.failure != nil {
		return retryDelay
	}
	return 0
}

func (l *Log) endWindow() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for e, repeats := range l.fold.end() {
		l.enqueue(e, repeats)
	}
	l.noteGap()
}

// noteGap waits for room, so that the record of a loss is not lost itself.
func (l *Log) noteGap() {
	if missing := l.missing; missing > 0 && l.queuedBytes < maxQueuedBytes/4 {
		l.missing = 0
		l.enqueue(Event{Kind: gap}, missing)
	}
}

// writeBatch reports whether it wrote anything.
func (l *Log) writeBatch(ctx context.Context) bool {
	batch, size := l.beginWrite()
	if len(batch) == 0 {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	err := l.cfg.Sink(ctx, batch)

	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case err != nil && l.failure == nil:
		l.cfg.Logger.Error("audit records cannot be written, and wait in memory", "err", err)
	case err == nil && l.failure != nil:
		l.cfg.Logger.Info("audit records are written again")
	}
	if l.failure, l.writingSince = err, (time.Time{}); err != nil {
		return false
	}
	l.written.Add(float64(len(batch)))
	wasFull := l.queuedBytes >= maxQueuedBytes/4
	clear(batch)
	if l.queue, l.queuedBytes = l.queue[len(batch):], l.queuedBytes-size; wasFull {
		l.noteGap()
	}
	return true
}

// beginWrite returns the oldest records, which stay in the queue until they are written.
func (l *Log) beginWrite() (batch [][]byte, size int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, line := range l.queue {
		if size+len(line) > maxBatchBytes {
			break
		}
		batch, size = l.queue[:len(batch)+1], size+len(line)
	}
	if len(batch) > 0 {
		l.writingSince = time.Now()
	}
	return batch, size
}
