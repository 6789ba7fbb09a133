package storage

import (
	"time"

	"github.com/klamm-io/klamm/internal/record"
)

// Postpone notes a batch that is being refused with a retriable error, so that
// its producer's next batch cannot overtake the retry.
func (l *Log) Postpone(b record.Batch, now time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if _, err := l.producers.check(b, l.offsets.End); err == nil && !l.closed {
		l.producers.expect(b, now.UnixMilli())
	}
}
