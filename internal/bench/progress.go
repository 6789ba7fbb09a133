package bench

import (
	"context"
	"errors"
	"fmt"
	"time"
)

const progressInterval = 100 * time.Millisecond

// ErrStalled means that records were waiting and none moved for Config.Timeout.
var ErrStalled = errors.New("stalled")

// Phase names a part of a run.
type Phase string

// The phases, in order.
const (
	PhaseProduce Phase = "produce"
	PhaseConsume Phase = "consume"
)

// Progress says how far the current phase has come.
type Progress struct {
	Phase    Phase
	Records  int64
	Elapsed  time.Duration
	Fraction float64 // From 0 to 1.
}

// watch reports progress until ctx ends, and fails if the run stalls.
func (r *run) watch(ctx context.Context) error {
	ticker := time.NewTicker(progressInterval)
	defer ticker.Stop()
	writes := stallClock{since: r.began}
	reads := writes
	for {
		var now time.Time
		select {
		case <-ctx.Done():
			return nil
		case now = <-ticker.C:
		}
		progress := r.progress(now)
		r.Progress(progress)

		acked, sent := r.acked.Load(), r.sent.Load()
		read := r.followed.Load()
		if progress.Phase == PhaseConsume {
			read = progress.Records
		}
		if writes.stalledFor(now, acked, sent) >= r.Timeout {
			return fmt.Errorf("%w for %s, with %d of %d records acknowledged", ErrStalled, r.Timeout, acked, sent)
		}
		if reads.stalledFor(now, read, acked) >= r.Timeout {
			return fmt.Errorf("%w for %s, with %d of %d records read back", ErrStalled, r.Timeout, read, acked)
		}
	}
}

func (r *run) progress(now time.Time) Progress {
	if began := r.rereadBegan.Load(); began != nil {
		records := r.reread.Load()
		return Progress{PhaseConsume, records, now.Sub(*began), float64(records) / float64(r.acked.Load())}
	}
	p := Progress{Phase: PhaseProduce, Records: r.acked.Load(), Elapsed: now.Sub(r.began)}
	if r.Records > 0 {
		p.Fraction = float64(p.Records) / float64(r.Records)
	} else {
		p.Fraction = min(1, p.Elapsed.Seconds()/r.Duration.Seconds())
	}
	return p
}

// stallClock times how long a count has stood still short of its goal.
type stallClock struct {
	count int64
	since time.Time
}

func (c *stallClock) stalledFor(now time.Time, count, goal int64) time.Duration {
	if count != c.count || count >= goal {
		c.count, c.since = count, now
	}
	return now.Sub(c.since)
}
