package storage

import (
	"sync"
	"time"

	"github.com/klamm-io/klamm/internal/disk"
)

// SaveHighWatermark notes how far the log is committed. The note reaches the
// disk within replica.high.watermark.checkpoint.interval.ms, and on Close.
func (l *Log) SaveHighWatermark(offset int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if offset = max(min(offset, l.offsets.End), 0); offset != l.highWatermark {
		l.highWatermark = offset
		l.txns.commit(offset)
		l.queueWatermark()
	}
}

// SavedHighWatermark returns the last value saved, held within the log's bounds.
// A crash can leave it lower.
func (l *Log) SavedHighWatermark() int64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return max(l.highWatermark, l.offsets.Start)
}

// queueWatermark needs l.mu.
func (l *Log) queueWatermark() {
	if !l.watermarkQueued && !l.closed {
		l.watermarkQueued = true
		l.dir.watermarks.add(l)
	}
}

// markWatermark needs l.mu, which keeps a cut from coming between the value and its write.
func (l *Log) markWatermark() error {
	if l.closed || l.mark == nil || l.mark.get().highWatermark == l.highWatermark {
		return nil
	}
	err := l.mark.update(func(m *mark) { m.highWatermark = l.highWatermark })
	if disk.IsFull(err) {
		l.queueWatermark()
		return nil
	}
	return err
}

// watermarks copies the high watermarks that have changed to their logs' marks.
// Its timer runs only while there are any.
type watermarks struct {
	dir *Dir

	mu      sync.Mutex // Taken after a Log's.
	changed []*Log
	timer   *time.Timer
	stopped bool
}

func (w *watermarks) add(l *Log) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.changed = append(w.changed, l)
	if w.timer == nil && !w.stopped {
		w.timer = time.AfterFunc(w.dir.settings().Replication.CheckpointInterval, func() {
			w.dir.syncs.submit(func() {
				if w.write() {
					_ = w.dir.fault(w.dir.marks.sync()) // The directory reports its own failure.
				}
			})
		})
	}
}

// write reports whether there may be something to sync.
func (w *watermarks) write() bool {
	w.mu.Lock()
	changed := w.changed
	w.changed = nil
	stopTimer(&w.timer)
	w.mu.Unlock()
	for _, l := range changed {
		if w.dir.Err() != nil {
			break
		}
		l.mu.Lock()
		l.watermarkQueued = false
		_ = w.dir.fault(l.markWatermark())
		l.mu.Unlock()
	}
	return len(changed) > 0 && w.dir.Err() == nil
}

func (w *watermarks) stop() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.stopped = true
	stopTimer(&w.timer)
}
