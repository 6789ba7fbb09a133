package replica_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/replica"
	tn "github.com/klamm-io/klamm/internal/sim/testnode"
	"github.com/klamm-io/klamm/internal/storage/tier/objects/objectstest"
)

func (c tiers) awaitStart(offset int64, ids ...int32) {
	c.t.Helper()
	for _, id := range ids {
		tn.Eventually(c.t, fmt.Sprintf("broker %d to start at %d", id, offset), func() bool { return c.Node(id).Replica("t").Status().Start == offset })
	}
}

func TestTotalRetentionCountsBothTiersOnce(t *testing.T) {
	runTiers(t, func(t *testing.T, c tiers) {
		c.Create("t", []int32{1, 2}, offload...)
		c.freeze(1, "abc")
		c.set("local.retention.ms=-2", "segment.ms=1")
		for _, value := range []string{"d", "e"} {
			c.Node(1).Write("t", 0, value)
			time.Sleep(time.Second)
		}
		tn.Equal(t, "the end of the tier", c.chain().End(), 4)
		c.set(fmt.Sprint("retention.bytes=", 3*len(tn.Batch("a"))))
		time.Sleep(3 * time.Second)
		c.awaitStart(2, 1, 2)
		tn.Equal(t, "the records", readOn(t, c.Node(1), 2), "cde")
		tn.Code(t, "a fetch below the start", c.Node(1).Client().Fetch(tn.Fetch("t", tn.From(0, 1))).ErrorCode, kerr.OffsetOutOfRange)

		c.store.SetFaults(objectstest.Faults{Hang: true})
		c.set("retention.ms=1")
		c.awaitStart(5, 1, 2)
		c.awaitCold(5, 1, 2)
		c.set("retention.ms=-1", "local.retention.ms=1")
		c.store.SetFaults(objectstest.Faults{})
		c.freeze(1, "f")
		tn.Equal(t, "the records after all had gone", readOn(t, c.Node(1), 5), "f")
	})
}

func TestDeletedRecordsStayDeletedUnderAnotherLeader(t *testing.T) {
	runTiers(t, func(t *testing.T, c tiers) {
		c.Create("t", []int32{1, 2}, "remote.storage.enable=true")
		c.Node(1).Write("t", 0, "a", "b", "c")
		deleteRecords(t, c.Node(1), 1)
		c.set("local.retention.ms=1")
		c.awaitCold(3, 1, 2)
		tn.Equal(t, "the start within a batch", c.Node(1).Offset("t", replica.Earliest), 1)
		answer := tn.Do[*kmsg.DeleteRecordsResponse](c.Node(1).Client(), tn.DeleteRecords("t", 2))
		tn.Equal(t, "the low watermark", answer.Topics[0].Partitions[0].LowWatermark, 2)
		c.Node(1).Stop()
		leader := c.AwaitISR("t", 2)
		tn.Equal(t, "the start", leader.Offset("t", replica.Earliest), 2)
		tn.Equal(t, "the first record by time", leader.Offset("t", 0), 2)
	})
}

func TestTieringIsTurnedOnOffAndOnAgain(t *testing.T) {
	runTiers(t, func(t *testing.T, c tiers) {
		c.Create("t", []int32{1, 2})
		n := c.Node(1)
		n.Write("t", 0, "a")
		n.Write("t", 0, "b")
		deleteRecords(t, n, 1)
		c.set(offload...)
		c.awaitCold(2, 1, 2)
		tn.Equal(t, "the start", n.Offset("t", replica.Earliest), 1)
		tn.Equal(t, "the records", readOn(t, n, 1), "b")

		c.set("local.retention.ms=-2", "remote.log.copy.disable=true", "segment.ms=1")
		for _, value := range []string{"c", "d"} {
			n.Write("t", 0, value)
			time.Sleep(2 * time.Second)
		}
		tn.Equal(t, "the end of the tier without copying", c.chain().End(), 2)
		tn.Equal(t, "the records without copying", readOn(t, n, 1), "bcd")

		c.set("remote.log.delete.on.disable=true", "remote.storage.enable=false")
		c.awaitStart(2, 1, 2)
		c.set("remote.log.copy.disable=false")
		c.set(offload...)
		c.awaitCold(4, 1, 2)
		c.awaitStart(2, 1, 2)
		tn.Equal(t, "the records", readOn(t, n, 2), "cd")
	})
}

func TestALeaderThatDisagreesWithTheTierStartsAtItsEnd(t *testing.T) {
	runTiers(t, func(t *testing.T, c tiers) {
		c.Create("t", []int32{1, 2}, "remote.storage.enable=true", "unclean.leader.election.enable=true", "min.insync.replicas=1")
		c.Node(1).Write("t", 0, "a")
		c.Node(2).Stop()
		c.AwaitISR("t", 1).Write("t", 0, "x", "y", "z")
		c.Node(1).Stop()
		c.Start(c.Node(2))
		c.AwaitISR("t", 2)
		c.set("local.retention.ms=1000")
		c.freeze(2, "b")
		c.Node(2).Stop()

		c.store.SetFaults(objectstest.Faults{Down: true})
		c.Start(c.Node(1))
		tn.Equal(t, "the next offset", c.AwaitISR("t", 1).Write("t", 0, "c"), 2)
		c.store.SetFaults(objectstest.Faults{})
		c.Start(c.Node(2))
		c.awaitCold(3, 1, 2)
		tn.Equal(t, "the records", readOn(t, c.AwaitISR("t", 1, 2), 0), "abc")
	})
}

func TestALoneReplicaThatLostItsDiskKeepsWhatIsTiered(t *testing.T) {
	runTiers(t, func(t *testing.T, c tiers) {
		c.Create("t", []int32{1}, append(offload, "unclean.leader.election.enable=true")...)
		c.freeze(1, "ab")
		c.Node(1).Stop()
		c.Node(1).Wipe()
		c.Start(c.Node(1))
		c.AwaitISR("t", 1)
		c.freeze(1, "c")
		tn.Equal(t, "the records", readOn(t, c.Node(1), 0), "abc")
	})
}

func TestADamagedReplicaIsRepairedFromWhereTheTierEnds(t *testing.T) {
	runTiers(t, func(t *testing.T, c tiers) {
		c.Create("t", []int32{1, 2}, "remote.storage.enable=true", "min.insync.replicas=1")
		for _, value := range []string{"a", "b", "c"} {
			c.Node(1).Write("t", 0, value)
		}
		c.Node(2).Stop()
		spoil(t, c.Node(2), 1)
		c.set("local.retention.ms=1000")
		c.awaitCold(3, 1)
		c.Start(c.Node(2))
		c.AwaitISR("t", 1, 2)
		c.awaitCold(3, 2)
		c.Node(1).Stop()
		tn.Equal(t, "the records", readOn(t, c.AwaitISR("t", 2), 0), "abc")
		tn.Equal(t, "the damaged replicas", c.Node(2).Metric("klamm_damaged_replicas"), 0)
	})
}

func TestTheTierStandsInForDamageOnALoneReplica(t *testing.T) {
	runTiers(t, func(t *testing.T, c tiers) {
		c.Create("t", []int32{1}, "remote.storage.enable=true", "segment.ms=1")
		for _, value := range []string{"a", "b"} {
			c.Node(1).Write("t", 0, value)
			time.Sleep(time.Second)
		}
		spoil(t, c.Node(1), 0)
		c.Node(1).Restart()
		tn.Equal(t, "the records", readOn(t, c.AwaitISR("t", 1), 0), "ab")
		tn.Eventually(t, "the damage to be noticed", func() bool { return c.Node(1).Metric("klamm_damaged_replicas") == 1 })
		reassign(t, c.Node(1), "t", 2)
		tn.Equal(t, "the records on another broker", readOn(t, c.AwaitISR("t", 2), 0), "ab")
	})
}

func TestAFollowerWaitsForAnImageThatHasWhatItsLeaderDropped(t *testing.T) {
	runTiers(t, func(t *testing.T, c tiers) {
		c.Create("t", []int32{1, 2}, append(offload, "min.insync.replicas=1")...)
		c.freeze(1, "a")
		c.Isolate(c.Node(2))
		c.AwaitISR("t", 1)
		c.freeze(1, "bc")
		c.Network.HealAll()
		sever(c.Cluster, 4, 2)
		time.Sleep(5 * time.Second)
		status := c.Node(2).Replica("t").Status()
		tn.Equal(t, "the follower's start and end", [2]int64{status.Start, status.End}, [2]int64{0, 1})
		c.Network.HealAll()
		c.AwaitISR("t", 1, 2)
		c.Node(1).Stop()
		tn.Equal(t, "the records", readOn(t, c.AwaitISR("t", 2), 0), "abc")
	})
}

func TestABusyPartitionIsUploadedAsItRollsAndKeepsItsLocalBytes(t *testing.T) {
	runTiers(t, func(t *testing.T, c tiers) {
		const size, count = 600 << 10, 6
		c.Create("t", []int32{1, 2}, "remote.storage.enable=true", "segment.bytes=1048576", fmt.Sprint("local.retention.bytes=", 2*size))
		for range count {
			c.Node(1).Write("t", 0, strings.Repeat("a", size))
		}
		time.Sleep(time.Second)
		tn.Equal(t, "the end of the tier", c.chain().End(), count-1)
		for _, n := range c.Nodes[:2] {
			tn.Equal(t, "the local start", n.Replica("t").Status().LocalStart, count-2)
		}
		tn.Equal(t, "the bytes read", len(readOn(t, c.Node(1), 0)), count*size)
	}, "remote.log.manager.task.interval.ms=30000")
}

func TestAnUploadIsNotMadeAgainForAControllerThatWasAway(t *testing.T) {
	runTiers(t, func(t *testing.T, c tiers) {
		c.Create("t", []int32{1}, offload...)
		c.Node(1).Write("t", 0, "a")
		c.Node(4).Stop()
		tn.Eventually(t, "a retry", func() bool { return c.Node(1).Metric("klamm_tier_upload_retries_total") > 0 })
		tn.Equal(t, "the records on disk", c.Node(1).Committed("t"), []string{"a"})
		c.Start(c.Node(4))
		c.awaitCold(1, 1)
		tn.Equal(t, "the objects put", c.store.Calls().Puts, 2)
	}, "replica.socket.timeout.ms=2000")
}

func TestABrokerWithoutATierDeletesNothing(t *testing.T) {
	runTiers(t, func(t *testing.T, c tiers) {
		c.Create("t", []int32{1}, offload...)
		c.freeze(1, "a")
		n := c.Node(1)
		n.Stop()
		n.Configure("klamm.tier.url=")
		n.Objects = nil
		c.Start(n)
		c.AwaitISR("t", 1).Write("t", 0, "b")
		time.Sleep(5 * time.Second)
		tn.Equal(t, "the records on disk", n.Read("t", 0, 1), []string{"b"})
		tn.Equal(t, "the start", n.Offset("t", replica.Earliest), 0)
		tn.Code(t, "a cold fetch", n.Client().Fetch(tn.Fetch("t", tn.From(0, 0))).ErrorCode, kerr.KafkaStorageError)
	})
}
