package web

import (
	"context"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/internal/auth"
)

const (
	// maxIdleClients are kept besides those that requests are using.
	maxIdleClients = 16
	maxClientIdle  = 2 * time.Minute
	// retryTimeout lets a page report a broker that is down well within its own time.
	retryTimeout = 5 * time.Second
	// freshMetadata is the least age that franz-go lets cached metadata have.
	freshMetadata = 10 * time.Millisecond
	// busyMetadata spaces the refreshes of a client that waits for a leader.
	busyMetadata = 250 * time.Millisecond
	// maxBatchBytes bounds what one compressed batch may decode to, since that is the node's memory.
	maxBatchBytes = 64_000_000
)

// clients keeps a client for each caller, so that not every page must connect and log in.
type clients struct {
	cluster Cluster

	mu sync.Mutex
	// all has the one that was given back last at its end.
	all []*sharedClient
}

type sharedClient struct {
	who      auth.Identity
	client   *kgo.Client
	requests int
	usedAt   time.Time
	// retired is set if no further request may have it.
	retired bool
}

// open puts the dialer last, so that no option can replace it.
func (c *clients) open(who auth.Identity, opts ...kgo.Opt) (*kgo.Client, error) {
	seed, err := c.cluster.Seed()
	if err != nil {
		return nil, err
	}
	defaults := []kgo.Opt{
		kgo.ClientID("klamm-console"), kgo.DisableClientMetrics(), kgo.RetryTimeout(retryTimeout), kgo.MetadataMinAge(busyMetadata),
		kgo.MaxDecompressBatchBytes(maxBatchBytes),
	}
	dial := func(ctx context.Context, _, address string) (net.Conn, error) {
		return c.cluster.Dial(ctx, who, address)
	}
	return kgo.NewClient(slices.Concat(defaults, opts, []kgo.Opt{kgo.SeedBrokers(seed), kgo.Dialer(dial)})...)
}

func (c *clients) borrow(who auth.Identity) (*sharedClient, error) {
	if _, err := c.cluster.Seed(); err != nil {
		return nil, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	i := slices.IndexFunc(c.all, func(s *sharedClient) bool { return s.who == who && !s.retired })
	if i < 0 {
		client, err := c.open(who, kgo.MetadataMinAge(freshMetadata))
		if err != nil {
			return nil, err
		}
		i, c.all = len(c.all), append(c.all, &sharedClient{who: who, client: client})
	}
	c.all[i].requests++
	return c.all[i], nil
}

func (c *clients) giveBack(shared *sharedClient) {
	c.mu.Lock()
	shared.requests, shared.usedAt = shared.requests-1, time.Now()
	c.all = append(slices.DeleteFunc(c.all, func(s *sharedClient) bool { return s == shared }), shared)
	c.mu.Unlock()
	c.closeIdle(maxClientIdle)
}

// retire has the caller's next request make a new client.
func (c *clients) retire(who auth.Identity) {
	c.mu.Lock()
	for _, s := range c.all {
		s.retired = s.retired || s.who == who
	}
	c.mu.Unlock()
	c.closeIdle(maxClientIdle)
}

// closeIdle closes the clients without a request that are retired, too many, or have idled for so long.
func (c *clients) closeIdle(limit time.Duration) {
	var done []*sharedClient
	c.mu.Lock()
	kept := 0
	for _, s := range slices.Backward(c.all) {
		switch {
		case s.requests > 0:
		case s.retired || kept == maxIdleClients || time.Since(s.usedAt) >= limit:
			done = append(done, s)
		default:
			kept++
		}
	}
	c.all = slices.DeleteFunc(c.all, func(s *sharedClient) bool { return slices.Contains(done, s) })
	c.mu.Unlock()
	for _, s := range done {
		s.client.Close()
	}
}
