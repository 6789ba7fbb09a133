package node_test

import (
	"testing"
	"time"

	tn "github.com/klamm-io/klamm/internal/sim/testnode"
)

func TestACopiedConfigurationDoesNotOustALiveBroker(t *testing.T) {
	tn.RunRoles(t, []string{tn.BrokerOnly, tn.Combined}, func(t *testing.T, c *tn.Cluster) {
		twin := c.Add(tn.BrokerOnly, "node.id=1", "advertised.listeners=PLAINTEXT://10.0.1.1:9092")
		wantFailure(t, twin.TryStart(t.Context()), "has this node.id")
		c.Settle()
		must(t, c.Node(1).Err())
	})
}

func TestASupersededControllerExitsWhenItComesBack(t *testing.T) {
	tn.RunRoles(t, []string{tn.Combined, tn.Combined, tn.Combined}, func(t *testing.T, c *tn.Cluster) {
		first, second := c.Node(1), c.Add(tn.Combined, "node.id=1")
		c.Isolate(first)
		c.Start(second)
		c.Network.HealAll()
		time.Sleep(time.Minute)
		wantFailure(t, first.Err(), "has taken this controller's place")
		must(t, second.Err())
	}, bootstrap(1, 2, 3)...)
}

func TestTheOnlyBrokerReturnsEmptyAndLeadsTheQuorumFirst(t *testing.T) {
	tn.RunRoles(t, []string{tn.Combined, tn.ControllerOnly, tn.ControllerOnly}, func(t *testing.T, c *tn.Cluster) {
		c.Node(1).PowerCut()
		c.Node(1).Wipe()
		started := make(chan error, 1)
		go func() { started <- c.Node(1).TryStart(t.Context()) }()
		time.Sleep(10 * time.Second)
		tn.Eventually(t, "node 1 in the lead", func() bool {
			c.Node(2).Quorum().Resign(t.Context())
			c.Node(3).Quorum().Resign(t.Context())
			leadership, _ := c.Node(2).Quorum().Leader()
			return leadership.NodeID == 1
		})
		must(t, <-started)
	}, "broker.session.timeout.ms=20000")
}
