package replica_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/klamm-io/klamm/internal/record"
	tn "github.com/klamm-io/klamm/internal/sim/testnode"
)

// runCompacted is runBrokers with a compacted topic c too, which only broker 1 cleans of its own accord.
func runCompacted(t *testing.T, test func(t *testing.T, c *tn.Cluster), settings ...string) {
	t.Helper()
	runBrokers(t, func(t *testing.T, c *tn.Cluster) {
		c.Create("c", []int32{1, 2, 3}, "cleanup.policy=compact", "delete.retention.ms=2000")
		test(t, c)
	}, append([]string{"log.cleaner.backoff.ms=500", "1:log.cleaner.max.compaction.lag.ms=1000"}, settings...)...)
}

// put commits records written as key=value, or as a key alone for a tombstone.
func put(t *testing.T, n *tn.Node, entries ...string) {
	t.Helper()
	for _, entry := range entries {
		key, value, ok := strings.Cut(entry, "=")
		r := record.Record{Timestamp: time.Now().UnixMilli(), Key: []byte(key)}
		if ok {
			r.Value = []byte(value)
		}
		tn.Code(t, "the write", n.Client().Produce(tn.Produce("c", 0, -1, tn.Build(record.BuildOptions{}, r))).ErrorCode, nil)
	}
}

// held returns the committed records of a node's own replica, in the notation of put.
func held(t *testing.T, n *tn.Node) string {
	t.Helper()
	var entries []string
	p := n.Replica("c")
	for offset := int64(0); p != nil && offset < p.Status().HighWatermark; {
		data, err := p.ReadCommitted(offset, 1)
		if err != nil {
			return err.Error()
		}
		for r, err := range record.Batch(data).Records(0) {
			if err != nil {
				t.Fatal(err)
			}
			entries = append(entries, strings.TrimSuffix(fmt.Sprintf("%s=%s", r.Key, r.Value), "="))
		}
		offset = record.Batch(data).NextOffset()
	}
	return strings.Join(entries, " ")
}

func awaitHeld(t *testing.T, c *tn.Cluster, want string, brokers ...int32) {
	t.Helper()
	for _, id := range brokers {
		tn.Eventually(t, fmt.Sprintf("%q on broker %d", want, id), func() bool { return held(t, c.Node(id)) == want })
	}
}

func wantRebuilds(t *testing.T, c *tn.Cluster, want ...int) {
	t.Helper()
	for i, count := range want {
		tn.Equal(t, fmt.Sprint("the rebuilds of broker ", i+1), c.Nodes[i].Metric("klamm_replica_rebuilds_total"), count)
	}
}

func TestATombstoneWaitsForAnAbsentReplicaThroughAFailover(t *testing.T) {
	runCompacted(t, func(t *testing.T, c *tn.Cluster) {
		put(t, c.Node(1), "a=1", "b=1")
		c.Node(3).Stop()
		put(t, c.Node(1), "a", "b=2")
		time.Sleep(20 * time.Second)
		awaitHeld(t, c, "a b=2", 1, 2)
		tn.Equal(t, "the offsets that broker 3 holds up", c.Node(1).Metric("klamm_compaction_blocking_offsets"), 3)
		c.Node(1).PowerCut()
		c.AwaitISR("c", 2)
		c.Start(c.Node(1))
		leader := c.AwaitISR("c", 1, 2)
		time.Sleep(20 * time.Second)
		awaitHeld(t, c, "a b=2", 1, 2)
		tn.Equal(t, "the same under the new leader", leader.Metric("klamm_compaction_blocking_offsets"), 3)
		c.Start(c.Node(3))
		awaitHeld(t, c, "b=2", 1, 2, 3)
		wantRebuilds(t, c, 0, 0, 0)
		tn.Equal(t, "a fetch in the gap", leader.Read("c", 0, 1), []string{"2"})
	})
}

func TestAFollowersTombstoneHasTheOthersClean(t *testing.T) {
	runCompacted(t, func(t *testing.T, c *tn.Cluster) {
		reassign(t, c.Node(1), "c", 2, 3)
		c.AwaitISR("c", 2, 3)
		reassign(t, c.Node(1), "c", 2, 3, 1)
		put(t, c.AwaitISR("c", 1, 2, 3), "a=1", "b=1", "a")
		awaitHeld(t, c, "b=1", 1, 2, 3)
	})
}

func TestAReplicaThatReturnsWithItsOldDirectoryIsRebuilt(t *testing.T) {
	runCompacted(t, func(t *testing.T, c *tn.Cluster) {
		put(t, c.Node(1), "a=1", "b=1")
		c.Node(3).Stop()
		reassign(t, c.Node(1), "c", 1, 2)
		put(t, c.Node(1), "a", "c=1")
		awaitHeld(t, c, "b=1 c=1", 1, 2)
		// The next leader knows the bound only from its own disk.
		c.Node(2).Restart()
		c.AwaitISR("c", 1, 2)
		c.Node(1).Stop()
		reassign(t, c.AwaitISR("c", 2), "c", 1, 2, 3)
		c.Start(c.Node(3))
		c.AwaitISR("c", 2, 3)
		awaitHeld(t, c, "b=1 c=1", 3)
		tn.Equal(t, "the rebuilds", c.Node(3).Metric("klamm_replica_rebuilds_total"), 1)
	})
}

func TestWipedAndDamagedReplicasCopyACompactedLog(t *testing.T) {
	runCompacted(t, func(t *testing.T, c *tn.Cluster) {
		put(t, c.Node(1), "a=1", "b=1", "c=1", "a", "d=1")
		awaitHeld(t, c, "b=1 c=1 d=1", 1, 2, 3)
		c.Node(3).Stop()
		c.Node(3).Wipe()
		c.Start(c.Node(3))
		c.AwaitISR("c", 1, 2, 3)
		c.Node(2).Stop()
		if err := c.Node(2).Disk.FlipBit("/data/c-0/00000000000000000000.log", 170, 1); err != nil {
			t.Fatal(err)
		}
		c.Start(c.Node(2))
		awaitHeld(t, c, "b=1 c=1 d=1", 2, 3)
		tn.Equal(t, "the repairs", c.Node(2).Metric("klamm_replica_repairs_total"), 1)
		put(t, c.Node(1), "b")
		awaitHeld(t, c, "c=1 d=1", 1, 2, 3)
		wantRebuilds(t, c, 0, 0, 0)
	}, "replica.fetch.max.bytes=1")
}

func TestAnUncleanElectionRestoresWhatCompactionDropped(t *testing.T) {
	runCompacted(t, func(t *testing.T, c *tn.Cluster) {
		put(t, c.Node(1), "a=1", "b=1")
		c.Node(3).Stop()
		put(t, c.Node(1), "a=2")
		awaitHeld(t, c, "b=1 a=2", 1)
		c.Node(2).Stop()
		c.Node(1).Stop()
		c.Start(c.Node(3))
		c.AwaitISR("c", 3)
		c.Start(c.Node(1))
		c.AwaitISR("c", 1, 3)
		awaitHeld(t, c, "a=1 b=1", 1, 3)
	}, "unclean.leader.election.enable=true")
}
