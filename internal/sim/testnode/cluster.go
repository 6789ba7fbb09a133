package testnode

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sync/errgroup"

	"github.com/klamm-io/klamm/internal/disk/simdisk"
	"github.com/klamm-io/klamm/internal/metadata"
	"github.com/klamm-io/klamm/internal/sim/simnet"
)

// The values of process.roles.
const (
	Combined       = "broker,controller"
	BrokerOnly     = "broker"
	ControllerOnly = "controller"
)

// Cluster is simulated nodes on one network. It must be used inside synctest.Test.
type Cluster struct {
	// Nodes has the node with id i+1 at index i.
	Nodes   []*Node
	Network *simnet.Network

	tb       testing.TB
	settings []string
}

// RunCluster runs a test against nodes that have both roles, on virtual time.
func RunCluster(t *testing.T, nodes int, test func(*testing.T, *Cluster), settings ...string) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) { test(t, StartCluster(t, nodes, settings...)) })
}

// RunRoles runs a test against a node for each value of process.roles, on virtual time.
func RunRoles(t *testing.T, roles []string, test func(*testing.T, *Cluster), settings ...string) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		c := NewCluster(t, roles, settings...)
		c.Start(c.Nodes...)
		test(t, c)
	})
}

// StartCluster starts nodes that have both roles, and stops them when the test ends.
func StartCluster(tb testing.TB, nodes int, settings ...string) *Cluster {
	tb.Helper()
	c := NewCluster(tb, slices.Repeat([]string{Combined}, nodes), settings...)
	c.Start(c.Nodes...)
	return c
}

// NewCluster lays out a node for each value of process.roles, and starts none.
// Settings have the form key=value, or ID:key=value for one node.
func NewCluster(tb testing.TB, roles []string, settings ...string) *Cluster {
	var voters []string
	for i, role := range roles {
		if role != BrokerOnly {
			voters = append(voters, fmt.Sprintf("%d@%s", i+1, ControllerAddress(int32(i+1))))
		}
	}
	c := &Cluster{Network: simnet.New(), tb: tb, settings: append([]string{"controller.quorum.voters=" + strings.Join(voters, ",")}, settings...)}
	for _, role := range roles {
		c.Add(role)
	}
	tb.Cleanup(func() {
		for _, n := range c.Running() {
			n.Kill()
		}
	})
	return c
}

func clusterIP(id int32) string { return fmt.Sprintf("10.0.1.%d", id) }

// ControllerAddress returns the address of a node's controller listener.
func ControllerAddress(id int32) string { return clusterIP(id) + ":9093" }

// Add lays out one more node, and does not start it.
func (c *Cluster) Add(role string, settings ...string) *Node {
	id := int32(len(c.Nodes) + 1)
	n := &Node{TB: c.tb, ID: id, Disk: simdisk.New(uint64(id)), ip: clusterIP(id), network: c.Network}
	var listeners []string
	if role != ControllerOnly {
		listeners = append(listeners, "PLAINTEXT://"+n.ip+":9092")
	}
	if role != BrokerOnly {
		listeners = append(listeners, "CONTROLLER://"+ControllerAddress(id))
	}
	n.settings = []string{
		fmt.Sprint("node.id=", id), "process.roles=" + role, "listeners=" + strings.Join(listeners, ","),
		"controller.listener.names=CONTROLLER", "log.dirs=/data",
	}
	for _, setting := range slices.Concat(c.settings, settings) {
		only, rest, _ := strings.Cut(setting, ":")
		if other, err := strconv.Atoi(only); err != nil {
			n.settings = append(n.settings, setting)
		} else if other == int(id) {
			n.settings = append(n.settings, rest)
		}
	}
	c.Nodes = append(c.Nodes, n)
	return n
}

// Node returns the node with an id.
func (c *Cluster) Node(id int32) *Node { return c.Nodes[id-1] }

// Running returns the nodes that have started and not stopped.
func (c *Cluster) Running() []*Node {
	return slices.DeleteFunc(slices.Clone(c.Nodes), func(n *Node) bool { return !n.isRunning() })
}

// Start starts nodes side by side, since each may need the others for a quorum.
func (c *Cluster) Start(nodes ...*Node) {
	c.tb.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	var starting errgroup.Group
	for _, n := range nodes {
		starting.Go(func() error { return n.TryStart(ctx) })
	}
	if err := starting.Wait(); err != nil {
		c.tb.Fatal(err)
	}
	c.Settle()
}

// Settle waits until the nodes have nothing left to do at this instant.
func (c *Cluster) Settle() { synctest.Wait() }

// Isolate silently cuts a node off from the others. Clients still reach it.
func (c *Cluster) Isolate(n *Node) {
	for _, other := range c.Nodes {
		if other != n {
			c.Network.Cut(n.Host(), other.Host())
			c.Network.Cut(other.Host(), n.Host())
		}
	}
}

// Controller waits for a running node to lead the quorum, and returns it.
func (c *Cluster) Controller() (active *Node) {
	c.tb.Helper()
	Eventually(c.tb, "an active controller", func() bool {
		var latest uint64
		for _, n := range c.Running() {
			if leadership, _ := n.Quorum().Leader(); leadership.Leading && leadership.Term >= latest {
				active, latest = n, leadership.Term
			}
		}
		return active != nil
	})
	return active
}

// Create creates a topic with one partition on the brokers given, the first as its leader.
func (c *Cluster) Create(topic string, replicas []int32, settings ...string) {
	c.tb.Helper()
	request := CreateTopic(topic, -1, settings...)
	request.Topics[0].ReplicaAssignment = []kmsg.CreateTopicsRequestTopicReplicaAssignment{{Replicas: replicas}}
	first := c.Node(replicas[0])
	first.check(kerr.ErrorForCode(Do[*kmsg.CreateTopicsResponse](first.Client(), request).Topics[0].ErrorCode))
	c.Settle()
}

// Partition returns the latest state of a topic's first partition that any running node has.
func (c *Cluster) Partition(topic string) *metadata.Partition {
	latest := metadata.Empty()
	for _, n := range c.Running() {
		if image := n.Image(); image.Version > latest.Version {
			latest = image
		}
	}
	return latest.Topic(topic).Partition(0)
}

// AwaitISR waits until a topic's first partition has exactly these in-sync replicas, and returns its leader, or nil.
func (c *Cluster) AwaitISR(topic string, isr ...int32) *Node {
	c.tb.Helper()
	Eventually(c.tb, fmt.Sprintf("in-sync replicas %v of %s", isr, topic), func() bool {
		return slices.Equal(slices.Sorted(slices.Values(c.Partition(topic).ISR)), isr)
	})
	if leader := c.Partition(topic).Leader; leader != metadata.NoLeader {
		return c.Node(leader)
	}
	return nil
}
