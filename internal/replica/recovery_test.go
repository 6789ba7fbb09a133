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
