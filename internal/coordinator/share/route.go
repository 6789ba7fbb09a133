package share

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/coordinator"
	"github.com/klamm-io/klamm/internal/coordinator/courier"
	"github.com/klamm-io/klamm/internal/metadata"
	"github.com/klamm-io/klamm/internal/record"
	"github.com/klamm-io/klamm/internal/replica"
)

const (
	// patience is how long after a call began a passing fault is still retried.
	patience = 5 * time.Second
	// The pause between attempts doubles from the first to the last.
	firstPause, lastPause = 10 * time.Millisecond, 320 * time.Millisecond
	// readBytes is what a Read counts as, so that the answers of one call stay within a few megabytes.
	readBytes = 64 << 10
)

// Config is what NewClient needs.
type Config struct {
	NodeID   int32
	Replicas *replica.Manager
	// CreateTopic tries for a short while to create the topic.
	CreateTopic func(ctx context.Context, name string) (*metadata.Topic, error)
	// Listener names the inter-broker listener, whose protocol Dial speaks.
	Listener string
	Dial     func(ctx context.Context, address string) (net.Conn, error)
	Random   io.Reader
	Logger   *slog.Logger
}

// Client runs the shards that its node leads, and reaches the others. Its calls create the topic if need be,
// and retry passing faults for a few seconds before they fail with COORDINATOR_NOT_AVAILABLE. Every error
// has a Kafka code. It is safe for concurrent use, except that changes of metadata arrive on one goroutine.
type Client struct {
	cfg      Config
	runtime  *coordinator.Runtime[*shard]
	couriers [opCount]*courier.Courier[Request, Result]
	closed   chan struct{}
}

// NewClient returns a client whose node has no shards until the first Apply.
func NewClient(cfg Config) *Client {
	c := &Client{cfg: cfg, closed: make(chan struct{})}
	c.runtime = coordinator.New(coordinator.Config[*shard]{
		Topic: Topic, Replicas: cfg.Replicas, NewMachine: newShard, Random: cfg.Random, Logger: cfg.Logger,
		Writing: func(b *config.Broker) coordinator.Writing {
			return coordinator.Writing{Timeout: b.Shares.WriteTimeout, Codec: record.Codec(b.Shares.TopicCodec)}
		},
	})
	calls := courier.Config{
		Listener: cfg.Listener, Dial: cfg.Dial, ClientID: "klamm-share-state", Timeout: cfg.Replicas.Settings().Broker().Shares.WriteTimeout + 2*time.Second,
	}
	for op := range opCount {
		c.couriers[op] = courier.New(calls, op.send)
	}
	return c
}

// Apply follows a change that the replicas have taken on.
func (c *Client) Apply(change metadata.Change) {
	c.runtime.Apply(change)
	for _, each := range c.couriers {
		each.DropGone(change.Image)
	}
}

// Close ends the shards and all calls. Changes must have stopped arriving.
func (c *Client) Close() {
	close(c.closed)
	c.runtime.Close()
	for _, each := range c.couriers {
		each.Close()
	}
}

// Serve answers another broker's requests from this node's shards, with a result for each.
func (c *Client) Serve(ctx context.Context, op Op, reqs []Request) []Result {
	return mapped(mapped(reqs, func(req Request) pending { return c.startHere(ctx, op, req.Key.String(), req) }), func(p pending) Result { return p.wait(ctx) })
}

// pending is a request on its way to another broker, if part is set, and otherwise to a shard of this one.
type pending struct {
	here coordinator.Pending[Result]
	part *courier.Part[Request, Result]
}

func (p pending) wait(ctx context.Context) Result {
	if p.part != nil {
		results, err := p.part.Wait()
		if err != nil {
			return refuse(kerr.CoordinatorNotAvailable, "the coordinator of share state cannot be asked: %v", err.Error())
		}
		return results[0]
	}
	result, err := p.here.Wait(ctx)
	if err != nil {
		return Failed(err)
	}
	return result
}

func (c *Client) startHere(ctx context.Context, op Op, key string, req Request) pending {
	// A confirmation counts as a write: with too few replicas in sync, nothing can be confirmed.
	return pending{here: coordinator.Start(ctx, c.runtime, key, coordinator.Access(op != Summarize), func(sh *shard, s *coordinator.Step, reply coordinator.Reply[Result]) {
		reply.Send(s, sh.decide(s, op, req))
	})}
}

func (c *Client) start(ctx context.Context, topic *metadata.Topic, op Op, req Request) pending {
	key := req.Key.String()
	leader := topic.Partitions[coordinator.ShardOf(key, len(topic.Partitions))].Leader
	if leader == c.cfg.NodeID {
		return c.startHere(ctx, op, key, req)
	}
	size := courier.Size{Partitions: 1, Bytes: len(key) + rangeBytes*len(req.Ranges)}
	if op == Read {
		size.Bytes += readBytes
	}
	return pending{part: c.couriers[op].Start(ctx, c.cfg.Replicas.Image(), leader, size, req)}
}

// attempt starts every request that is left before it waits for any, and returns those that are worth another try.
func (c *Client) attempt(ctx context.Context, op Op, reqs []Request, left []int, results []Result) (again []int) {
	topic, err := c.cfg.Replicas.Image().Topic(Topic), error(nil)
	if topic == nil {
		topic, err = c.cfg.CreateTopic(ctx, Topic)
	}
	calls := mapped(left, func(i int) pending {
		if err != nil {
			return pending{here: coordinator.Refused[Result](err)}
		}
		return c.start(ctx, topic, op, reqs[i])
	})
	for n, i := range left {
		if results[i] = calls[n].wait(ctx); results[i].Err != nil && c.isPassing(reqs[i].Key, results[i].Err) {
			again = append(again, i)
		}
	}
	return again
}

func (c *Client) isPassing(key Key, err error) bool {
	if errors.Is(err, kerr.UnknownTopicOrPartition) {
		return c.cfg.Replicas.Image().Has(key.Topic, key.Partition) // One of the two nodes has yet to hear of a change.
	}
	return errors.Is(err, kerr.NotCoordinator) || errors.Is(err, kerr.CoordinatorLoadInProgress) || errors.Is(err, kerr.CoordinatorNotAvailable)
}

func (c *Client) ask(ctx context.Context, op Op, reqs ...Request) []Result {
	if len(reqs) == 0 {
		return nil
	}
	results, left := make([]Result, len(reqs)), make([]int, len(reqs))
	for i := range left {
		left[i] = i
	}
	began := time.Now()
	for pause := firstPause; ; pause = min(2*pause, lastPause) {
		if left = c.attempt(ctx, op, reqs, left, results); len(left) == 0 || time.Since(began) >= patience || !c.pause(ctx, pause) {
			break
		}
	}
	for _, i := range left {
		results[i] = refuse(kerr.CoordinatorNotAvailable, "the state of share partition %s is out of reach: %v", reqs[i].Key, results[i].Err.Error())
	}
	return results
}

// pause reports whether there is any reason to go on afterwards.
func (c *Client) pause(ctx context.Context, span time.Duration) bool {
	select {
	case <-time.After(span):
		return true
	case <-ctx.Done():
	case <-c.closed:
	}
	return false
}
