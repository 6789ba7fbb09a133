package node_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/metadata"
	tn "github.com/klamm-io/klamm/internal/sim/testnode"
)

// ledBy creates the topic t on three brokers with one as its leader, writes to it, and returns the others.
func ledBy(c *tn.Cluster, leader *tn.Node) (others []int32) {
	for id := int32(1); id <= 3; id++ {
		if id != leader.ID {
			others = append(others, id)
		}
	}
	c.Create("t", append([]int32{leader.ID}, others...), "min.insync.replicas=2")
	leader.Write("t", 0, "a")
	return others
}

func TestHowSoonALostLeaderIsReplaced(t *testing.T) {
	for name, fault := range map[string]struct {
		strike func(*tn.Node)
		within time.Duration
	}{
		"stop":      {(*tn.Node).Stop, 50 * time.Millisecond},
		"kill":      {(*tn.Node).Kill, time.Second},
		"power cut": {(*tn.Node).PowerCut, 5500 * time.Millisecond},
	} {
		for _, isController := range []bool{false, true} {
			t.Run(fmt.Sprint(name, ", controller ", isController), func(t *testing.T) {
				tn.RunCluster(t, 3, func(t *testing.T, c *tn.Cluster) {
					victim := c.Controller()
					if !isController {
						victim = c.Node(victim.ID%3 + 1)
					}
					others := ledBy(c, victim)
					time.Sleep(5 * time.Second)
					began := time.Now()
					fault.strike(victim)
					c.AwaitISR("t", others...).Write("t", 0, "b")
					if gap := time.Since(began); gap > fault.within {
						t.Errorf("the next write came after %v, want at most %v", gap, fault.within)
					}
					c.Start(victim)
					tn.Equal(t, "the records", c.AwaitISR("t", 1, 2, 3).Committed("t"), []string{"a", "b"})
				})
			})
		}
	}
}

func TestARestartedProcessIsLetInAtOnce(t *testing.T) {
	tn.RunCluster(t, 3, func(t *testing.T, c *tn.Cluster) {
		victim := c.Node(c.Controller().ID%3 + 1)
		ledBy(c, victim)
		began := time.Now()
		victim.PowerCut()
		c.Start(victim)
		if took := time.Since(began); took > 5*time.Second {
			t.Errorf("the start took %v", took)
		}
		if c.Partition("t").Leader == victim.ID {
			t.Error("it still leads after an unclean restart")
		}
	}, "broker.session.timeout.ms=60000")
}

func TestAnIdleClusterChangesNothing(t *testing.T) {
	tn.RunCluster(t, 3, func(t *testing.T, c *tn.Cluster) {
		ledBy(c, c.Node(1))
		active := c.Controller()
		before, _ := active.Quorum().Leader()
		version := active.Image().Version
		// Longer than connections.max.idle.ms, which closes the connections that watch brokers.
		time.Sleep(12 * time.Minute)
		after, _ := active.Quorum().Leader()
		tn.Equal(t, "the leadership", after, before)
		tn.Equal(t, "the metadata's version", active.Image().Version, version)
	})
}

func TestLeadershipReturnsToThePreferredReplica(t *testing.T) {
	tn.RunCluster(t, 3, func(t *testing.T, c *tn.Cluster) {
		ledBy(c, c.Node(1))
		c.Node(1).Restart()
		tn.Eventually(t, "the preferred leader", func() bool { return c.Partition("t").Leader == 1 })
	}, "leader.imbalance.check.interval.seconds=30")
}

func TestPartitionsOutliveTheControllers(t *testing.T) {
	roles := []string{tn.BrokerOnly, tn.BrokerOnly, tn.BrokerOnly, tn.ControllerOnly, tn.ControllerOnly, tn.ControllerOnly}
	tn.RunRoles(t, roles, func(t *testing.T, c *tn.Cluster) {
		ledBy(c, c.Node(1))
		for _, n := range c.Nodes[3:] {
			n.Kill()
		}
		time.Sleep(time.Minute)
		c.Node(1).Write("t", 0, "b")
		c.Start(c.Nodes[3:]...)
		time.Sleep(time.Minute)
		tn.Equal(t, "the leader epoch", c.Partition("t").LeaderEpoch, 0)
		c.Node(2).Create("u", 1)
	})
}

func TestAWipedNodeRejoinsUnaided(t *testing.T) {
	tn.RunCluster(t, 3, func(t *testing.T, c *tn.Cluster) {
		ledBy(c, c.Node(1))
		// Each in turn, so that none of the founders' disks is left.
		for _, n := range c.Nodes {
			n.Kill()
			n.Wipe()
			c.Start(n)
			c.AwaitISR("t", 1, 2, 3)
			directory := n.Image().Broker(n.ID).DirectoryID
			tn.Eventually(t, "the new voter", func() bool {
				members := n.Quorum().Members()
				return len(members) == 3 && members[n.ID-1].Voter && members[n.ID-1].DirectoryID == directory
			})
		}
		tn.Equal(t, "the records", c.AwaitISR("t", 1, 2, 3).Committed("t"), []string{"a"})
	})
}

func TestTwoWipedVotersFoundNoSecondCluster(t *testing.T) {
	tn.RunCluster(t, 3, func(t *testing.T, c *tn.Cluster) {
		for _, n := range c.Nodes {
			n.Kill()
		}
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		results := make(chan error)
		for _, n := range c.Nodes[:2] {
			n.Wipe()
			go func() { results <- n.TryStart(ctx) }()
		}
		for range 2 {
			wantFailure(t, <-results, "waiting for the metadata quorum")
		}
	})
}

func wantFailure(t *testing.T, err error, mention string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), mention) {
		t.Errorf("got error %v, want one that mentions %q", err, mention)
	}
}

func TestANodeOfAnotherClusterIsRefused(t *testing.T) {
	for _, role := range []string{tn.BrokerOnly, tn.Combined} {
		synctest.Test(t, func(t *testing.T) {
			roles := []string{tn.Combined, tn.Combined, role}
			home, other := tn.NewCluster(t, roles), tn.NewCluster(t, roles)
			home.Start(home.Nodes...)
			other.Start(other.Nodes...)
			home.Node(3).Stop()
			other.Node(3).Stop()
			home.Node(3).Disk = other.Node(3).Disk
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			wantFailure(t, home.Node(3).TryStart(ctx), home.Node(1).ClusterID())
			home.Node(1).Create("t", 1)
		})
	}
}

func TestASecondProcessWithAnIDWaitsAndThenSupersedes(t *testing.T) {
	tn.RunRoles(t, []string{tn.BrokerOnly, tn.Combined}, func(t *testing.T, c *tn.Cluster) {
		first, second := c.Node(1), c.Add(tn.BrokerOnly, "node.id=1")
		wantFailure(t, second.TryStart(t.Context()), "another process, at 10.0.1.1:9092, has this node.id")
		c.Isolate(first)
		c.Start(second)
		c.Network.HealAll()
		<-first.Done()
		wantFailure(t, first.Err(), "has registered as broker 1")
	})
}

func TestALiveBrokerWhoseAddressRefusesIsNotFenced(t *testing.T) {
	tn.RunRoles(t, []string{tn.BrokerOnly, tn.ControllerOnly}, func(t *testing.T, c *tn.Cluster) {
		version := c.Node(2).Image().Version
		time.Sleep(time.Minute)
		c.Node(2).Restart()
		time.Sleep(time.Minute)
		tn.Equal(t, "the metadata's version", c.Node(2).Image().Version, version)
	}, "1:advertised.listeners=PLAINTEXT://10.0.1.1:1")
}

func TestABrokerWhoseDiskFailsGivesUpItsPartitions(t *testing.T) {
	tn.RunCluster(t, 3, func(t *testing.T, c *tn.Cluster) {
		others := ledBy(c, c.Node(1))
		syncs := c.Node(1).HoldSyncs("t")
		c.Node(1).Set(kmsg.ConfigResourceTypeTopic, "t", "klamm.durability=fsync")
		syncs.Finish(context.Canceled)
		c.AwaitISR("t", others...).Write("t", 0, "b")
		time.Sleep(time.Minute)
		tn.Equal(t, "fenced", c.Node(2).Image().Broker(1).Fenced, true)
	})
}

func TestABrokerFarBehindCatchesUpFromASnapshot(t *testing.T) {
	tn.RunRoles(t, []string{tn.BrokerOnly, tn.Combined}, func(t *testing.T, c *tn.Cluster) {
		behind, other := c.Node(1), c.Node(2)
		c.Create("t", []int32{1})
		behind.Write("t", 0, "old")
		c.Isolate(behind)
		other.Delete("t")
		request := tn.CreateTopic("t", -1)
		request.Topics[0].ReplicaAssignment = []kmsg.CreateTopicsRequestTopicReplicaAssignment{{Replicas: []int32{1}}}
		tn.Do[*kmsg.CreateTopicsResponse](other.Client(), request)
		for i := range 300 {
			other.Set(kmsg.ConfigResourceTypeTopic, "t", fmt.Sprint("retention.bytes=", 1<<30+i))
		}
		c.Network.HealAll()
		if _, err := behind.Await(t.Context(), func(m *metadata.Image) bool { return m.Version >= other.Image().Version }); err != nil {
			t.Fatal(err)
		}
		tn.Equal(t, "the new topic's first offset", behind.Write("t", 0, "new"), 0)
		tn.Equal(t, "its records", behind.Read("t", 0, 0), []string{"new"})
	}, "metadata.log.max.record.bytes.between.snapshots=4096")
}
