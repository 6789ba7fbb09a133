// Package node builds, starts and stops the parts of one process. It is the
// only package that knows them all.
//
// Start returns once the node serves: its logs are recovered and the metadata
// holds this process's registration. Nothing is served before that but the HTTP
// side, which says that the node is not ready. The disk, the listeners and
// randomness come from Config, so a node can run on a simulated disk and network.
package node

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"io"
	"log/slog"
	"net"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/klamm-io/klamm/internal/api"
	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/controller"
	"github.com/klamm-io/klamm/internal/disk"
	"github.com/klamm-io/klamm/internal/metadata"
	"github.com/klamm-io/klamm/internal/quorum"
	"github.com/klamm-io/klamm/internal/replica"
	"github.com/klamm-io/klamm/internal/storage"
	"github.com/klamm-io/klamm/internal/wire"
)

// spareDescriptors are kept from the cache of open files and from connections,
// for listeners, the HTTP side and files that are open only briefly.
const spareDescriptors = 160

// Config is what Start needs. Only Settings and Logger are required.
type Config struct {
	Settings *config.Static
	Logger   *slog.Logger
	// LogLevel, if set, follows klamm.log.level.
	LogLevel *slog.LevelVar
	// FS defaults to the real file system.
	FS disk.FS
	// Listen defaults to TCP.
	Listen func(address string) (net.Listener, error)
	// Random defaults to crypto/rand.
	Random io.Reader
}

// Node is a running broker and controller.
type Node struct {
	cfg      Config
	settings atomic.Pointer[config.Settings]
	metrics  *prometheus.Registry
	// ready is set while the node serves. The parts below are complete by then.
	ready atomic.Bool

	listeners  []*wire.Listener
	endpoints  []metadata.Endpoint
	httpAddr   net.Addr
	dir        *storage.Dir
	quorum     *quorum.Quorum
	controller *controller.Controller
	replicas   *replica.Manager
	server     *wire.Server
	// deletions has a value when there may be tombstones to report as dealt with.
	deletions chan struct{}

	// stops is run last to first.
	stops    []func() error
	stopOnce sync.Once
	stopErr  error
}

// Start runs a node. ctx bounds only the start.
func Start(ctx context.Context, cfg Config) (*Node, error) {
	cfg.FS, cfg.Random = cmp.Or[disk.FS](cfg.FS, disk.OS{}), cmp.Or(cfg.Random, rand.Reader)
	if cfg.Listen == nil {
		cfg.Listen = func(address string) (net.Listener, error) { return new(net.ListenConfig).Listen(ctx, "tcp", address) }
	}
	n := &Node{cfg: cfg, metrics: prometheus.NewRegistry(), deletions: make(chan struct{}, 1)}
	n.resolveSettings(config.Dynamic{})
	for _, notice := range cfg.Settings.Notices() {
		cfg.Logger.Warn(notice)
	}
	for _, step := range []func(context.Context) error{n.openDir, n.bind, n.serveHTTP, n.openMetadata, n.openReplicas, n.register, n.serve} {
		if err := step(ctx); err != nil {
			_ = n.Close() // What stopped the start is the error that matters.
			return nil, err
		}
	}
	return n, nil
}

// Close stops the node, leaving every log synced unless it returns an error.
func (n *Node) Close() error {
	n.stopOnce.Do(func() {
		n.ready.Store(false)
		for _, stop := range slices.Backward(n.stops) {
			n.stopErr = errors.Join(n.stopErr, stop())
		}
	})
	return n.stopErr
}

func (n *Node) onClose(stop func()) {
	n.stops = append(n.stops, func() error {
		stop()
		return nil
	})
}

// Settings returns the settings in effect.
func (n *Node) Settings() *config.Settings { return n.settings.Load() }

func (n *Node) broker() *config.Broker { return n.Settings().Broker() }

// ClusterID returns the id of the node's cluster.
func (n *Node) ClusterID() string { return n.controller.Image().ClusterID }

// Metrics returns what /metrics shows.
func (n *Node) Metrics() prometheus.Gatherer { return n.metrics }

// Err returns why the node can no longer do its work, or nil.
func (n *Node) Err() error { return errors.Join(n.dir.Err(), n.quorum.Err()) }

// maxOpenFiles leaves most descriptors to connections: a closed file is cheap to open again.
func (n *Node) maxOpenFiles() int { return cmp.Or(n.broker().MaxOpenFiles, disk.OpenFileLimit()/4) }

func (n *Node) openDir(context.Context) (err error) {
	n.dir, err = storage.OpenDir(storage.Config{
		FS: n.cfg.FS, Path: n.broker().DataDir, MaxOpenFiles: n.maxOpenFiles(),
		Settings: n.broker, Logger: n.cfg.Logger, Metrics: n.metrics,
	})
	if err == nil {
		n.stops = append(n.stops, n.dir.Close)
	}
	return err
}

func (n *Node) openReplicas(ctx context.Context) (err error) {
	image := n.controller.Image()
	n.resolveSettings(n.dynamicSettings(image))
	if n.replicas, err = replica.Open(ctx, n.dir, image, n.Settings(), n.cfg.Logger); err != nil {
		return err
	}
	n.onClose(n.replicas.Close)
	n.metrics.MustRegister(n.replicas)
	limit := disk.OpenFileLimit()
	n.server = wire.NewServer(wire.Config{
		Handler:  api.New(api.Config{Replicas: n.replicas, Controller: n.controller, Dir: n.dir, Logger: n.cfg.Logger, Metrics: n.metrics}),
		Settings: n.broker, MaxSockets: max(limit-n.maxOpenFiles()-spareDescriptors, limit/4),
		Logger: n.cfg.Logger, Metrics: n.metrics,
	})
	n.onClose(n.server.Close)
	n.controller.Start(n.quorum, n.publish)
	return nil
}

func (n *Node) serve(context.Context) error {
	for _, l := range n.listeners {
		n.server.Serve(l)
	}
	if factor, brokers := int(n.broker().DefaultReplicationFactor), len(n.controller.Image().Brokers()); factor > brokers {
		n.cfg.Logger.Warn("default.replication.factor exceeds the number of brokers, so topics that rely on it cannot be created",
			"factor", factor, "brokers", brokers)
	}
	n.ready.Store(true)
	return nil
}
