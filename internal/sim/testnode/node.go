// Package testnode runs a real node or cluster for a test, and speaks raw requests to it.
//
// The node is on a simulated disk and network, unless it is started with
// StartOnLoopback. Whatever goes wrong fails the test, so calls return no error
// and belong on the test's own goroutine.
package testnode

import (
	"context"
	"log/slog"
	"net"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/disk/simdisk"
	"github.com/klamm-io/klamm/internal/node"
	"github.com/klamm-io/klamm/internal/sim/simnet"
	"github.com/klamm-io/klamm/internal/storage/tier/objects"
)

// The hosts of the simulated network.
const (
	NodeIP   = "10.0.0.1"
	ClientIP = "10.0.0.2"
)

// Node is a running node, with a listener for clients and one for controllers.
type Node struct {
	*node.Node
	// TB is the test that hears of failures.
	TB testing.TB
	// Disk is nil on loopback.
	Disk *simdisk.Disk
	// ID is set for the nodes of a Cluster.
	ID int32
	// Objects stands in for the store of klamm.tier.url, from the next start on.
	Objects objects.Store

	ip       string
	network  *simnet.Network
	settings []string
	shared   *Conn
}

// Run runs a test against a node on virtual time. Settings have the form key=value.
func Run(t *testing.T, test func(*testing.T, *Node), settings ...string) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		n := New(t, settings...)
		t.Cleanup(n.Stop)
		test(t, n)
	})
}

// New starts a simulated node that the caller must stop.
func New(tb testing.TB, settings ...string) *Node {
	tb.Helper()
	n := &Node{TB: tb, Disk: simdisk.New(1), ip: NodeIP, network: simnet.New(), settings: append(placement(NodeIP, "9092", "9093", "/data"), settings...)}
	n.start()
	return n
}

// StartOnLoopback starts a node with real sockets and files, which stops when the test ends.
func StartOnLoopback(tb testing.TB, settings ...string) *Node {
	tb.Helper()
	n := &Node{TB: tb, settings: append(placement("127.0.0.1", "0", "0", tb.TempDir()), settings...)}
	n.start()
	tb.Cleanup(n.Stop)
	return n
}

func placement(ip, clientPort, controllerPort, dir string) []string {
	return []string{
		"listeners=PLAINTEXT://" + net.JoinHostPort(ip, clientPort) + ",CONTROLLER://" + net.JoinHostPort(ip, controllerPort),
		"controller.listener.names=CONTROLLER", "log.dirs=" + dir,
	}
}

func (n *Node) start() {
	n.TB.Helper()
	n.check(n.TryStart(context.Background()))
}

// Configure adds settings for the node's next start.
func (n *Node) Configure(settings ...string) { n.settings = append(n.settings, settings...) }

// TryStart starts a node that is not running. It may be called on any goroutine.
func (n *Node) TryStart(ctx context.Context) error {
	var sources config.Sources
	for _, setting := range n.settings {
		key, value, _ := strings.Cut(setting, "=")
		sources.Overrides = append(sources.Overrides, config.Override{Key: key, Value: value, Origin: "the test"})
	}
	static, err := config.Load(sources)
	if err != nil {
		return err
	}
	cfg := node.Config{Settings: static, Objects: n.Objects, Logger: slog.New(slog.DiscardHandler)}
	if n.ID > 0 {
		cfg.Logger = slog.New(slog.NewTextHandler(n.TB.Output(), nil)).With("node", n.ID)
	}
	if n.Disk != nil {
		n.Host().PowerOn()
		process := n.Host().Process()
		cfg.FS, cfg.Listen, cfg.Dial = n.Disk.Mount(), process.Listen, process.Dial
	}
	started, err := node.Start(ctx, cfg)
	if err == nil {
		n.Node = started
	}
	return err
}

// Stop closes the node, which must succeed unless its disk has failed.
func (n *Node) Stop() {
	n.TB.Helper()
	healthy := n.Err() == nil
	if err := n.Close(); err != nil && healthy {
		n.TB.Errorf("stopping the node: %v", err)
	}
	n.hangUp()
}

func (n *Node) hangUp() {
	if n.shared != nil {
		n.shared.Hangup()
		n.shared = nil
	}
}

// Restart stops the node and starts another on its disk.
func (n *Node) Restart() {
	n.TB.Helper()
	n.Stop()
	n.start()
}

// Metric returns the sum of a counter or gauge over all its labels.
func (n *Node) Metric(name string) (sum int) {
	n.TB.Helper()
	families, err := n.Metrics().Gather()
	n.check(err)
	for _, family := range families {
		if family.GetName() == name {
			for _, m := range family.GetMetric() {
				sum += int(m.GetCounter().GetValue() + m.GetGauge().GetValue())
			}
			return sum
		}
	}
	n.TB.Fatalf("there is no metric %s", name)
	return 0
}

func (n *Node) check(err error) {
	n.TB.Helper()
	if err != nil {
		n.TB.Fatal(err)
	}
}
