package storage

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/disk"
	"github.com/klamm-io/klamm/internal/sleep"
	"github.com/klamm-io/klamm/internal/storage/compact"
)

const (
	// cleanRetryDelay spaces the attempts at a cleaning that fails.
	cleanRetryDelay = time.Minute
	// maxCleanerPause bounds one wait for the throttle, so that a raised rate is soon noticed.
	maxCleanerPause = time.Second
)

// errAbandoned ends a cleaning whose log has changed under it.
var errAbandoned = errors.New("the cleaning was abandoned")

// cleaner compacts a node's logs, in the order in which they ask for a review.
type cleaner struct {
	dirs    *Dirs
	workers workers
	// spawn returns the context of one cleaning, which stop ends too.
	spawn func() (context.Context, context.CancelFunc)
	stop  context.CancelFunc

	mu sync.Mutex
	// debt is the bytes that the throttle has yet to allow, as of a time.
	debt float64
	asOf time.Time
}

func newCleaner(ds *Dirs) *cleaner {
	ctx, stop := context.WithCancel(context.Background())
	return &cleaner{dirs: ds, stop: stop, spawn: func() (context.Context, context.CancelFunc) { return context.WithCancel(ctx) }}
}

// charge counts bytes read or written, and waits until the throttle allows them.
func (c *cleaner) charge(ctx context.Context, bytes int) error {
	c.dirs.metrics.cleanerBytes.Add(float64(bytes))
	for pause := c.owe(bytes); pause > 0 && sleep.For(ctx, pause); {
		pause = c.owe(0)
	}
	if ctx.Err() != nil {
		return errAbandoned
	}
	return nil
}

func (c *cleaner) owe(bytes int) time.Duration {
	rate, now := c.dirs.metadata.settings().Cleaner.BytesPerSecond, time.Now()
	c.mu.Lock()
	defer c.mu.Unlock()
	if !(rate > 0) {
		c.debt = 0
		return 0
	}
	c.debt, c.asOf = max(c.debt-rate*now.Sub(c.asOf).Seconds(), 0)+float64(bytes), now
	return time.Duration(min(c.debt/rate, maxCleanerPause.Seconds()) * float64(time.Second)).Truncate(time.Millisecond)
}

// reviewSoon has the cleaner look at the log after its backoff. It needs l.mu.
func (l *Log) reviewSoon() {
	c, backoff := &l.compaction, l.dir.settings().Cleaner.Backoff
	if (!c.soon || c.backoff != backoff) && (l.Settings().Compact || c.due > 0) {
		l.reviewIn(max(backoff, time.Millisecond))
		c.soon, c.backoff = c.timer != nil, backoff
	}
}

// reviewIn needs l.mu.
func (l *Log) reviewIn(wait time.Duration) {
	c := &l.compaction
	if stopTimer(&c.timer); wait == config.Forever || c.stopped || len(l.segments) == 0 {
		return
	}
	c.timer = time.AfterFunc(wait, func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.queueReview()
	})
}

// queueReview needs l.mu.
func (l *Log) queueReview() {
	c, threads := &l.compaction, l.dir.settings().Cleaner.Threads
	c.soon = false
	if stopTimer(&c.timer); threads > 0 && !c.queued && !c.stopped {
		// A review under way queues the next itself, so that two never take two threads.
		if c.queued = true; c.cancel == nil {
			l.submitReview(threads)
		}
	}
}

func (l *Log) submitReview(threads int) {
	l.dir.cleaner.workers.setLimit(max(threads, 1))
	l.dir.cleaner.workers.submit(l.review)
}

// review does what the log needs, and arranges for the next review.
func (l *Log) review() {
	ctx, cancel := l.Dir().cleaner.spawn()
	defer cancel()
	l.cleaning.enter()
	defer l.cleaning.leave()
	c := &l.compaction
	l.mu.Lock()
	c.queued, c.cancel = false, cancel
	l.mu.Unlock()

	plan, err := l.planCleaning()
	cleans := err == nil && (plan.Limit > 0 || plan.Expire)
	if cleans {
		err = l.clean(ctx, plan.Limit)
	}
	abandoned := errors.Is(err, errAbandoned) || ctx.Err() != nil
	if !abandoned {
		l.report("compaction", err)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	c.cancel, c.failed = nil, err != nil && !abandoned
	if due := plan.Due; due != c.due && ctx.Err() == nil || cleans {
		c.due = due
		l.dir.syncs.submit(l.notify) // Whoever waits at l.cleaning may hold a lock that Notify needs.
	}
	switch {
	case c.failed:
		// The flag keeps appends from bringing the next attempt forward.
		l.reviewIn(cleanRetryDelay)
		c.queued, c.soon = false, c.timer != nil
	case c.queued:
		l.submitReview(l.dir.settings().Cleaner.Threads)
	case cleans && err == nil:
		l.queueReview()
	case abandoned:
		l.reviewSoon()
	case !c.soon:
		l.reviewIn(plan.Wait)
	}
}

// planCleaning rolls the last segment if the plan needs that. A damaged log gets no plan.
func (l *Log) planCleaning() (compact.Plan, error) {
	l.maintaining.enter()
	defer l.maintaining.leave()
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.usable() != nil || l.compaction.stopped || len(l.damage) > 0 || l.dir.settings().Cleaner.Threads == 0 {
		return compact.Plan{Wait: config.Forever}, nil
	}
	l.queueBound()
	nowMs := time.Now().UnixMilli()
	plan := l.survey().Plan(l.Settings(), nowMs)
	if !plan.Roll {
		return plan, nil
	}
	err := l.dir.fault(l.roll(l.offsets.End, nowMs))
	return l.survey().Plan(l.Settings(), nowMs), err
}

// survey needs l.mu.
func (l *Log) survey() *compact.Survey {
	c := &l.compaction
	// A cut may have reopened a transaction since the owner last called Commit.
	stable := min(c.committed, l.txns.oldest())
	survey := &compact.Survey{Cleaned: l.cleanedEnd(), Bound: c.saved.bound, Committed: stable, Wanted: c.wanted, Tombstones: c.saved.tombstones}
	for _, s := range l.segments {
		firstMs := s.createdMs
		if s.firstTimestamp >= 0 {
			firstMs = s.firstTimestamp
		}
		survey.Segments = append(survey.Segments, compact.Segment{Base: s.base, End: s.end.offset, Bytes: s.end.pos, FirstMs: firstMs, LatestMs: s.retentionMs()})
	}
	return survey
}

// stopCleaning abandons the cleaning under way, waits for it, and admits no other.
func (l *Log) stopCleaning() {
	l.mu.Lock()
	c := &l.compaction
	c.stopped = true
	if stopTimer(&c.timer); c.cancel != nil {
		c.cancel()
	}
	l.mu.Unlock()
	l.cleaning.enter()
	l.cleaning.leave()
}

// census returns how many compacted logs cannot be cleaned, and the greatest delay of any.
func (c *cleaner) census() (uncleanable int, delay time.Duration) {
	var logs []*Log
	for _, d := range c.dirs.logDirs {
		logs = append(logs, d.allLogs()...)
	}
	for _, l := range logs {
		if settings := l.Settings(); settings.Compact {
			l.mu.Lock()
			if l.compaction.failed || len(l.damage) > 0 {
				uncleanable++
			}
			delay = max(delay, l.survey().Plan(settings, time.Now().UnixMilli()).Delay)
			l.mu.Unlock()
		}
	}
	return uncleanable, delay
}

// stagingFault takes note of a failure on a file that nothing depends on yet, which leaves the directory online.
func (d *Dir) stagingFault(err error) error {
	if disk.IsFull(err) {
		d.trash.empty()
	}
	return err
}
