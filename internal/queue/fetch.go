package queue

import (
	"context"
	"sync"
	"time"

	"github.com/klamm-io/klamm/internal/metadata"
	"github.com/klamm-io/klamm/internal/queue/delivery"
	"github.com/klamm-io/klamm/internal/queue/source"
	"github.com/klamm-io/klamm/internal/sleep"
)

// Clients acknowledge only between fetches, and franz-go fetches again as soon as its records are polled. A long poll
// would then keep its acknowledgements from everyone who waits for a lock or a key. So the fetch of a session that holds
// records waits only a part of the time since it last got or acknowledged any, and less if it alone is in the way.
const (
	minHoldingWait, holdingParts = 5 * time.Millisecond, 4
	minBlockedWait, blockedParts = 2 * time.Millisecond, 8
)

// Fetch is what a ShareFetch asks for. With no MaxRecords it acquires nothing and does not wait.
type Fetch struct {
	Forgotten                                 []metadata.PartitionKey
	MaxWait                                   time.Duration
	MinBytes, MaxBytes, MaxRecords, BatchSize int
	// Strict forbids passing MaxRecords to finish a batch.
	Strict bool
	// Watch returns a context that also ends if the caller hangs up. It is called only for a wait, at most once, and perhaps from another goroutine.
	Watch func(context.Context) (watched context.Context, stop func())
}

// sitOut waits for nothing but the end of the fetch's time.
func (f *Fetch) sitOut(ctx context.Context) {
	ctx, stop := f.Watch(ctx)
	defer stop()
	sleep.For(ctx, f.MaxWait)
}

// unwatchedWait is how long a fetch waits for the state's store before it begins to watch its caller. One that has
// hung up must acquire nothing, or the fetches given up during an outage would use up deliveries that nobody got.
const unwatchedWait = 50 * time.Millisecond

// watchSoon has hungUp called if the caller hangs up. It begins to watch after unwatchedWait, or when now is called.
func (f *Fetch) watchSoon(ctx context.Context, hungUp func()) (now, stop func()) {
	var once sync.Once
	unwatch := func() {}
	now = func() {
		once.Do(func() {
			var watched context.Context
			watched, unwatch = f.Watch(ctx)
			context.AfterFunc(watched, hungUp)
		})
	}
	timer := time.AfterFunc(unwatchedWait, now)
	return now, func() {
		timer.Stop()
		once.Do(func() {})
		unwatch()
	}
}

// fetch acquires records, and waits for them if it must.
func (x *exchange) fetch(ctx context.Context) {
	deadline := x.began.Add(max(x.Fetch.MaxWait, 0))
	ctx, cancel := context.WithDeadline(ctx, deadline.Add(storeWait))
	defer cancel()
	watch, stop := x.Fetch.watchSoon(ctx, cancel)
	defer stop()
	if len(x.visits) > 1 {
		for i := range x.visits {
			if v := &x.visits[i]; v.open() && !v.seat.served.Load() {
				v.lane.Load() // Together, and not each after the other.
			}
		}
	}
	gathers := x.Fetch.MinBytes > 1 && x.Fetch.MaxWait > 0 && !x.enough()
	if gathers {
		x.confirm(ctx)
	} else {
		if x.acquire(ctx); x.records == 0 && x.confirm(ctx) {
			x.acquire(ctx) // Locks and keys come free only once their acknowledgements are durable.
		}
		if x.hasNews() || x.Fetch.MaxWait <= 0 {
			return
		}
	}
	watch()
	if gathers {
		if !x.gather(ctx, deadline) {
			return
		}
		x.acquire(ctx)
	}
	wake := make(chan struct{}, 1)
	for woken := true; woken && !x.hasNews(); {
		woken = x.await(ctx, wake, x.cutShort(deadline))
	}
}

// await acquires when a partition gives the fetch its turn, and reports whether one did.
func (x *exchange) await(ctx context.Context, wake chan struct{}, deadline time.Time) bool {
	for i := range x.visits {
		if v := &x.visits[i]; v.open() {
			defer v.lane.Await(wake)()
		}
	}
	if !x.sleep(ctx, wake, deadline) {
		return false
	}
	x.recheckAccess()
	x.acquire(ctx)
	return true
}

// cutShort returns when to stop waiting, which is early if the session holds records.
func (x *exchange) cutShort(deadline time.Time) time.Time {
	var holds, blocked bool
	for i := range x.visits {
		holds, blocked = holds || x.visits[i].Holds, blocked || x.visits[i].Blocked
	}
	if !holds {
		return deadline
	}
	if x.holdingSince.IsZero() {
		x.holdingSince = x.began
	}
	held := x.began.Sub(x.holdingSince)
	wait := max(held/holdingParts, minHoldingWait)
	if blocked {
		wait = max(held/blockedParts, minBlockedWait)
	}
	return x.began.Add(min(wait, deadline.Sub(x.began)))
}

// sleep reports whether it was woken.
func (x *exchange) sleep(ctx context.Context, wake <-chan struct{}, deadline time.Time) bool {
	timer := time.NewTimer(time.Until(deadline))
	defer timer.Stop()
	select {
	case <-wake:
		return ctx.Err() == nil && time.Now().Before(deadline)
	case <-timer.C:
	case <-x.over:
	case <-ctx.Done():
	}
	return false
}

// open reports whether the visit may still get records.
func (v *visit) open() bool { return v.fetches && v.Err == nil }

// hasNews reports whether the client should be answered now. An error that it has heard of does not hold up the other partitions' wait.
func (x *exchange) hasNews() bool {
	open := false
	for i := range x.visits {
		v := &x.visits[i]
		if v.Records > 0 || v.AckErr != nil || v.Err != nil && !v.seat.failed.Load() {
			return true
		}
		open = open || v.open()
	}
	return !open
}

// recheckAccess lets a revocation reach a fetch that has waited.
func (x *exchange) recheckAccess() {
	for i := range x.visits {
		if v := &x.visits[i]; v.open() {
			v.Err = x.Access(v.Key.Topic)
		}
	}
}

// acquire offers each partition what is left of the fetch's limits.
func (x *exchange) acquire(ctx context.Context) {
	f := x.Fetch
	for i := range x.visits {
		v := &x.visits[i]
		if x.records >= f.MaxRecords || x.records > 0 && x.bytes >= f.MaxBytes || ctx.Err() != nil {
			break
		}
		if !v.open() {
			continue
		}
		v.Delivery, v.Err = v.lane.Acquire(ctx, x.session.holder, delivery.Want{
			MaxRecords: f.MaxRecords - x.records, MaxBytes: max(f.MaxBytes-x.bytes, 0), BatchSize: f.BatchSize, Strict: f.Strict,
			AtLeastOne: x.records == 0, Fresh: !v.seat.served.Load(), Arrived: v.arrived,
		})
		switch {
		case v.Err == nil:
			v.seat.served.Store(true)
		case ctx.Err() != nil:
			v.Err = nil // The fetch's time is up, which is no fault of the partition's.
		}
		if v.Records > 0 {
			x.records, x.bytes, x.holdingSince = x.records+v.Records, x.bytes+v.Payload.Len(), time.Time{}
		}
	}
}

// gather waits for MinBytes before anything is acquired, so that no lock runs meanwhile.
// It reports whether the caller is still there.
func (x *exchange) gather(ctx context.Context, deadline time.Time) bool {
	grown := make(chan struct{}, 1)
	for i := range x.visits {
		if v := &x.visits[i]; v.open() {
			defer v.lane.log.Watch(func() {
				select {
				case grown <- struct{}{}:
				default:
				}
			})()
		}
	}
	for waiting := true; waiting; {
		waiting = !x.hasNews() && !x.enough() && x.sleep(ctx, grown, deadline)
	}
	x.recheckAccess()
	select {
	case <-x.over:
		return false
	default:
		return ctx.Err() == nil
	}
}

// enough estimates whether MinBytes or MaxRecords could be had, by taking the available records for the
// last of their log. A partition that is not loaded or cannot be read counts as enough: Acquire sees to it.
func (x *exchange) enough() bool {
	records, bytes := int64(x.Fetch.MaxRecords), min(x.Fetch.MinBytes, x.Fetch.MaxBytes)
	committed := x.session.settings.get().ReadCommitted
	for i := range x.visits {
		v := &x.visits[i]
		if !v.open() {
			continue
		}
		stats := v.lane.Stats()
		bounds, err := v.lane.log.Bounds()
		available := stats.Backlog - stats.InFlight - stats.Delayed - stats.Archiving
		if records -= available; err != nil || stats.Start < 0 || records <= 0 {
			return true
		}
		if available <= 0 {
			continue
		}
		end := bounds.HighWatermark
		if committed {
			end = bounds.LastStable
		}
		batches, err := v.lane.log.Scan(source.Scan{From: max(end-available, bounds.Start), Committed: committed, MaxRecords: int(available), MaxBytes: bytes})
		for _, b := range batches {
			bytes -= b.Bytes
		}
		if err != nil || bytes <= 0 || len(batches) > 0 && batches[len(batches)-1].Last < end-1 {
			return true
		}
	}
	return false
}
