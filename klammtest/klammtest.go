// Package klammtest runs a real Klamm cluster inside a Go test.
//
//	c := klammtest.Start(t, klammtest.WithTopic("orders", 3))
//	client, err := kgo.NewClient(kgo.SeedBrokers(c.Addrs()...))
//
// Each node is the one that "klamm serve" runs, with the same defaults but for
// those of groups. It listens on a free loopback port, so any Kafka client can
// reach it and tests can run in parallel, and it keeps its data in a temporary
// directory. Its warnings and errors go to the test's log. It stops when the test ends.
//
// Consumer groups form and rebalance at once: group.initial.rebalance.delay.ms and
// group.consumer.assignment.interval.ms are 0, and group.consumer.heartbeat.interval.ms
// and group.consumer.min.heartbeat.interval.ms are 100. So are the same keys under
// group.share. [WithConfig] overrides them.
// Members of a classic group choose their own heartbeat interval.
//
// A cluster has one node unless [WithNodes] asks for more. A test can stop,
// kill, restart and isolate them, to see how its clients cope. The methods that
// do so fail the test that was given to [Start] when they cannot, so call them
// from that test's goroutine.
package klammtest

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/disk"
	"github.com/klamm-io/klamm/internal/metadata"
)

const (
	maxNodes    = 9
	maxReplicas = 3
	// patience bounds every wait, so that a test fails with a reason rather than hangs.
	patience = 30 * time.Second
)

// Cluster is a running cluster.
type Cluster struct {
	tb      testing.TB
	members []*member
	network *network
}

// Option changes how Start sets a cluster up.
type Option func(*setup)

type setup struct {
	nodes     int
	overrides []config.Override
	topics    []topic
}

type topic struct {
	name       string
	partitions int32
}

// WithConfig gives a key of server.properties a value on every node. A later option wins.
func WithConfig(key, value string) Option {
	return func(s *setup) {
		s.overrides = append(s.overrides, config.Override{Key: key, Value: value, Origin: "WithConfig"})
	}
}

// WithTopic creates a topic, which is ready for use when Start returns.
func WithTopic(name string, partitions int32) Option {
	return func(s *setup) { s.topics = append(s.topics, topic{name, partitions}) }
}

// WithNodes starts from one to nine nodes, with the ids 1 to n. Each is both a
// broker and a controller, so the cluster works while more than half of them
// reach each other. Topics get min(3, n) replicas, unless they ask for another
// number or default.replication.factor is set.
func WithNodes(n int) Option {
	return func(s *setup) { s.nodes = n }
}

// Start returns a cluster that is ready for clients, or fails the test.
func Start(tb testing.TB, options ...Option) *Cluster {
	tb.Helper()
	s := setup{nodes: 1}
	for _, apply := range options {
		apply(&s)
	}
	c := &Cluster{tb: tb, network: newNetwork()}
	c.must(c.configure(s))
	tb.Cleanup(c.shutDown)
	c.must(c.start(c.members))
	for _, t := range s.topics {
		c.must(c.createTopic(t))
	}
	return c
}

// Addrs returns the brokers' addresses as host:port, to bootstrap a client with.
// They are in the order of the nodes' ids, and include nodes that are down.
func (c *Cluster) Addrs() []string {
	addrs := make([]string, len(c.members))
	for i, m := range c.members {
		addrs[i] = m.addr
	}
	return addrs
}

func (c *Cluster) must(err error) {
	c.tb.Helper()
	if err != nil {
		c.tb.Fatalf("klammtest: %v", err)
	}
}

// deadline is not tied to the test's own context, which is over by the time its
// clean-ups run: one of them may use a cluster.
func (c *Cluster) deadline() (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(context.Background(), patience,
		fmt.Errorf("gave up after %s; a cluster needs more than half of its nodes running and not isolated", patience))
}

// isPerNode reports whether the nodes of a cluster cannot share a key's value.
func isPerNode(key string) bool {
	return slices.Contains([]string{"node.id", "broker.id", "log.dir", "log.dirs", "listeners", "advertised.listeners"}, key)
}

func (c *Cluster) configure(s setup) error {
	if s.nodes < 1 || s.nodes > maxNodes {
		return fmt.Errorf("WithNodes takes 1 to %d, not %d", maxNodes, s.nodes)
	}
	for _, o := range s.overrides {
		if s.nodes > 1 && isPerNode(o.Key) {
			return fmt.Errorf("WithConfig cannot set %s with several nodes: each has its own", o.Key)
		}
	}
	root, err := dataDir(c.tb)
	if err != nil {
		return err
	}
	addrs := make([]string, 2*s.nodes)
	for i := range addrs {
		if addrs[i], err = reservePort(c.tb); err != nil {
			return fmt.Errorf("finding a free port: %w", err)
		}
	}
	clients, controllers := addrs[:s.nodes], addrs[s.nodes:]
	voters := make([]string, s.nodes)
	for i, addr := range controllers {
		voters[i] = fmt.Sprintf("%d@%s", i+1, addr)
	}
	for i := range s.nodes {
		var own []config.Override
		set := func(key, value string) {
			own = append(own, config.Override{Key: key, Value: value, Origin: "klammtest"})
		}
		set("klamm.log.level", "warn")
		// A member learns of a rebalance at its next heartbeat.
		set("group.initial.rebalance.delay.ms", "0")
		for _, prefix := range []string{"group.consumer.", "group.share."} {
			set(prefix+"assignment.interval.ms", "0")
			set(prefix+"heartbeat.interval.ms", "100")
			set(prefix+"min.heartbeat.interval.ms", "100")
		}
		set("log.dirs", filepath.Join(root, strconv.Itoa(i+1)))
		if s.nodes == 1 {
			set("listeners", "PLAINTEXT://"+clients[i])
		} else {
			set("node.id", strconv.Itoa(i+1))
			set("listeners", "PLAINTEXT://"+clients[i]+",CONTROLLER://"+controllers[i])
			set("controller.listener.names", "CONTROLLER")
			set("controller.quorum.voters", strings.Join(voters, ","))
			set("default.replication.factor", strconv.Itoa(min(maxReplicas, s.nodes)))
		}
		settings, err := config.Load(config.Sources{Overrides: append(own, s.overrides...)})
		if err != nil {
			return err
		}
		m := &member{id: settings.Resolve(config.Dynamic{}).Broker().NodeID, settings: settings}
		c.members = append(c.members, m)
		c.network.attach(m.id, clients[i], controllers[i])
	}
	return nil
}

// dataDir is not tb.TempDir, whose path has the test's name in it: log.dirs
// would take a comma there for the start of a second directory.
func dataDir(tb testing.TB) (string, error) {
	dir, err := os.MkdirTemp("", "klammtest") //nolint:usetesting // See above.
	if err != nil {
		return "", err
	}
	tb.Cleanup(func() {
		if err := (disk.OS{}).RemoveAll(dir); err != nil {
			tb.Errorf("klammtest: %v", err)
		}
	})
	return dir, nil
}

func (c *Cluster) createTopic(t topic) error {
	ctx, cancel := c.deadline()
	defer cancel()
	const defaultReplicas = -1
	err := c.members[0].node.CreateTopic(ctx, t.name, t.partitions, defaultReplicas)
	if err == nil {
		_, err = c.agree(ctx, func(image *metadata.Image) bool { return image.Topic(t.name) != nil })
	}
	if err != nil {
		return fmt.Errorf("creating topic %q: %w", t.name, err)
	}
	return nil
}
