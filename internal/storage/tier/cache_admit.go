package tier

import (
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/kafkaerr"
)

// Unless they lock it themselves, the methods here need c.mu.

// enqueue returns ErrLoading, unless the queue is full.
func (c *cache) enqueue(key pieceKey, pieces []piece, wake func()) error {
	d := c.queued[key]
	if d == nil {
		if len(c.queue) >= maxQueued {
			return kafkaerr.New(kerr.KafkaStorageError, "%d reads are already waiting for the tier", maxQueued)
		}
		d = &demand{key: key, pieces: pieces}
		c.queue, c.queued[key] = append(c.queue, d), d
	}
	d.askedAt, d.waiters = time.Now(), withWaiter(d.waiters, wake)
	return ErrLoading
}

func (c *cache) dequeue() *demand {
	d := c.queue[0]
	c.queue[0], c.queue = nil, c.queue[1:]
	delete(c.queued, d.key)
	return d
}

func (c *cache) isBusy() bool { return c.running+len(c.admitted) >= c.maxLoads() }

// admitQueued serves the demands in turn.
func (c *cache) admitQueued() {
	for len(c.queue) > 0 && !c.isBusy() {
		d := c.queue[0]
		if time.Since(d.askedAt) < queueLife && !c.admit(d) {
			c.retryLater()
			return
		}
		c.woken = append(c.woken, c.dequeue().waiters...)
	}
}

// admit starts loading what a demand lacks, if there is room, and passes its waiters on.
func (c *cache) admit(d *demand) bool {
	c.expire()
	var missing, own int64
	for _, p := range d.pieces {
		switch e := c.entries[p.key()]; {
		case e == nil:
			missing += p.cost()
		case e.err == nil:
			c.file(e, true)
			own += p.cost()
		}
	}
	// A demand may overfill a cache that others have not, or one larger than the cache would never be met.
	if c.evict(missing); missing > 0 && c.used-own >= c.limit {
		return false
	}
	var last *entry
	all := make([]*entry, len(d.pieces))
	for i, p := range d.pieces {
		if all[i] = c.entries[p.key()]; all[i] == nil {
			all[i] = c.add(p, 1)
		}
		if all[i].loading {
			last = all[i]
		}
	}
	if last != nil {
		c.keep(all, last)
		last.waiters, d.waiters = append(last.waiters, d.waiters...), nil
	}
	return true
}

// retryLater looks at the queue again when some entry may have expired.
func (c *cache) retryLater() {
	if c.timer == nil {
		c.timer = time.AfterFunc(patience/8, func() {
			c.mu.Lock()
			defer c.unlock()
			c.timer = nil
		})
	}
}

func (c *cache) add(p piece, depth int) *entry {
	e := &entry{piece: p, loading: true, depth: depth}
	c.entries[p.key()], c.used, c.admitted = e, c.used+p.cost(), append(c.admitted, e)
	return e
}

// prefetch keeps or loads a piece for a reader who is on the way to it, and
// reports whether there is room for more. It leaves half the cache to demands,
// and never goes before one. It returns the piece's manifest if it is a loaded
// one, and calls then if it starts the load.
func (c *cache) prefetch(p piece, depth int, then func()) (_ *manifest, more bool) {
	c.mu.Lock()
	defer c.unlock()
	if len(c.queue) > 0 || c.ctx.Err() != nil {
		return nil, false
	}
	if e := c.entries[p.key()]; e != nil {
		e.depth = max(e.depth, depth)
		c.file(e, true)
		return e.manifest, e.err == nil
	}
	if c.expire(); c.isBusy() || c.used-c.spentBytes+p.cost() > c.limit/2 {
		return nil, false
	}
	c.evict(p.cost())
	c.add(p, depth).waiters = withWaiter(nil, then)
	return nil, true
}

func (c *cache) depthOf(e *entry) int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return e.depth
}

func (c *cache) startLoads() {
	for len(c.admitted) > 0 && c.running < c.maxLoads() {
		e := c.admitted[0]
		c.admitted[0], c.admitted = nil, c.admitted[1:]
		c.running++
		c.loaders.Go(func() {
			loaded, err := c.load(c.ctx, e.piece)
			c.finish(e, loaded, err)
		})
	}
}

func (c *cache) finish(e *entry, loaded contents, err error) {
	c.mu.Lock()
	defer c.unlock()
	c.running--
	e.contents, e.err, e.loading = loaded, err, false
	e.of = nil // Or it would outlive its own entry, uncounted.
	c.woken, e.waiters = append(c.woken, e.waiters...), nil
	c.drop(e.keeps, 0)
	e.keeps = nil
	if c.file(e, true); err != nil {
		c.used -= e.cost()
		time.AfterFunc(failureLife, func() {
			c.mu.Lock()
			defer c.mu.Unlock()
			delete(c.entries, e.key())
		})
	}
}
