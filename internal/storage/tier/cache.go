package tier

import (
	"container/list"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/kafkaerr"
)

const (
	// patience is how long a piece is kept for a reader who is expected to come back to it.
	patience = 2 * time.Second
	// failureLife is how long a failed load answers for the store.
	failureLife = time.Second
	// maxQueued bounds the reads that wait to be loaded, and queueLife how long one does so unasked.
	maxQueued = 10_000
	queueLife = 10 * time.Second
)

// entry is a piece that is loading, loaded or has just failed. Its contents may be read while it is held.
type entry struct {
	piece
	contents
	loading bool
	err     error
	waiters []func()
	holders int
	// keeps is held until this entry has loaded, for a reader that needs them together.
	keeps []*entry
	// depth is how many chunks a reader of this one has earned to be read ahead.
	depth int
	// A loaded entry that nobody holds is in one of the lists.
	in      *list.List
	element *list.Element
	since   time.Time
}

// demand is the pieces that one read needs at the same time. They are given room
// together, or two readers could each keep half of what the other needs.
type demand struct {
	// key is the first piece that was missing.
	key     pieceKey
	pieces  []piece
	waiters []func()
	askedAt time.Time
}

// cache loads each piece once, however many want it, and keeps what it has room for.
type cache struct {
	limit    int64
	maxLoads func() int
	load     func(context.Context, piece) (contents, error)
	ctx      context.Context
	cancel   context.CancelFunc
	loaders  sync.WaitGroup

	mu      sync.Mutex
	entries map[pieceKey]*entry
	// wanted has what a reader is expected to come for, and spent the rest, which
	// alone is evicted. Both are oldest first.
	wanted, spent list.List
	// used counts all entries, and the others those that are held and spent.
	used, heldBytes, spentBytes int64
	// queue has the demands that have no room yet, and admitted the entries that have no loader yet.
	queue    []*demand
	queued   map[pieceKey]*demand
	admitted []*entry
	running  int
	// timer runs while the queue waits for room.
	timer *time.Timer
	// woken is called once the lock is released.
	woken []func()
}

func newCache(limit int64, maxLoads func() int, load func(context.Context, piece) (contents, error)) *cache {
	c := &cache{limit: limit, maxLoads: maxLoads, load: load, entries: map[pieceKey]*entry{}, queued: map[pieceKey]*demand{}}
	c.ctx, c.cancel = context.WithCancel(context.Background())
	return c
}

// unlock first starts whatever has become possible. Readers are woken by another
// goroutine, since the caller may hold a lock that they need.
func (c *cache) unlock() {
	c.admitQueued()
	c.startLoads()
	woken := c.woken
	c.woken = nil
	c.mu.Unlock()
	if len(woken) > 0 {
		go func() {
			for _, wake := range woken {
				wake()
			}
		}()
	}
}

func (c *cache) close() {
	c.mu.Lock()
	c.cancel()
	for len(c.queue) > 0 {
		c.woken = append(c.woken, c.dequeue().waiters...)
	}
	c.unlock()
	c.loaders.Wait()
}

// hold returns the entries of all the pieces. If any is not loaded, it sees to
// that, and returns ErrLoading. wake may be nil.
func (c *cache) hold(pieces []piece, wake func()) ([]*entry, error) {
	c.mu.Lock()
	defer c.unlock()
	if c.ctx.Err() != nil {
		return nil, kafkaerr.New(kerr.KafkaStorageError, "the tier is closed, since the node is stopping")
	}
	found := make([]*entry, len(pieces))
	var awaited *entry
	for i, p := range pieces {
		switch found[i] = c.entries[p.key()]; {
		case found[i] == nil:
			return nil, c.enqueue(p.key(), pieces, wake)
		case found[i].err != nil:
			return nil, found[i].err
		case found[i].loading:
			awaited = found[i]
		}
	}
	if awaited != nil {
		c.keep(found, awaited)
		awaited.waiters = withWaiter(awaited.waiters, wake)
		return nil, ErrLoading
	}
	for _, e := range found {
		c.take(e)
	}
	return found, nil
}

// keep holds some entries until one of them has loaded.
func (c *cache) keep(entries []*entry, until *entry) {
	for _, e := range entries {
		if e != until && !slices.Contains(until.keeps, e) {
			c.take(e)
			until.keeps = append(until.keeps, e)
		}
	}
}

func withWaiter(waiters []func(), wake func()) []func() {
	if wake == nil {
		return waiters
	}
	return append(waiters, wake)
}

// holdIfLoaded returns nil rather than load anything.
func (c *cache) holdIfLoaded(key pieceKey) *entry {
	c.mu.Lock()
	defer c.mu.Unlock()
	e := c.entries[key]
	if e == nil || e.loading || e.err != nil {
		return nil
	}
	c.take(e)
	return e
}

func (c *cache) take(e *entry) {
	if e.holders++; e.holders == 1 {
		c.unlist(e)
		c.heldBytes += e.cost()
	}
}

// release ends a hold on each entry. The reader will not come back to the first spent of them.
func (c *cache) release(entries []*entry, spent int) {
	c.mu.Lock()
	defer c.unlock()
	c.drop(entries, spent)
}

func (c *cache) drop(entries []*entry, spent int) {
	for i, e := range entries {
		if e.holders--; e.holders == 0 {
			c.heldBytes -= e.cost()
			c.file(e, i >= spent)
		}
	}
	c.evict(0)
}

// isCrowded reports whether readers hold so much that no more should be held for long.
func (c *cache) isCrowded() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.heldBytes > c.limit/2
}

// file puts an entry at the end of a list, if it belongs in one.
func (c *cache) file(e *entry, wanted bool) {
	if e == nil || e.loading || e.err != nil || e.holders > 0 {
		return
	}
	c.unlist(e)
	if e.in, e.since = &c.wanted, time.Now(); !wanted {
		e.in, c.spentBytes = &c.spent, c.spentBytes+e.cost()
	}
	e.element = e.in.PushBack(e)
}

func (c *cache) unlist(e *entry) {
	if e.in == &c.spent {
		c.spentBytes -= e.cost()
	}
	if e.in != nil {
		e.in.Remove(e.element)
		e.in, e.element = nil, nil
	}
}

func oldest(entries *list.List) *entry {
	if front := entries.Front(); front != nil {
		e, _ := front.Value.(*entry)
		return e
	}
	return nil
}

// expire gives up on the readers that have not come back.
func (c *cache) expire() {
	for e := oldest(&c.wanted); e != nil && time.Since(e.since) >= patience; e = oldest(&c.wanted) {
		c.file(e, false)
	}
}

// evict makes room, as far as it can.
func (c *cache) evict(room int64) {
	for e := oldest(&c.spent); e != nil && c.used+room > c.limit; e = oldest(&c.spent) {
		c.unlist(e)
		delete(c.entries, e.key())
		c.used -= e.cost()
		returnBuffer(e.buffer)
	}
}
