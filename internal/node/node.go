// Package node builds, starts and stops the parts of one process. It is the
// only package that knows them all.
//
// Start returns once the node serves: it has caught up with the metadata and, if
// it is a broker, its logs are recovered and the metadata holds this process's
// registration. Before that, only the HTTP side and the controller listeners
// answer. The disk, the network and randomness come from Config, so whole
// clusters can run in a simulation.
package node

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"io"
	"log/slog"
	"net"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/klamm-io/klamm/internal/api"
	"github.com/klamm-io/klamm/internal/auth/acl"
	"github.com/klamm-io/klamm/internal/auth/audit"
	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/controller"
	"github.com/klamm-io/klamm/internal/controller/link"
	"github.com/klamm-io/klamm/internal/coordinator/group"
	"github.com/klamm-io/klamm/internal/coordinator/share"
	"github.com/klamm-io/klamm/internal/coordinator/txn"
	"github.com/klamm-io/klamm/internal/disk"
	"github.com/klamm-io/klamm/internal/metadata"
	"github.com/klamm-io/klamm/internal/queue"
	"github.com/klamm-io/klamm/internal/queue/deadletter"
	"github.com/klamm-io/klamm/internal/quorum"
	"github.com/klamm-io/klamm/internal/quota"
	"github.com/klamm-io/klamm/internal/replica"
	"github.com/klamm-io/klamm/internal/storage"
	"github.com/klamm-io/klamm/internal/storage/tier"
	"github.com/klamm-io/klamm/internal/storage/tier/objects"
	"github.com/klamm-io/klamm/internal/wire"
)

// spareDescriptors are kept from the cache of open files and from connections,
// for listeners, other nodes, the HTTP side and files that are open only briefly.
const spareDescriptors = 160

// Config is what Start needs. Only Settings and Logger are required.
type Config struct {
	Settings *config.Static
	Logger   *slog.Logger
	// LogLevel, if set, follows klamm.log.level.
	LogLevel *slog.LevelVar
	// FS defaults to the real file system.
	FS disk.FS
	// Listen and Dial default to TCP.
	Listen func(address string) (net.Listener, error)
	Dial   func(ctx context.Context, address string) (net.Conn, error)
	// ReadFile reads keys, certificates and other secrets. It defaults to disk.ReadSecret.
	ReadFile func(name string) ([]byte, error)
	// AppendFile writes klamm.audit.file, and defaults to disk.AppendFile.
	AppendFile func(name string, p []byte) error
	// Objects, if set, stands in for the store that klamm.tier.url names. That key must still be set.
	Objects objects.Store
	// OpenBucket is needed for an s3:// tier. It has no default, so that only its users link the AWS SDK.
	OpenBucket BucketOpener
	// Random defaults to crypto/rand. It must be safe for concurrent use.
	Random io.Reader
}

// Node is a running broker, controller or both.
type Node struct {
	cfg      Config
	settings atomic.Pointer[config.Settings]
	metrics  *prometheus.Registry
	// keys is nil unless the data directory is encrypted.
	keys *keys
	// objects is nil without a tier. It encrypts if the node has keys.
	objects objects.Store
	// tier is nil without a tier, or without the broker role.
	tier *tier.Tier
	// ready is set while the node serves. The parts below are complete by then.
	ready atomic.Bool
	// caughtUp is set once the metadata has been current.
	caughtUp atomic.Bool
	// serving is closed once it has been.
	serving chan struct{}

	self      controller.Self
	listeners []*wire.Listener
	endpoints []metadata.Endpoint
	// guards has the TLS and SASL of each listener, by name.
	guards                   map[string]*guard
	toBrokers, toControllers *dialer
	httpTLS                  bool
	httpAddr                 net.Addr
	dirs                     *storage.Dirs
	feed                     *metadata.Feed
	quorum                   *quorum.Quorum
	link                     *link.Link
	server                   *wire.Server
	// authorizer is nil if everyone may do everything.
	authorizer *acl.Authorizer
	// audit is nil if nothing is recorded.
	audit *audit.Log
	// controller is nil without the controller role, and the others without the broker role.
	controller  *controller.Controller
	replicas    *replica.Manager
	groups      *group.Service
	txns        *txn.Service
	shareState  *share.Client
	handler     *api.Server
	deadLetters *deadletter.Writer
	queues      *queue.Service
	member      *member
	coordinated atomic.Pointer[coordinated]

	// life ends, with its cause, when the node can no longer be part of its cluster or is killed.
	life context.Context
	end  context.CancelCauseFunc
	// stops is run last to first.
	stops    []func() error
	stopping atomic.Bool
	stopped  chan struct{}
	stopErr  error
}

// Start runs a node. ctx bounds only the start, which lasts until the quorum has a leader.
func Start(ctx context.Context, cfg Config) (*Node, error) {
	cfg.FS, cfg.Random = cmp.Or[disk.FS](cfg.FS, disk.OS{}), cmp.Or(cfg.Random, rand.Reader)
	if cfg.Listen == nil {
		cfg.Listen = func(address string) (net.Listener, error) { return new(net.ListenConfig).Listen(ctx, "tcp", address) }
	}
	if cfg.ReadFile == nil {
		cfg.ReadFile = disk.ReadSecret
	}
	if cfg.AppendFile == nil {
		cfg.AppendFile = disk.AppendFile
	}
	if cfg.Dial == nil {
		cfg.Dial = dialTCP
	}
	n := &Node{cfg: cfg, metrics: prometheus.NewRegistry(), feed: metadata.NewFeed(), serving: make(chan struct{}), stopped: make(chan struct{})}
	n.life, n.end = context.WithCancelCause(context.Background())
	n.resolveSettings(config.Dynamic{})
	n.authorizer = acl.New(n.broker().Access, n.feed)
	for _, notice := range cfg.Settings.Notices() {
		cfg.Logger.Warn(notice)
	}
	starting, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(n.life, func() { cancel(context.Cause(n.life)) })()
	for _, step := range []func(context.Context) error{
		n.openDir, n.openObjects, n.openTier, n.openAudit, n.secure, n.bind, n.serveHTTP, n.openQuorum, n.assemble, n.catchUp, n.join, n.followMetadata, n.serve,
	} {
		if err := step(starting); err != nil {
			err = cmp.Or(context.Cause(n.life), err)
			_ = n.Close() // What stopped the start is the error that matters.
			return nil, err
		}
	}
	context.AfterFunc(n.life, func() { _ = n.Close() }) // A later Close returns the error.
	return n, nil
}

// Settings returns the settings in effect.
func (n *Node) Settings() *config.Settings { return n.settings.Load() }

func (n *Node) broker() *config.Broker { return n.Settings().Broker() }

// Metrics returns what /metrics shows.
func (n *Node) Metrics() prometheus.Gatherer { return n.metrics }

// Quorum returns the node's part in the metadata quorum.
func (n *Node) Quorum() *quorum.Quorum { return n.quorum }

// Replicas returns the node's partitions, or nil if it is no broker.
func (n *Node) Replicas() *replica.Manager { return n.replicas }

// Err returns why the node can no longer do its work, or nil.
func (n *Node) Err() error {
	return cmp.Or(context.Cause(n.life), errors.Join(n.dirs.Err(), n.quorum.Err()))
}

// maxOpenFiles leaves most descriptors to connections: a closed file is cheap to open again.
func (n *Node) maxOpenFiles() int { return cmp.Or(n.broker().MaxOpenFiles, disk.OpenFileLimit()/4) }

func (n *Node) openDir(context.Context) (err error) {
	metadataDir := cmp.Or(n.broker().MetadataDir, storage.FindMetadataDir(n.cfg.FS, n.broker().LogDirs))
	if err := n.encrypt(metadataDir); err != nil {
		return err
	}
	n.dirs, err = storage.OpenDirs(storage.Config{
		FS: n.cfg.FS, Path: metadataDir, MaxOpenFiles: n.maxOpenFiles(),
		Settings: n.broker, Logger: n.cfg.Logger, Metrics: n.metrics,
	}, n.broker().LogDirs)
	if err != nil {
		return err
	}
	n.stops = append(n.stops, n.closeDir)
	if err := n.identify(); err != nil {
		return err
	}
	return n.adoptKeys()
}

// assemble builds the parts of the node's roles, and serves the controller
// listeners, without which no quorum could form.
func (n *Node) assemble(context.Context) error {
	logger := n.cfg.Logger
	if n.broker().IsController {
		n.controller = controller.New(controller.Config{
			Self: n.self, Feed: n.feed, Log: n.quorum, Settings: n.cfg.Settings, Random: n.cfg.Random, Dial: n.dialBare, Logger: logger, Metrics: n.metrics,
		})
		n.onClose(n.controller.Close)
	}
	n.link = link.New(link.Config{Quorum: n.quorum, Local: n.controller, Dial: n.toControllers.dial, Settings: n.broker, Logger: logger})
	n.onClose(n.link.Close)
	if n.broker().IsBroker {
		n.replicas = replica.New(replica.Config{Dirs: n.dirs, Settings: n.Settings(), Controller: n.link, Dial: n.toBrokers.dial, Tier: n.tier, Logger: logger})
		n.onClose(n.replicas.Close)
		n.metrics.MustRegister(n.replicas)
		if err := n.startCoordinators(); err != nil {
			return err
		}
		n.startQueues()
	}
	limit := disk.OpenFileLimit()
	quotas := quota.New(n.feed, n.broker().Quotas, n.metrics)
	n.handler = api.New(api.Config{
		Settings: n.Settings, Feed: n.feed, Quorum: n.quorum, Controller: n.controller, Link: n.link, Quotas: quotas, Authorizer: n.authorizer, Audit: n.audit,
		Replicas: n.replicas, Groups: n.groups, Txns: n.txns, Queues: n.queues, ShareState: n.shareState, AwaitCoordinators: n.awaitCoordinators,
		DeadLetters: n.deadLetters, CheckStores: n.checkStores, Dirs: n.dirs, Logger: logger, Metrics: n.metrics,
	})
	n.server = wire.NewServer(wire.Config{
		Handler: n.handler, Settings: n.broker, OnLogin: n.audit.Login, Quotas: quotas, MaxSockets: max(limit-n.maxOpenFiles()-spareDescriptors, limit/4),
		Logger: logger, Metrics: n.metrics,
	})
	n.onClose(n.server.Close)
	for _, l := range n.listeners {
		if l.Controller {
			n.server.Serve(l)
		}
	}
	return nil
}

func (n *Node) serve(context.Context) error {
	for _, l := range n.listeners {
		if !l.Controller {
			n.server.Serve(l)
		}
	}
	if factor := n.broker().DefaultReplicationFactor; factor > 1 && n.isAlone() && !n.Image().HasOtherBroker(n.self.NodeID) {
		n.cfg.Logger.Warn("default.replication.factor exceeds the number of brokers, so topics that rely on it cannot be created",
			"factor", factor, "brokers", 1)
	}
	n.ready.Store(true)
	close(n.serving)
	return nil
}
