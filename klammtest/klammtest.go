// Package klammtest runs a real Klamm broker inside a Go test.
//
//	c := klammtest.Start(t, klammtest.WithTopic("orders", 3))
//	client, err := kgo.NewClient(kgo.SeedBrokers(c.Addrs()...))
//
// The broker is the one that "klamm serve" runs, with the same defaults. It
// listens on a free loopback port, so any Kafka client can reach it and tests
// can run in parallel, and it keeps its data in a temporary directory.
// Its warnings and errors go to the test's log. It stops when the test ends.
package klammtest

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"testing"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/disk"
	"github.com/klamm-io/klamm/internal/node"
)

// Cluster is a running cluster.
type Cluster struct {
	node *node.Node
}

// Option changes how Start sets a cluster up.
type Option func(*setup)

type setup struct {
	overrides []config.Override
	topics    []topic
}

type topic struct {
	name       string
	partitions int32
}

// WithConfig gives a key of server.properties a value. A later option wins.
func WithConfig(key, value string) Option {
	return func(s *setup) {
		s.overrides = append(s.overrides, config.Override{Key: key, Value: value, Origin: "WithConfig"})
	}
}

// WithTopic creates a topic, which is ready for use when Start returns.
func WithTopic(name string, partitions int32) Option {
	return func(s *setup) { s.topics = append(s.topics, topic{name, partitions}) }
}

// Start returns a cluster that is ready for clients, or fails the test.
func Start(tb testing.TB, options ...Option) *Cluster {
	tb.Helper()
	var s setup
	for _, apply := range append([]Option{
		WithConfig("listeners", "PLAINTEXT://127.0.0.1:0"),
		WithConfig("log.dirs", dataDir(tb)),
		WithConfig("klamm.log.level", "warn"),
	}, options...) {
		apply(&s)
	}
	// The test's own context is over by the time its clean-ups run, and one may start a cluster.
	n, err := s.start(context.WithoutCancel(tb.Context()), tb)
	if err != nil {
		tb.Fatalf("klammtest: %v", err)
	}
	tb.Cleanup(func() {
		if err := n.Close(); err != nil {
			tb.Errorf("klammtest: stopping the broker: %v", err)
		}
	})
	return &Cluster{node: n}
}

// dataDir is not tb.TempDir, whose path has the test's name in it: log.dirs
// would take a comma there for the start of a second directory.
func dataDir(tb testing.TB) string {
	tb.Helper()
	dir, err := os.MkdirTemp("", "klammtest") //nolint:usetesting // See above.
	if err != nil {
		tb.Fatalf("klammtest: %v", err)
	}
	tb.Cleanup(func() {
		if err := (disk.OS{}).RemoveAll(dir); err != nil {
			tb.Errorf("klammtest: %v", err)
		}
	})
	return dir
}

func (s *setup) start(ctx context.Context, tb testing.TB) (*node.Node, error) {
	tb.Helper()
	settings, err := config.Load(config.Sources{Overrides: s.overrides})
	if err != nil {
		return nil, err
	}
	level := new(slog.LevelVar)
	logger := slog.New(slog.NewTextHandler(tb.Output(), &slog.HandlerOptions{Level: level}))
	n, err := node.Start(ctx, node.Config{Settings: settings, Logger: logger, LogLevel: level})
	if err != nil {
		return nil, err
	}
	for _, t := range s.topics {
		if err := n.CreateTopic(ctx, t.name, t.partitions); err != nil {
			return nil, errors.Join(fmt.Errorf("creating topic %q: %w", t.name, err), n.Close())
		}
	}
	return n, nil
}

// Addrs returns the brokers' addresses as host:port, to bootstrap a client with.
func (c *Cluster) Addrs() []string {
	for _, a := range c.node.Addresses() {
		if !a.Controller {
			return []string{a.Advertised}
		}
	}
	return nil
}
