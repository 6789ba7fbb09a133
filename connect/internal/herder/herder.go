// Package herder decides what runs where. It keeps the connectors' configs, shares them and their tasks among
// the workers of a group, and tells this worker's runner what to start and stop. Its methods mirror the REST API.
//
// # Contract
//
// A standalone worker is a group of one whose stores are in memory; all else is the same.
//
// Only the leader writes configs, after validating them, and the others return a [*ForwardError]. Once a write
// has returned, every worker's next read shows it, unless that worker cannot reach the cluster: it then answers from
// what it last knew. Tasks follow a moment later. A job moves only after its owner has stopped it or lost its session.
//
// One goroutine joins the group and starts and stops jobs, one writes statuses, and each connector that is
// assigned here has one that makes its task configs. Each compares what is with what should be whenever
// something changes, so none depends on seeing every event. All methods are safe for concurrent use.
package herder

import (
	"context"
	"crypto/rand"
	"fmt"
	"log/slog"
	"net/url"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sync/singleflight"

	"github.com/klamm-io/klamm/connect/internal/catalog"
	"github.com/klamm-io/klamm/connect/internal/herder/assign"
	"github.com/klamm-io/klamm/connect/internal/herder/store"
	"github.com/klamm-io/klamm/connect/internal/runner"
	"github.com/klamm-io/klamm/connect/internal/settings"
	"github.com/klamm-io/klamm/connect/internal/topiclog"
	"github.com/klamm-io/klamm/internal/groupclient"
)

const (
	// requestTimeout bounds a write or a call to a peer.
	requestTimeout = 60 * time.Second
	// briefly is how long a read, a health check or a farewell waits for the cluster.
	briefly = 3 * time.Second
)

// Herder is one worker's part in a Connect cluster.
type Herder struct {
	worker  *settings.Worker
	catalog *catalog.Catalog
	peers   Peers
	logger  *slog.Logger
	// id is the host and port of url. token tells this worker from others even if they advertise the same.
	url, id, token string

	client    *kgo.Client
	clusterID string
	runner    *runner.Runner
	group     group
	reporter  *reporter

	configs              *store.Configs
	statuses             *store.Statuses
	configLog, statusLog store.Journal
	// exclusive writes the configs unless exactly-once is disabled, when it is nil.
	exclusive *store.Exclusive
	// writing is held from the leader's look at the configs until its write.
	writing chan struct{}
	fencing singleflight.Group
	// staleUntil is when reads next try to catch up, after they could not.
	staleUntil atomic.Pointer[time.Time]

	taskRestarts chan taskRestart
	// moved announces a new place.
	moved store.Signal

	mu    sync.Mutex
	place place
	// started has the generation of each task that runs here.
	started map[assign.Job]int64

	// alive ends with Close, and done is closed when no job runs any more.
	alive   context.Context
	cancel  context.CancelFunc
	done    chan struct{}
	err     error
	closers []func()
	closing sync.Once
}

// Start waits for the cluster, reads the stores and returns; the group is joined in the background. ctx bounds only the start.
func Start(ctx context.Context, w *settings.Worker, c *catalog.Catalog, advertisedURL string, peers Peers, logger *slog.Logger) (*Herder, error) {
	u, err := url.Parse(advertisedURL)
	if err != nil {
		return nil, fmt.Errorf("the advertised URL: %w", err)
	}
	h := &Herder{
		worker: w, catalog: c, peers: peers, logger: logger, url: advertisedURL, id: u.Host, token: rand.Text(),
		configs: store.NewConfigs(logger), statuses: store.NewStatuses(logger), started: map[assign.Job]int64{},
		writing: make(chan struct{}, 1), taskRestarts: make(chan taskRestart), done: make(chan struct{}),
	}
	h.alive, h.cancel = context.WithCancel(context.WithoutCancel(ctx))
	h.reporter = newReporter(h)
	if err := h.open(ctx); err != nil {
		h.cancel()
		h.release()
		return nil, err
	}
	go func() {
		defer close(h.done)
		var reporting sync.WaitGroup
		reporting.Go(func() { h.reporter.run(h.alive) })
		h.err = newLoop(h).run(h.alive)
		h.cancel()
		reporting.Wait()
	}()
	return h, nil
}

func (h *Herder) open(ctx context.Context) error {
	options, err := h.worker.ClientOptions(settings.Internal, nil)
	if err != nil {
		return err
	}
	if h.client, err = kgo.NewClient(options...); err != nil {
		return err
	}
	h.closers = append(h.closers, h.client.Close)
	if err := h.identify(ctx); err != nil {
		return err
	}
	if h.worker.GroupID == "" {
		h.group, h.configLog, h.statusLog = solo{}, store.Memory(h.configs.Apply), store.Memory(h.statuses.Apply)
	} else if err := h.openGroup(ctx, options); err != nil {
		return err
	}
	hooks := runner.Hooks{Status: h.taskChanged, TopicUsed: h.topicUsed, BeforeSource: h.beforeSource, AfterInit: h.stillCurrent}
	if h.runner, err = runner.New(ctx, h.worker, h.catalog, hooks, h.logger); err != nil {
		return err
	}
	h.closers = append(h.closers, h.runner.Close)
	return nil
}

func (h *Herder) identify(ctx context.Context) error {
	return topiclog.Insist(ctx, func() error {
		req := kmsg.NewPtrMetadataRequest()
		req.Topics = []kmsg.MetadataRequestTopic{}
		resp, err := req.RequestWith(ctx, h.client)
		if err != nil {
			if topiclog.Passing(err) {
				h.logger.Warn("waiting for the cluster", "error", err)
			}
			return fmt.Errorf("reaching the cluster at bootstrap.servers: %w", err)
		}
		if resp.ClusterID != nil {
			h.clusterID = *resp.ClusterID
		}
		return nil
	})
}

func (h *Herder) openGroup(ctx context.Context, options []kgo.Opt) (err error) {
	w := h.worker
	follow := func(topic settings.Topic, ordered bool, apply func(*kgo.Record)) (store.Journal, error) {
		log, err := topiclog.Open(ctx, topiclog.Config{Topic: topiclog.Spec(topic), Ordered: ordered, Options: options, Apply: apply, Logger: h.logger})
		if err != nil {
			return nil, err
		}
		h.closers = append(h.closers, log.Close)
		return log, log.ReadToEnd(ctx)
	}
	if h.configLog, err = follow(w.ConfigTopic, true, h.configs.Apply); err != nil {
		return err
	}
	if h.statusLog, err = follow(w.StatusTopic, false, h.statuses.Apply); err != nil {
		return err
	}
	// A leader that is preparing serves the workers that have been switched over before it.
	if w.ExactlyOnce || w.Raw["exactly.once.source.support"] == "preparing" {
		h.exclusive = store.NewExclusive(options, w.ConfigTopic.Name, "connect-cluster-"+w.GroupID)
		h.closers = append(h.closers, h.exclusive.Release)
	}
	h.group = groupclient.New(groupclient.Config{
		Client: h.client, Group: w.GroupID, ProtocolType: protocolType, Protocol: protocol,
		SessionTimeout: w.SessionTimeout, RebalanceTimeout: w.RebalanceTimeout, HeartbeatInterval: w.HeartbeatInterval, Logger: h.logger,
	})
	return nil
}

// Close stops the tasks, and leaves the group so that others take them at once.
func (h *Herder) Close() {
	h.closing.Do(func() {
		h.cancel()
		<-h.done
		// The statuses go first, since they tell the leader that this worker has not died.
		for _, farewell := range []func(context.Context) error{h.reporter.flush, h.group.Leave} {
			ctx, cancel := context.WithTimeout(context.Background(), briefly)
			if err := farewell(ctx); err != nil {
				h.logger.Warn("could not tell the group that this worker stops", "error", err)
			}
			cancel()
		}
		h.release()
	})
}

func (h *Herder) release() {
	for _, closer := range slices.Backward(h.closers) {
		closer()
	}
}

// Done is closed once the herder has stopped its tasks for good, because of Close or Err.
func (h *Herder) Done() <-chan struct{} { return h.done }

// Err says why the herder could not go on, or is nil.
func (h *Herder) Err() error {
	select {
	case <-h.done:
		return h.err
	default:
		return nil
	}
}

// ClusterID is that of the Kafka cluster.
func (h *Herder) ClusterID() string { return h.clusterID }

// bound ends a context after a time, or with the herder.
func (h *Herder) bound(ctx context.Context, timeout time.Duration) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	stop := context.AfterFunc(h.alive, cancel)
	return ctx, func() { stop(); cancel() }
}

// backoff is the pause after a number of failures in a row.
func backoff(failures int) time.Duration {
	return min(50*time.Millisecond<<min(failures, 10), 5*time.Second)
}
