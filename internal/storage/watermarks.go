package storage

import "github.com/klamm-io/klamm/internal/disk"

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
		l.dir.watermarks.add(l, l.dir.settings().Replication.CheckpointInterval)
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

func (d *Dir) saveWatermarks() {
	if d.markWatermarks() {
		_ = d.fault(d.marks.sync()) // The directory reports its own failure.
	}
}

// markWatermarks copies the high watermarks that have changed to their logs'
// marks, and reports whether there may be something to sync.
func (d *Dir) markWatermarks() bool {
	changed := d.watermarks.take()
	for _, l := range changed {
		if d.Err() != nil {
			break
		}
		l.mu.Lock()
		if l.dir == d { // It may have moved.
			l.watermarkQueued = false
			_ = d.fault(l.markWatermark())
		}
		l.mu.Unlock()
	}
	return len(changed) > 0 && d.Err() == nil
}
