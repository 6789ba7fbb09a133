package txn

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/metadata"
	"github.com/klamm-io/klamm/internal/wire"
)

const (
	// maxCalls bounds the connections to one broker. A few keep one slow partition from holding up the rest.
	maxCalls = 8
	// A call takes no more parts once it has this many, or this many partitions.
	maxParts, maxPartitions = 256, 10_000
	// callTimeout lets the other broker's own time-out come first.
	callTimeout = commitTimeout + 2*time.Second
)

var (
	errNoLeader = errors.New("the partition has no leader")
	errGone     = errors.New("the broker has been fenced or has restarted")
	errClosed   = errors.New("this node is stopping")
)

// send makes one call with what take returns, and returns a code for each partition in order.
type send[T any] func(ctx context.Context, client *wire.Client, take func() []T) ([]int16, error)

// batcher carries parts of a request to other brokers. Those that find every connection busy share the next call.
type batcher[T any] struct {
	dial     func(context.Context, string) (net.Conn, error)
	listener string
	send     send[T]
	calling  sync.WaitGroup

	mu sync.Mutex
	// peers is nil once the batcher is closed.
	peers map[int32]*peer[T]
}

// peer is one registration of a broker.
type peer[T any] struct {
	epoch   int64
	address string
	alive   context.Context
	end     context.CancelCauseFunc
	queue   []*part[T]
	idle    []*wire.Client
	calls   int
}

type part[T any] struct {
	ctx        context.Context
	value      T
	partitions int
	// errs and err are set when done closes.
	errs []error
	err  error
	done chan struct{}
}

func newBatcher[T any](cfg Config, send send[T]) *batcher[T] {
	return &batcher[T]{dial: cfg.Dial, listener: cfg.Listener, send: send, peers: map[int32]*peer[T]{}}
}

// start queues a part. Once ctx has ended it is not sent, unless it has been already.
func (b *batcher[T]) start(ctx context.Context, image *metadata.Image, to int32, partitions int, value T) *part[T] {
	pt := &part[T]{ctx: ctx, value: value, partitions: partitions, done: make(chan struct{})}
	b.mu.Lock()
	defer b.mu.Unlock()
	p, err := b.peer(image.Broker(to), to)
	if err != nil {
		pt.finish(nil, err)
		return pt
	}
	if p.queue = append(p.queue, pt); p.calls < maxCalls {
		p.calls++
		b.calling.Go(func() { b.work(p) })
	}
	return pt
}

func (b *batcher[T]) peer(broker *metadata.Broker, id int32) (*peer[T], error) {
	switch p := b.peers[id]; {
	case b.peers == nil:
		return nil, errClosed
	case broker == nil:
		return nil, errNoLeader
	case p != nil && p.epoch >= broker.Epoch:
		return p, nil
	case p != nil:
		b.drop(id, errGone)
	}
	p := &peer[T]{epoch: broker.Epoch, address: broker.AddressOn(b.listener)}
	p.alive, p.end = context.WithCancelCause(context.Background())
	b.peers[id] = p
	return p, nil
}

// wait returns an error or nil for each partition, or why there is no answer.
func (pt *part[T]) wait() ([]error, error) {
	select {
	case <-pt.done:
		return pt.errs, pt.err
	case <-pt.ctx.Done():
		return nil, pt.ctx.Err()
	}
}

func (pt *part[T]) finish(codes []int16, err error) {
	for _, code := range codes {
		pt.errs = append(pt.errs, kerr.ErrorForCode(code))
	}
	pt.err = err
	close(pt.done)
}

func (b *batcher[T]) work(p *peer[T]) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for len(p.queue) > 0 {
		count := 0
		for partitions := 0; count < min(len(p.queue), maxParts) && partitions < maxPartitions; count++ {
			partitions += p.queue[count].partitions
		}
		parts := slices.Clone(p.queue[:count])
		p.queue = slices.Delete(p.queue, 0, count)
		var client *wire.Client
		if last := len(p.idle) - 1; last >= 0 {
			client, p.idle = p.idle[last], p.idle[:last]
		} else {
			client = wire.NewClient(wire.ClientConfig{Dial: b.dial, Address: p.address, ClientID: "klamm-transactions"})
		}
		b.mu.Unlock()
		b.call(p.alive, client, parts)
		b.mu.Lock()
		if p.idle = append(p.idle, client); p.alive.Err() != nil {
			client.Close()
		}
	}
	p.calls--
}

func (b *batcher[T]) call(ctx context.Context, client *wire.Client, parts []*part[T]) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	var partitions int
	take := func() (values []T) {
		parts, partitions = slices.DeleteFunc(parts, func(pt *part[T]) bool { return pt.ctx.Err() != nil }), 0
		for _, pt := range parts {
			values, partitions = append(values, pt.value), partitions+pt.partitions
		}
		return values
	}
	codes, err := b.send(ctx, client, take)
	if errors.Is(err, wire.ErrStale) {
		codes, err = b.send(ctx, client, take)
	}
	if err == nil && len(codes) != partitions {
		err = fmt.Errorf("a broker answered for %d partitions of %d", len(codes), partitions)
	}
	for _, pt := range parts {
		if err != nil {
			pt.finish(nil, err)
		} else {
			pt.finish(codes[:pt.partitions], nil)
			codes = codes[pt.partitions:]
		}
	}
}

// dropGone ends the calls to brokers that no longer lead anything, which may never answer.
func (b *batcher[T]) dropGone(image *metadata.Image) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for id, p := range b.peers {
		if broker := image.Broker(id); broker == nil || broker.Fenced || broker.Epoch != p.epoch {
			b.drop(id, errGone)
		}
	}
}

// drop needs b.mu. What is queued fails as its turn comes.
func (b *batcher[T]) drop(id int32, cause error) {
	p := b.peers[id]
	p.end(cause)
	for _, client := range p.idle {
		client.Close()
	}
	delete(b.peers, id)
}

func (b *batcher[T]) close() {
	b.mu.Lock()
	for id := range b.peers {
		b.drop(id, errClosed)
	}
	b.peers = nil
	b.mu.Unlock()
	b.calling.Wait()
}
