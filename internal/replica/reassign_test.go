package replica_test

import (
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	tn "github.com/klamm-io/klamm/internal/sim/testnode"
)

func reassign(t *testing.T, n *tn.Node, topic string, replicas ...int32) {
	t.Helper()
	req := kmsg.NewPtrAlterPartitionAssignmentsRequest()
	req.Topics = []kmsg.AlterPartitionAssignmentsRequestTopic{{Topic: topic, Partitions: []kmsg.AlterPartitionAssignmentsRequestTopicPartition{{Replicas: replicas}}}}
	tn.Code(t, "the reassignment", tn.Do[*kmsg.AlterPartitionAssignmentsResponse](n.Client(), req).Topics[0].Partitions[0].ErrorCode, nil)
}

func hasDirectory(n *tn.Node, name string) bool {
	_, err := n.Disk.Mount().Stat("/data/" + name)
	return err == nil
}

func TestAPartitionMovesAwayAndBack(t *testing.T) {
	runBrokers(t, func(t *testing.T, c *tn.Cluster) {
		c.Create("u", []int32{1})
		var want []string
		for _, step := range [][2]int32{{1, 2}, {2, 1}, {1, 3}, {3, 1}} {
			from, to := c.Node(step[0]), c.Node(step[1])
			from.Write("u", 0, "x")
			want = append(want, "x")
			reassign(t, from, "u", to.ID)
			c.AwaitISR("u", to.ID)
			tn.Equal(t, "the records", to.Committed("u"), want)
			if from.Replica("u") != nil || hasDirectory(from, "u-0") {
				t.Fatalf("broker %d still has the partition", from.ID)
			}
		}
	})
}

func TestAReplicaMovedWhileItsBrokerWasDownIsDeleted(t *testing.T) {
	runBrokers(t, func(t *testing.T, c *tn.Cluster) {
		c.Node(1).Write("t", 0, "a")
		c.Node(3).Kill()
		reassign(t, c.Node(1), "t", 1, 2)
		c.Start(c.Node(3))
		tn.Equal(t, "the directory", hasDirectory(c.Node(3), "t-0"), false)
	})
}

func TestAThrottleHoldsACopyToItsRate(t *testing.T) {
	for _, side := range []string{"leader", "follower"} {
		runBrokers(t, func(t *testing.T, c *tn.Cluster) {
			c.Create("u", []int32{1}, side+".replication.throttled.replicas=*")
			leader := c.Node(1)
			leader.Set(kmsg.ConfigResourceTypeBroker, "", side+".replication.throttled.rate=100000")
			for range 200 {
				leader.Write("u", 0, strings.Repeat("x", 10_000))
			}
			reassign(t, leader, "u", 1, 2)
			took := tn.Eventually(t, "the copy", func() bool { return !c.Partition("u").Reassigning() })
			if took < 18*time.Second || took > 22*time.Second {
				t.Errorf("2 MB at 100 kB/s on the %s took %v", side, took)
			}
			// A replica in sync is not held back.
			began := time.Now()
			for range 50 {
				leader.Write("u", 0, strings.Repeat("x", 10_000))
			}
			if took := time.Since(began); took > time.Second {
				t.Errorf("writes to the in-sync replicas took %v", took)
			}
		}, "replica.fetch.max.bytes=50000")
	}
}
