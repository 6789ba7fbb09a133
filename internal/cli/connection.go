package cli

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/admin"
	"github.com/klamm-io/klamm/internal/auth/login"
)

const (
	defaultTimeout = 30 * time.Second
	dialTimeout    = 3 * time.Second
)

// clusterFlags are the flags of every command that talks to brokers.
type clusterFlags struct {
	brokers  []string
	timeout  time.Duration
	security securityFlags
}

func (f *clusterFlags) register(cmd *cobra.Command) {
	f.registerAddress(cmd)
	cmd.PersistentFlags().DurationVar(&f.timeout, "timeout", defaultTimeout, "give up when the cluster keeps the command waiting this long")
}

// registerAddress declares the flags that a profile can hold.
func (f *clusterFlags) registerAddress(cmd *cobra.Command) {
	flags := cmd.PersistentFlags()
	flags.StringSliceVarP(&f.brokers, "brokers", "b", []string{"localhost:9092"}, "brokers to contact first, as `host:port,...`")
	flags.Lookup("brokers").Annotations = map[string][]string{connectionGroup: nil}
	f.security.register(cmd)
}

// cluster is a connection to brokers that answered at least once.
type cluster struct {
	*admin.Cluster
	client *kgo.Client
	admin  *kadm.Client
	// contact is the one of --brokers that answered. It is known to work, which
	// the brokers that the cluster lists are not.
	contact kmsg.Requestor
	timeout time.Duration
	options []kgo.Opt
	dials   *admin.DialWatcher
}

// resolve returns how to log in, and where.
func (f *clusterFlags) resolve() (*access, []string, error) {
	if f.timeout <= 0 {
		return nil, nil, usagef("--timeout must be more than zero, not %s", f.timeout)
	}
	access, err := f.security.resolve(f.security.given("brokers"))
	if err != nil {
		return nil, nil, err
	}
	seeds, err := f.seeds(access.brokers)
	return access, seeds, err
}

// connect fails within seconds unless one of the brokers answers. The caller
// closes the result.
func (f *clusterFlags) connect(ctx context.Context) (*cluster, error) {
	access, seeds, err := f.resolve()
	if err != nil {
		return nil, err
	}
	c := &cluster{timeout: f.timeout, dials: &admin.DialWatcher{}}
	c.options = []kgo.Opt{
		kgo.ClientID("klamm"),
		kgo.DisableClientMetrics(),
		kgo.RetryTimeout(admin.ReachTimeout),
		kgo.RetryBackoffFn(func(int) time.Duration { return admin.RetryPause }),
		kgo.MetadataMinAge(admin.RetryPause),
		kgo.WithHooks(c.dials),
	}
	c.options = append(c.options, access.login.Options()...)
	clients := make([]*kgo.Client, 0, len(seeds))
	defer func() {
		for _, client := range clients {
			if client != c.client {
				client.Close()
			}
		}
	}()
	for _, seed := range seeds {
		client, err := c.newClient(kgo.SeedBrokers(seed))
		if err != nil {
			return nil, usagef("--brokers: %w", err)
		}
		clients = append(clients, client)
	}
	first, err := firstToAnswer(ctx, clients, min(f.timeout, admin.ReachTimeout))
	if err != nil {
		if mismatch := access.mismatch(ctx, seeds[first], err); mismatch != nil {
			return nil, mismatch
		}
		if failure, ok := errors.AsType[login.CredentialsError](err); ok {
			return nil, fmt.Errorf("cannot log in at %s%s: %w", seeds[first], access.origin(), failure)
		}
		advice := "check that --brokers names a Kafka listener, or have 'klamm doctor' look closer"
		if errors.Is(err, syscall.ECONNREFUSED) {
			advice = "start one with 'klamm serve' or name another with --brokers"
		}
		return nil, fmt.Errorf("cannot reach a broker at %s%s: %w; %s", strings.Join(seeds, ", "), access.origin(), admin.NetworkCause(err), advice)
	}
	c.client, c.options = clients[first], append(c.options, kgo.SeedBrokers(seeds[first]))
	c.admin, c.contact = kadm.NewClient(c.client), c.client.SeedBrokers()[0]
	c.Cluster = admin.New(c.client, admin.Options{Timeout: c.timeout, TimeoutFlag: "--timeout", Contact: c.contact, Dials: c.dials})
	return c, nil
}

// firstToAnswer asks all at once, so that a broker that hangs hides none of the
// others. If none answers, it returns the first that at least was there, with its error.
func firstToAnswer(ctx context.Context, clients []*kgo.Client, limit time.Duration) (int, error) {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	errs, ended := make([]error, len(clients)), make(chan int, len(clients))
	for i, client := range clients {
		go func() {
			errs[i] = client.Ping(ctx)
			ended <- i
		}()
	}
	for range clients {
		if i := <-ended; errs[i] == nil {
			return i, nil
		}
	}
	i := max(0, slices.IndexFunc(errs, func(err error) bool {
		op, _ := errors.AsType[*net.OpError](err)
		return (op == nil || op.Op != "dial") && !errors.Is(err, context.DeadlineExceeded)
	}))
	return i, errs[i]
}

// seeds prefers --brokers to those of a file, and those to the default.
func (f *clusterFlags) seeds(ofFile string) (seeds []string, _ error) {
	if ofFile != "" && !f.security.given("brokers") {
		f.brokers = strings.Split(ofFile, ",")
		for i, seed := range f.brokers {
			if _, address, ok := strings.Cut(seed, "://"); ok { // Java's client ignores it too.
				f.brokers[i] = address
			}
		}
	}
	for _, seed := range f.brokers {
		if _, address, ok := strings.Cut(seed, "://"); ok {
			return nil, usagef("--brokers takes host:port, such as %q, not %q", address, seed)
		}
		if seed = strings.TrimSpace(seed); seed != "" {
			seeds = append(seeds, seed)
		}
	}
	if len(seeds) == 0 {
		return nil, usagef("--brokers needs at least one host:port")
	}
	return seeds, nil
}

// use connects, and runs one short job under the time limit.
func (f *clusterFlags) use(ctx context.Context, job func(context.Context, *cluster) error) error {
	c, err := f.connect(ctx)
	if err != nil {
		return err
	}
	defer c.close()
	ctx, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	return job(ctx, c)
}

// change is use for a job that changes the cluster's metadata.
func (f *clusterFlags) change(ctx context.Context, job func(context.Context, *cluster) error) error {
	return f.use(ctx, func(ctx context.Context, c *cluster) error {
		defer c.Spread(ctx)
		return job(ctx, c)
	})
}

func (c *cluster) close() { c.client.Close() }

// newClient opens another client of the same cluster, to produce or consume.
func (c *cluster) newClient(options ...kgo.Opt) (*kgo.Client, error) {
	return kgo.NewClient(slices.Concat(c.options, options)...)
}

// checkAdvertised fails unless some broker answers at the address that the
// cluster gives out for it. A producer would retry that mistake in silence.
func (c *cluster) checkAdvertised(ctx context.Context) error {
	var err error
	for _, broker := range c.client.DiscoveredBrokers() {
		attempt, cancel := context.WithTimeout(ctx, admin.ReachTimeout)
		if _, err = broker.Request(attempt, kmsg.NewPtrApiVersionsRequest()); err != nil {
			// That may have been an old connection. Only a new one shows the cause.
			_, err = broker.Request(attempt, kmsg.NewPtrApiVersionsRequest())
		}
		cancel()
		if err == nil {
			return nil
		}
	}
	return c.Explain(err)
}
