package delivery

import (
	"container/list"
	"context"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/kafkaerr"
	"github.com/klamm-io/klamm/internal/queue/window"
	"github.com/klamm-io/klamm/internal/replica"
)

// Partition is one share group on one leadership of a partition.
type Partition struct {
	cfg     Config
	origin  time.Time
	ctx     context.Context // ends when err is set
	cancel  context.CancelFunc
	unwatch func()
	tasks   sync.WaitGroup

	// mu is never held across a call to the log, whose watcher takes it.
	mu         sync.Mutex
	err        error
	settings   config.ShareGroup
	window     *window.Window // nil until loaded, and after it is dropped
	stateEpoch int32
	totals     Totals

	bounds replica.Bounds
	moved  bool // the log has changed since bounds were read
	barren span // where the last scan found nothing
	// changes counts the log's notices. Until it reaches loadedAt, a scan would find the tier still loading.
	changes, loadedAt uint64
	scanning          chan struct{} // closed when the scan under way ends

	loading    *call
	gathering  *call   // the next to begin, if anyone waits for it
	flying     []*call // in the order in which they began
	begun      Ticket  // calls to the store
	confirmed  Ticket  // the latest of them that succeeded
	answeredAt time.Duration
	writes     retry

	sending bool
	letters retry

	timer   *time.Timer
	timerAt time.Duration // 0 if it is not running

	waiters   list.List
	turn      *waiter // woken, and yet to acquire or cancel
	acquiring int
}

// Open returns a partition that loads its state at the first Acquire, and again
// if the group's offsets are reset. The caller must Close it.
func Open(cfg Config) *Partition {
	topic, partition := cfg.Log.Name()
	cfg.Logger = cfg.Logger.With("group", cfg.Key.Group, "topic", topic, "partition", partition)
	p := &Partition{cfg: cfg, origin: time.Now()}
	p.ctx, p.cancel = context.WithCancel(context.Background())
	p.unwatch = sync.OnceFunc(cfg.Log.Watch(p.logChanged))
	return p
}

// Err returns why the partition has ended for good, or nil.
func (p *Partition) Err() error {
	_, err := p.cfg.Log.Bounds()
	p.mu.Lock()
	defer p.mu.Unlock()
	p.end(err)
	return p.err
}

// Close ends the partition, and waits for the calls that it cancels. What was not stored is forgotten.
func (p *Partition) Close() {
	p.unwatch()
	p.mu.Lock()
	p.end(kafkaerr.New(kerr.NotLeaderForPartition, "this broker has stopped serving the partition to group %s", p.cfg.Key.Group))
	p.mu.Unlock()
	p.tasks.Wait()
}

// end does nothing if err is nil, or if the partition has ended already.
func (p *Partition) end(err error) {
	if err == nil || p.err != nil {
		return
	}
	p.err = err
	p.cancel()
	p.drop(err)
	if p.timer != nil {
		p.timer.Stop()
	}
	p.wake()
}

// drop forgets the window, and with it every lock.
func (p *Partition) drop(err error) {
	p.window, p.writes, p.letters = nil, retry{}, retry{}
	if p.gathering != nil {
		p.gathering.finish(err)
		p.gathering = nil
	}
}

// Acknowledge checks a holder's acknowledgements and applies all or none of them, without waiting.
func (p *Partition) Acknowledge(holder Holder, acks []Ack) Receipt {
	_, err := p.cfg.Log.Bounds()
	p.mu.Lock()
	defer p.mu.Unlock()
	p.end(err)
	if p.err != nil || len(acks) == 0 {
		return Receipt{err: p.err}
	}
	if p.window == nil {
		if err = window.CheckAcks(acks); err == nil {
			err = kafkaerr.New(kerr.InvalidRecordState, "member %s holds no record of the partition: its leader has changed, or its offsets were reset", holder.Member)
		}
		return Receipt{err: err}
	}
	now := p.refresh()
	defer p.advance(now)
	if err := p.window.Acknowledge(holder, acks, now); err != nil {
		return Receipt{err: err}
	}
	// A renewal stores nothing, but it waits too: only the leader's locks mean anything.
	return Receipt{call: p.gather()}
}

// Release gives up every record that a holder has. The deliveries count.
func (p *Partition) Release(holder Holder) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.window != nil {
		now := p.refresh()
		p.window.Release(holder)
		p.advance(now)
	}
}

// Stats describes the partition as it is now.
func (p *Partition) Stats() Stats {
	bounds, err := p.cfg.Log.Bounds()
	p.mu.Lock()
	defer p.mu.Unlock()
	stats := Stats{Start: -1, Totals: p.totals}
	if err != nil || p.window == nil {
		return stats
	}
	p.observe(bounds)
	p.advance(p.refresh())
	stats.Start, stats.Backlog = p.window.Start(), p.window.Backlog(p.readable())
	stats.InFlight, stats.Delayed, stats.Archiving = p.window.Counts()
	return stats
}

func (p *Partition) now() time.Duration { return time.Since(p.origin) }

// observe keeps the highest bounds, since two readers may report theirs in either order.
func (p *Partition) observe(b replica.Bounds) {
	p.bounds.Start = max(p.bounds.Start, b.Start)
	p.bounds.HighWatermark = max(p.bounds.HighWatermark, b.HighWatermark)
	p.bounds.LastStable = max(p.bounds.LastStable, b.LastStable)
}

// readable returns the end of what the group may read.
func (p *Partition) readable() int64 {
	if p.settings.ReadCommitted {
		return p.bounds.LastStable
	}
	return p.bounds.HighWatermark
}

// refresh brings a loaded window up to date with the settings, the log's start and the time, which it returns.
func (p *Partition) refresh() time.Duration {
	now := p.now()
	if settings := p.cfg.Settings(); settings != p.settings {
		p.settings, p.letters.at = settings, 0
		p.window.Configure(settings)
	}
	p.window.Trim(p.bounds.Start, now)
	p.window.Expire(now)
	return now
}

// advance starts whatever a change to the window calls for.
func (p *Partition) advance(now time.Duration) {
	if p.window != nil {
		p.startWrite(now)
		p.startLetters(now)
		if at, ok := p.window.Deadline(); ok {
			p.wakeAt(at, now)
		}
	}
	if p.acquiring == 0 { // else the end of an Acquire does it
		p.wake()
	}
}

// wakeAt makes the timer fire no later than at. It is never put off, which
// would cost a reset for each acknowledgement: it fires early and is set again.
func (p *Partition) wakeAt(at, now time.Duration) {
	if p.timerAt != 0 && p.timerAt <= at {
		return
	}
	p.timerAt = at
	if p.timer == nil {
		p.timer = time.AfterFunc(at-now, p.tick)
	} else {
		p.timer.Reset(at - now)
	}
}

func (p *Partition) tick() {
	_, err := p.cfg.Log.Bounds()
	p.mu.Lock()
	defer p.mu.Unlock()
	p.timerAt = 0
	p.end(err)
	if p.window != nil {
		p.advance(p.refresh())
	}
}

// The pause after a failed write or dead letter doubles between these.
const (
	firstRetry   = 100 * time.Millisecond
	longestRetry = 5 * time.Second
)

// retry paces the attempts at something that fails.
type retry struct{ at, pause time.Duration }

// failed reports whether this is the first failure in a row.
func (r *retry) failed(now time.Duration) bool {
	first := r.pause == 0
	r.pause = min(max(2*r.pause, firstRetry), longestRetry)
	r.at = now + r.pause
	return first
}
