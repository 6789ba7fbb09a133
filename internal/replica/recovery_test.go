package replica_test

import (
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/disk/simdisk"
	tn "github.com/klamm-io/klamm/internal/sim/testnode"
)

const firstSegment = "/data/t-0/00000000000000000000.log"

func deleteRecords(t *testing.T, leader *tn.Node, before int64) {
	t.Helper()
	answer := tn.Do[*kmsg.DeleteRecordsResponse](leader.Client(), tn.DeleteRecords("t", before))
	tn.Code(t, "the deletion", answer.Topics[0].Partitions[0].ErrorCode, nil)
}

// spoil flips a bit in a batch of t, all of whose batches hold one letter.
func spoil(t *testing.T, n *tn.Node, offset int) {
	t.Helper()
	if err := n.Disk.FlipBit(firstSegment, int64(offset*len(tn.Batch("a"))+40), 1); err != nil {
		t.Fatal(err)
	}
}

func TestAFencedFollowerIsNotProposedAgain(t *testing.T) {
	runBrokers(t, func(t *testing.T, c *tn.Cluster) {
		c.Node(1).Write("t", 0, "a")
		c.Node(3).Kill()
		leader := c.AwaitISR("t", 1, 2)
		began := time.Now()
		leader.Write("t", 0, "b")
		tn.Equal(t, "the wait of the next write", time.Since(began), 0)
		time.Sleep(time.Second)
		tn.Equal(t, "the partition epoch", c.Partition("t").PartitionEpoch, 1)
	})
}

func TestDeleteRecordsHearsOfAFollowersOwnRetention(t *testing.T) {
	runBrokers(t, func(t *testing.T, c *tn.Cluster) {
		leader := c.Node(1)
		leader.Write("t", 0, "a")
		time.Sleep(time.Minute)
		leader.Set(kmsg.ConfigResourceTypeTopic, "t", "retention.ms=1000")
		tn.Eventually(t, "the follower's retention", func() bool { return c.Node(2).Replica("t").Status().Start == 1 })
		deleteRecords(t, leader, 1)
	}, "2:log.retention.check.interval.ms=1000")
}

func TestALeaderFindsTheDamageThatStopsAFollower(t *testing.T) {
	runBrokers(t, func(t *testing.T, c *tn.Cluster) {
		c.Node(3).Stop()
		for _, value := range []string{"a", "b", "c"} {
			c.Node(1).Write("t", 0, value)
		}
		time.Sleep(time.Minute) // The scrub passes, and will not return for days.
		spoil(t, c.Node(1), 1)
		c.Start(c.Node(3))
		c.AwaitISR("t", 1, 2, 3)
		awaitEverywhere(t, c, "a", "b", "c")
	})
}

func TestDamageThatNeverCommittedDoesNotStopWritesForGood(t *testing.T) {
	runBrokers(t, func(t *testing.T, c *tn.Cluster) {
		old := c.Node(1)
		old.Write("t", 0, "a")
		c.Node(2).Kill()
		c.Node(3).Kill()
		c.AwaitISR("t", 1)
		tn.Code(t, "a write with acks=1", write(old, 1, tn.Batch("x")).Produced().ErrorCode, nil)
		time.Sleep(time.Minute)
		spoil(t, old, 1)
		c.Start(c.Node(2), c.Node(3))
		tn.Eventually(t, "the repair", func() bool { return old.Metric("klamm_replica_repairs_total") == 1 })
		c.AwaitISR("t", 1, 2, 3).Write("t", 0, "b")
		awaitEverywhere(t, c, "a", "b")
	}, "klamm.durability=fsync")
}

func TestABatchCannotOvertakeOneThatCameBeforeTheLeadership(t *testing.T) {
	runBrokers(t, func(t *testing.T, c *tn.Cluster) {
		send := func(sequence int32, value string) int16 {
			return write(c.Node(2), -1, tn.Sequenced(7, 0, sequence, value)).Produced().ErrorCode
		}
		c.Node(1).Write("t", 0, "a")
		tn.Code(t, "the early batch", send(0, "b"), kerr.NotLeaderForPartition)
		c.Node(1).Kill()
		c.AwaitISR("t", 2, 3)
		tn.Code(t, "the batch behind it", send(1, "c"), kerr.OutOfOrderSequenceNumber)
		tn.Code(t, "the first retry", send(0, "b"), nil)
		tn.Code(t, "the second retry", send(1, "c"), nil)
	})
}

func TestALeaderThatCannotReadForAFollowerGivesWay(t *testing.T) {
	runBrokers(t, func(t *testing.T, c *tn.Cluster) {
		c.Node(3).Stop()
		c.Node(1).Write("t", 0, "a")
		time.Sleep(time.Minute)
		c.Node(1).Disk.SetHook(func(op simdisk.Op) error {
			if op.Kind == simdisk.OpRead && op.Path == firstSegment {
				return syscall.EIO
			}
			return nil
		})
		c.Start(c.Node(3))
		tn.Eventually(t, "the copy", func() bool { return c.Node(3).Replica("t").Status().End == 1 })
	})
}

func TestAFollowerJoinsOnlyWithoutTheDeletedRecords(t *testing.T) {
	runBrokers(t, func(t *testing.T, c *tn.Cluster) {
		leader, late := c.Node(1), c.Node(3)
		leader.Write("t", 0, "a")
		late.Stop()
		deleteRecords(t, leader, 1)
		c.Network.SetDelay(leader.Host(), late.Host(), time.Second, time.Second)
		c.Start(late)
		c.AwaitISR("t", 1, 2, 3)
		tn.Equal(t, "the start of a replica that may now lead", late.Replica("t").Status().Start, 1)
	})
}
