// Package courier carries the parts of requests from this broker to others.
//
// A part goes out at once if a connection to its broker is free, and otherwise shares the
// next call with those that wait beside it. Parts may overtake each other. A call is made
// again only if its connection proves to have been closed already. An idle courier has no goroutine.
package courier

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/klamm-io/klamm/internal/metadata"
	"github.com/klamm-io/klamm/internal/wire"
)

const (
	// maxCalls bounds the connections to one broker. A few keep one slow partition from holding up the rest.
	maxCalls = 8
	// A call takes no more parts once it has maxParts, MaxPartitions or maxBytes.
	maxParts, maxBytes = 256, 1 << 20
	// MaxPartitions is also the most that one part should have.
	MaxPartitions = 10_000
)

var (
	errNoLeader = errors.New("the partition has no leader")
	errGone     = errors.New("the broker has been fenced or has restarted")
	errClosed   = errors.New("this node is stopping")
)

// Config is what New needs.
type Config struct {
	// Listener names the inter-broker listener, whose protocol Dial speaks.
	Listener string
	Dial     func(ctx context.Context, address string) (net.Conn, error)
	ClientID string
	// Timeout bounds a call. It should let the other broker's own time-out come first.
	Timeout time.Duration
}

// Send makes one call with what take returns, and returns an answer for each partition in order.
type Send[T, R any] func(ctx context.Context, client *wire.Client, take func() []T) ([]R, error)

// Size is how much of a call a part takes. Bytes may be left out where it is small.
type Size struct{ Partitions, Bytes int }

// Courier carries parts of type T, and brings back an R for each of their partitions. It is safe for concurrent use.
type Courier[T, R any] struct {
	cfg     Config
	send    Send[T, R]
	calling sync.WaitGroup

	mu sync.Mutex
	// peers is nil once the courier is closed.
	peers map[int32]*peer[T, R]
}

// peer is one registration of a broker.
type peer[T, R any] struct {
	epoch   int64
	address string
	alive   context.Context
	end     context.CancelCauseFunc
	queue   []*Part[T, R]
	idle    []*wire.Client
	calls   int
}

// Part is one that has been started.
type Part[T, R any] struct {
	ctx   context.Context
	value T
	size  Size
	// answers and err are set when done closes.
	answers []R
	err     error
	done    chan struct{}
}

// New returns a courier that has no connections yet.
func New[T, R any](cfg Config, send Send[T, R]) *Courier[T, R] {
	return &Courier[T, R]{cfg: cfg, send: send, peers: map[int32]*peer[T, R]{}}
}

// Start queues a part. Once ctx has ended it is not sent, unless it has been already.
func (c *Courier[T, R]) Start(ctx context.Context, image *metadata.Image, to int32, size Size, value T) *Part[T, R] {
	pt := &Part[T, R]{ctx: ctx, value: value, size: size, done: make(chan struct{})}
	c.mu.Lock()
	defer c.mu.Unlock()
	p, err := c.peer(image.Broker(to), to)
	if err != nil {
		pt.finish(nil, err)
		return pt
	}
	if p.queue = append(p.queue, pt); p.calls < maxCalls {
		p.calls++
		c.calling.Go(func() { c.work(p) })
	}
	return pt
}

func (c *Courier[T, R]) peer(broker *metadata.Broker, id int32) (*peer[T, R], error) {
	switch p := c.peers[id]; {
	case c.peers == nil:
		return nil, errClosed
	case broker == nil:
		return nil, errNoLeader
	case p != nil && p.epoch >= broker.Epoch:
		return p, nil
	case p != nil:
		c.drop(id, errGone)
	}
	p := &peer[T, R]{epoch: broker.Epoch, address: broker.AddressOn(c.cfg.Listener)}
	p.alive, p.end = context.WithCancelCause(context.Background())
	c.peers[id] = p
	return p, nil
}

// Wait returns an answer for each partition, or why there is no answer.
func (pt *Part[T, R]) Wait() ([]R, error) {
	select {
	case <-pt.done:
		return pt.answers, pt.err
	case <-pt.ctx.Done():
		return nil, pt.ctx.Err()
	}
}

func (pt *Part[T, R]) finish(answers []R, err error) {
	pt.answers, pt.err = answers, err
	close(pt.done)
}

func (c *Courier[T, R]) work(p *peer[T, R]) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for len(p.queue) > 0 {
		count := 0
		for partitions, bytes := 0, 0; count < min(len(p.queue), maxParts) && partitions < MaxPartitions && bytes < maxBytes; count++ {
			partitions, bytes = partitions+p.queue[count].size.Partitions, bytes+p.queue[count].size.Bytes
		}
		parts := slices.Clone(p.queue[:count])
		p.queue = slices.Delete(p.queue, 0, count)
		var client *wire.Client
		if last := len(p.idle) - 1; last >= 0 {
			client, p.idle = p.idle[last], p.idle[:last]
		} else {
			client = wire.NewClient(wire.ClientConfig{Dial: c.cfg.Dial, Address: p.address, ClientID: c.cfg.ClientID})
		}
		c.mu.Unlock()
		c.call(p.alive, client, parts)
		c.mu.Lock()
		if p.idle = append(p.idle, client); p.alive.Err() != nil {
			client.Close()
		}
	}
	p.calls--
}

func (c *Courier[T, R]) call(ctx context.Context, client *wire.Client, parts []*Part[T, R]) {
	ctx, cancel := context.WithTimeout(ctx, c.cfg.Timeout)
	defer cancel()
	var partitions int
	take := func() (values []T) {
		parts, partitions = slices.DeleteFunc(parts, func(pt *Part[T, R]) bool { return pt.ctx.Err() != nil }), 0
		for _, pt := range parts {
			values, partitions = append(values, pt.value), partitions+pt.size.Partitions
		}
		return values
	}
	answers, err := c.send(ctx, client, take)
	if errors.Is(err, wire.ErrStale) {
		answers, err = c.send(ctx, client, take)
	}
	if err == nil && len(answers) != partitions {
		err = fmt.Errorf("a broker answered for %d partitions of %d", len(answers), partitions)
	}
	for _, pt := range parts {
		if err != nil {
			pt.finish(nil, err)
		} else {
			pt.finish(slices.Clip(answers[:pt.size.Partitions]), nil)
			answers = answers[pt.size.Partitions:]
		}
	}
}

// DropGone ends the calls to brokers that no longer lead anything, which may never answer.
func (c *Courier[T, R]) DropGone(image *metadata.Image) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for id, p := range c.peers {
		if broker := image.Broker(id); broker == nil || broker.Fenced || broker.Epoch != p.epoch {
			c.drop(id, errGone)
		}
	}
}

// drop needs c.mu. What is queued fails as its turn comes.
func (c *Courier[T, R]) drop(id int32, cause error) {
	p := c.peers[id]
	p.end(cause)
	for _, client := range p.idle {
		client.Close()
	}
	delete(c.peers, id)
}

// Close ends all calls, and fails the parts that wait or come later.
func (c *Courier[T, R]) Close() {
	c.mu.Lock()
	for id := range c.peers {
		c.drop(id, errClosed)
	}
	c.peers = nil
	c.mu.Unlock()
	c.calling.Wait()
}
