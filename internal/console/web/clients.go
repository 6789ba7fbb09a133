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

// borrow also says when the metadata that the client has cached so far will have expired.
func (c *clients) borrow(who auth.Identity) (_ *sharedClient, fresh time.Time, _ error) {
	if _, err := c.cluster.Seed(); err != nil {
		return nil, time.Time{}, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	i := slices.IndexFunc(c.all, func(s *sharedClient) bool { return s.who == who })
	if i < 0 {
		client, err := c.open(who, kgo.MetadataMinAge(freshMetadata))
		if err != nil {
			return nil, time.Time{}, err
		}
		i, c.all = len(c.all), append(c.all, &sharedClient{who: who, client: client})
	}
	shared := c.all[i]
	if shared.requests++; shared.requests > 1 {
		shared.usedAt = time.Now()
	}
	return shared, shared.usedAt.Add(freshMetadata), nil
}

func (c *clients) giveBack(shared *sharedClient) {
	c.mu.Lock()
	shared.requests, shared.usedAt = shared.requests-1, time.Now()
	c.all = append(slices.DeleteFunc(c.all, func(s *sharedClient) bool { return s == shared }), shared)
	c.mu.Unlock()
	c.closeIdle(maxClientIdle)
}

// closeIdle closes the clients without a request that are too many, or have idled for so long.
func (c *clients) closeIdle(limit time.Duration) {
	var done []*sharedClient
	c.mu.Lock()
	kept := 0
	for _, s := range slices.Backward(c.all) {
		switch {
		case s.requests > 0:
		case kept == maxIdleClients || time.Since(s.usedAt) >= limit:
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
