package replica_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/disk/simdisk"
	tn "github.com/klamm-io/klamm/internal/sim/testnode"
)

// runBrokers gives a test brokers 1 to 3, with the topic t on all three and a
// controller of their own that no fault of theirs can touch.
func runBrokers(t *testing.T, test func(t *testing.T, c *tn.Cluster), settings ...string) {
	t.Helper()
	tn.RunRoles(t, []string{tn.BrokerOnly, tn.BrokerOnly, tn.BrokerOnly, tn.ControllerOnly}, func(t *testing.T, c *tn.Cluster) {
		c.Create("t", []int32{1, 2, 3})
		test(t, c)
	}, append([]string{"min.insync.replicas=2"}, settings...)...)
}

// sever keeps followers from a leader, and everybody in touch with the controller.
func sever(c *tn.Cluster, leader int32, followers ...int32) {
	for _, id := range followers {
		c.Network.Cut(c.Node(id).Host(), c.Node(leader).Host())
		c.Network.Cut(c.Node(leader).Host(), c.Node(id).Host())
	}
}

func awaitEverywhere(t *testing.T, c *tn.Cluster, want ...string) {
	t.Helper()
	for _, id := range c.Partition("t").Replicas {
		n := c.Node(id)
		tn.Eventually(t, fmt.Sprintf("%v on broker %d", want, id), func() bool {
			s := n.Replica("t").Status()
			return s.HighWatermark == s.End && fmt.Sprint(n.Committed("t")) == fmt.Sprint(want)
		})
	}
}

func TestAWriteCommitsOnceEveryInSyncReplicaHasIt(t *testing.T) {
	runBrokers(t, func(t *testing.T, c *tn.Cluster) {
		leader, began := c.Node(1), time.Now()
		leader.Write("t", 0, "a")
		if waited := time.Since(began); waited > 50*time.Millisecond {
			t.Errorf("the first write waited %v", waited)
		}
		sever(c, 1, 3)
		writer := write(leader, -1, tn.Batch("b"))
		writer.ExpectSilence(5 * time.Second)
		tn.Equal(t, "the committed records", leader.Read("t", 0, 0), []string{"a"})
		c.Network.HealAll()
		tn.Code(t, "the write", writer.Produced().ErrorCode, nil)
		awaitEverywhere(t, c, "a", "b")
	})
}

func TestALaggingFollowerLeavesAndRejoins(t *testing.T) {
	runBrokers(t, func(t *testing.T, c *tn.Cluster) {
		leader := c.Node(1)
		leader.Write("t", 0, "a")
		sever(c, 1, 3)
		// An idle follower that has everything stays in.
		time.Sleep(time.Minute)
		tn.Equal(t, "the idle in-sync set", c.Partition("t").ISR, []int32{1, 2, 3})
		began := time.Now()
		leader.Write("t", 0, "b")
		if waited := time.Since(began); waited < 10*time.Second || waited > 13*time.Second {
			t.Errorf("the write waited %v, want about replica.lag.time.max.ms", waited)
		}
		tn.Equal(t, "the under-replicated partitions", leader.Metric("klamm_under_replicated_partitions"), 1)
		c.Network.HealAll()
		c.AwaitISR("t", 1, 2, 3)
		tn.Equal(t, "the changes", leader.Metric("klamm_isr_changes_total"), 2)
		tn.Equal(t, "the leader epoch", c.Partition("t").LeaderEpoch, 0)
	})
}

func TestAFollowerThatIsNeverLevelStaysAndJoins(t *testing.T) {
	runBrokers(t, func(t *testing.T, c *tn.Cluster) {
		leader, slow := c.Node(1), c.Node(3)
		c.Network.SetDelay(leader.Host(), slow.Host(), 300*time.Millisecond, 300*time.Millisecond)
		stream := func(span time.Duration) {
			for end := time.Now().Add(span); time.Now().Before(end); time.Sleep(50 * time.Millisecond) {
				leader.Client().Produce(tn.Produce("t", 0, 1, tn.Batch("x")))
			}
		}
		stream(30 * time.Second)
		tn.Equal(t, "the changes to the in-sync set", leader.Metric("klamm_isr_changes_total"), 0)
		slow.Kill()
		c.AwaitISR("t", 1, 2)
		c.Start(slow)
		stream(10 * time.Second)
		tn.Equal(t, "the in-sync replicas", len(c.Partition("t").ISR), 3)
	})
}

func TestNothingCommitsBelowTheMinimum(t *testing.T) {
	runBrokers(t, func(t *testing.T, c *tn.Cluster) {
		leader := c.Node(1)
		leader.Write("t", 0, "a")
		sever(c, 1, 2, 3)
		tn.Code(t, "the write under way", write(leader, -1, tn.Batch("b")).Produced().ErrorCode, kerr.NotEnoughReplicasAfterAppend)
		tn.Code(t, "the next write", write(leader, -1, tn.Batch("refused")).Produced().ErrorCode, kerr.NotEnoughReplicas)
		tn.Code(t, "a write with acks=1", write(leader, 1, tn.Batch("c")).Produced().ErrorCode, nil)
		tn.Equal(t, "the end", leader.Offset("t", -1), 1)
		tn.Equal(t, "the partitions under the minimum", leader.Metric("klamm_under_min_isr_partitions"), 1)
		c.Network.HealAll()
		awaitEverywhere(t, c, "a", "b", "c")
	})
}

func TestAProposalInDoubtStillBoundsTheHighWatermark(t *testing.T) {
	runBrokers(t, func(t *testing.T, c *tn.Cluster) {
		leader, resume := c.Node(1), make(chan struct{})
		defer close(resume)
		c.Create("u", []int32{1})
		leader.Write("u", 0, "x")
		sever(c, 1, 3)
		leader.Write("t", 0, "a")
		// A slow deletion keeps the leader from hearing that broker 3 is taken in.
		leader.Disk.SetHook(func(op simdisk.Op) error {
			if op.Kind == simdisk.OpRename {
				<-resume
			}
			return nil
		})
		c.Node(2).Delete("u")
		c.Settle() // The leader must not hear of both changes at once.
		c.Network.HealAll()
		c.AwaitISR("t", 1, 2, 3)
		tn.Equal(t, "the leader's view", len(leader.Replicas().Image().Topic("t").Partition(0).ISR), 2)
		sever(c, 1, 3)
		write(leader, -1, tn.Batch("b")).ExpectSilence(20 * time.Second)
	})
}

func TestUnderFsyncAFollowerCountsOnlyWhatItHasSynced(t *testing.T) {
	runBrokers(t, func(t *testing.T, c *tn.Cluster) {
		syncs := c.Node(3).HoldSyncs("t")
		writer := write(c.Node(1), -1, tn.Batch("a"))
		writer.ExpectSilence(5 * time.Second)
		syncs.Release()
		tn.Code(t, "the write", writer.Produced().ErrorCode, nil)
	}, "2:klamm.durability=fsync") // The strictest broker's default holds for all.
}

func TestAutoSyncsOnceTheLeaderIsAlone(t *testing.T) {
	runBrokers(t, func(t *testing.T, c *tn.Cluster) {
		leader := c.Node(1)
		leader.Set(kmsg.ConfigResourceTypeTopic, "t", "min.insync.replicas=1")
		syncs := leader.HoldSyncs("t")
		leader.Write("t", 0, "a")
		tn.Equal(t, "the syncs with three in sync", syncs.Begun(), 0)
		c.Node(2).Kill()
		c.Node(3).Kill()
		c.AwaitISR("t", 1)
		tn.Equal(t, "the syncs on becoming the only one", syncs.Begun(), 1)
		writer := write(leader, -1, tn.Batch("b"))
		writer.ExpectSilence(time.Second)
		syncs.Release()
		tn.Code(t, "the write", writer.Produced().ErrorCode, nil)
	})
}

func TestADeposedLeaderDropsOnlyWhatDidNotCommit(t *testing.T) {
	runBrokers(t, func(t *testing.T, c *tn.Cluster) {
		old := c.Node(1)
		old.Write("t", 0, "a")
		c.Isolate(old)
		began := time.Now()
		tn.Code(t, "the cut-off write", write(old, -1, tn.Batch("lost")).Produced().ErrorCode, kerr.NotLeaderForPartition)
		c.AwaitISR("t", 2, 3).Write("t", 0, "b")
		if gap := time.Since(began); gap > 5*time.Second {
			t.Errorf("the next write came after %v", gap)
		}
		c.Network.HealAll()
		c.AwaitISR("t", 1, 2, 3)
		awaitEverywhere(t, c, "a", "b")
		tn.Equal(t, "the truncations", old.Metric("klamm_replica_truncations_total"), 1)
	})
}

func TestANewLeaderKnowsTheWritesOfTheOld(t *testing.T) {
	runBrokers(t, func(t *testing.T, c *tn.Cluster) {
		batch := func() []byte { return tn.Sequenced(7, 0, 0, "once") }
		tn.Code(t, "the write", write(c.Node(1), -1, batch()).Produced().ErrorCode, nil)
		c.Node(1).Kill()
		retry := write(c.AwaitISR("t", 2, 3), -1, batch()).Produced()
		tn.Code(t, "its retry", retry.ErrorCode, nil)
		tn.Equal(t, "the retry's offset", retry.BaseOffset, 0)
		c.Start(c.Node(1))
		awaitEverywhere(t, c, "once")
	})
}

func TestTheLastLeaderIsNotElectedAfterLosingItsTail(t *testing.T) {
	runBrokers(t, func(t *testing.T, c *tn.Cluster) {
		c.Node(1).Write("t", 0, "a")
		c.Node(3).Stop()
		c.Node(2).Stop()
		c.AwaitISR("t", 1)
		c.Node(1).Kill()
		c.Node(1).Wipe()
		c.Start(c.Node(1))
		time.Sleep(time.Minute)
		tn.Equal(t, "the leader while the complete replica is away", c.Partition("t").Leader, -1)
		tn.Equal(t, "the offline partitions", c.Node(4).Metric("klamm_controller_offline_partitions"), 1)
		c.Start(c.Node(2), c.Node(3))
		awaitEverywhere(t, c, "a")
	})
}

func TestAfterEverythingCrashesTheLongestLogLeads(t *testing.T) {
	runBrokers(t, func(t *testing.T, c *tn.Cluster) {
		c.Node(1).Write("t", 0, "a")
		c.Node(3).Kill()
		c.Node(1).Write("t", 0, "b")
		for _, n := range c.Running() {
			n.PowerCut()
		}
		c.Start(c.Node(3), c.Node(4))
		time.Sleep(time.Minute)
		tn.Equal(t, "the leader while only the stale replica is back", c.Partition("t").Leader, -1)
		c.Start(c.Node(1), c.Node(2))
		awaitEverywhere(t, c, "a", "b")
	}, "klamm.durability=fsync")
}

func TestALogThatRetentionEmptiedBeatsAStaleOne(t *testing.T) {
	runBrokers(t, func(t *testing.T, c *tn.Cluster) {
		c.Node(1).Write("t", 0, "a")
		c.Node(3).Kill()
		c.Node(1).Write("t", 0, "b")
		c.Node(1).Client().Send(tn.DeleteRecords("t", 2))
		c.Node(1).Client().Receive()
		for _, n := range c.Running() {
			n.Kill()
		}
		c.Start(c.Nodes...)
		tn.Equal(t, "the next offset", c.AwaitISR("t", 1, 2, 3).Write("t", 0, "c"), 2)
	})
}

func TestADamagedReplicaIsRepairedAndMakesNobodyTruncate(t *testing.T) {
	for _, victim := range []int32{1, 2} {
		runBrokers(t, func(t *testing.T, c *tn.Cluster) {
			for _, value := range []string{"a", "b", "c"} {
				c.Node(1).Write("t", 0, value)
			}
			n := c.Node(victim)
			if err := n.Disk.FlipBit("/data/t-0/00000000000000000000.log", int64(len(tn.Batch("a")))+40, 1); err != nil {
				t.Fatal(err)
			}
			tn.Eventually(t, "the repair", func() bool { return n.Metric("klamm_replica_repairs_total") == 1 })
			c.AwaitISR("t", 1, 2, 3).Write("t", 0, "d")
			awaitEverywhere(t, c, "a", "b", "c", "d")
			for _, id := range c.Partition("t").Replicas {
				tn.Equal(t, "the truncations", c.Node(id).Metric("klamm_replica_truncations_total"), 0)
				tn.Equal(t, "the damaged replicas", c.Node(id).Metric("klamm_damaged_replicas"), 0)
			}
		}, "klamm.durability=fsync", "klamm.scrub.interval.ms=60000")
	}
}

func TestDeleteRecordsWaitsForLiveFollowersAndAStragglerStartsAgain(t *testing.T) {
	runBrokers(t, func(t *testing.T, c *tn.Cluster) {
		leader := c.Node(1)
		leader.Write("t", 0, "a")
		c.Node(3).Stop()
		leader.Write("t", 0, "b", "c", "d")
		sever(c, 1, 2)
		admin := leader.Dial()
		admin.Send(tn.DeleteRecords("t", 2))
		admin.ExpectSilence(time.Second)
		c.Network.HealAll()
		tn.Equal(t, "the low watermark", tn.Next[*kmsg.DeleteRecordsResponse](admin).Topics[0].Partitions[0].LowWatermark, 2)
		tn.Equal(t, "the follower's start", c.Node(2).Replica("t").Status().Start, 2)
		c.Start(c.Node(3))
		c.AwaitISR("t", 1, 2, 3)
		status := c.Node(3).Replica("t").Status()
		tn.Equal(t, "the straggler's bounds", []int64{status.Start, status.End}, []int64{2, 4})
	})
}

func TestAFollowerThatTruncatesStillLearnsTheBounds(t *testing.T) {
	runBrokers(t, func(t *testing.T, c *tn.Cluster) {
		old := c.Node(1)
		old.Write("t", 0, "a", "b")
		c.Isolate(old)
		write(old, 1, tn.Batch("lost")).Produced()
		admin := c.AwaitISR("t", 2, 3).Client()
		tn.Eventually(t, "the deletion", func() bool {
			return tn.Do[*kmsg.DeleteRecordsResponse](admin, tn.DeleteRecords("t", 1)).Topics[0].Partitions[0].ErrorCode == 0
		})
		c.Network.HealAll()
		c.AwaitISR("t", 1, 2, 3)
		status := old.Replica("t").Status()
		tn.Equal(t, "its bounds", []int64{status.Start, status.HighWatermark, status.End}, []int64{1, 2, 2})
	})
}

func TestAClientCannotPassForAFollower(t *testing.T) {
	runBrokers(t, func(t *testing.T, c *tn.Cluster) {
		leader := c.Node(1)
		sever(c, 1, 3)
		writer := write(leader, -1, tn.Batch("a"))
		c.Settle()
		claim := tn.Fetch("t", tn.From(0, 1))
		claim.ReplicaID = 3
		tn.Code(t, "a fetch with no broker epoch", leader.Client().Fetch(claim).ErrorCode, kerr.NotLeaderForPartition)
		writer.ExpectSilence(time.Second)
	})
}

func TestAConsumerReadsFromItsOwnRack(t *testing.T) {
	runBrokers(t, func(t *testing.T, c *tn.Cluster) {
		leader, near := c.Node(1), c.Node(3)
		leader.Write("t", 0, "a")
		for rack, want := range map[string]int32{"a": -1, "c": 3, "elsewhere": -1} {
			req := tn.Fetch("t", tn.From(0, 0))
			req.Rack = rack
			tn.Equal(t, "the replica for rack "+rack, leader.Client().Fetch(req).PreferredReadReplica, want)
		}
		c.Settle()
		tn.Equal(t, "the follower's records, at once", near.Read("t", 0, 0), []string{"a"})
		tn.Code(t, "an offset that the follower lacks", near.Client().Fetch(tn.Fetch("t", tn.From(0, 5))).ErrorCode, kerr.NotLeaderForPartition)
		tn.Code(t, "an old consumer", near.Client().Fetch(tn.At(10, tn.Fetch("t", tn.From(0, 0)))).ErrorCode, kerr.NotLeaderForPartition)
	}, "1:broker.rack=a", "2:broker.rack=b", "3:broker.rack=c", "replica.selector.class=org.apache.kafka.common.replica.RackAwareReplicaSelector")
}

func TestAFollowerTruncatesAnEpochThatItsLeaderNeverHad(t *testing.T) {
	runBrokers(t, func(t *testing.T, c *tn.Cluster) {
		c.Node(1).Write("t", 0, "a")
		sever(c, 2, 1, 3)
		write(c.Node(1), 1, tn.Batch("kept")).Produced()
		c.Node(1).Kill()
		write(c.AwaitISR("t", 2, 3), 1, tn.Batch("lost")).Produced()
		c.Node(2).Kill()
		c.AwaitISR("t", 3)
		c.Network.HealAll()
		c.Start(c.Node(1), c.Node(2))
		awaitEverywhere(t, c, "a", "kept")
		tn.Equal(t, "the truncations", c.Node(2).Metric("klamm_replica_truncations_total"), 1)
	})
}

func TestAFollowerDoesNotJoinAtANewLeadersStaleHighWatermark(t *testing.T) {
	runBrokers(t, func(t *testing.T, c *tn.Cluster) {
		late := c.Node(3)
		c.Node(1).Write("t", 0, "a")
		late.Stop()
		c.Node(1).Write("t", 0, "b")
		c.Node(1).Kill()
		leader := c.AwaitISR("t", 2)
		tn.Equal(t, "the new leader's high watermark", leader.Replica("t").Status().HighWatermark, 1)
		c.Network.SetDelay(leader.Host(), late.Host(), time.Second, time.Second)
		c.Start(late)
		c.AwaitISR("t", 2, 3)
		tn.Equal(t, "the end of the replica that joined", late.Replica("t").Status().End, 2)
	})
}
