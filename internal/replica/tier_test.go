package replica_test

import (
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/metadata"
	"github.com/klamm-io/klamm/internal/record"
	"github.com/klamm-io/klamm/internal/replica"
	tn "github.com/klamm-io/klamm/internal/sim/testnode"
	"github.com/klamm-io/klamm/internal/storage/tier/objects/objectstest"
)

// tiers is brokers 1 to 3 and a controller, with a store.
type tiers struct {
	*tn.Cluster
	t     *testing.T
	store *objectstest.Store
}

// offload makes a topic keep nothing on disk for longer than a second.
var offload = []string{"remote.storage.enable=true", "local.retention.ms=1000"}

func runTiers(t *testing.T, test func(t *testing.T, c tiers), settings ...string) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		settings = append([]string{"klamm.tier.url=s3://bucket", "remote.log.manager.task.interval.ms=1000"}, settings...)
		c := tiers{tn.NewCluster(t, []string{tn.BrokerOnly, tn.BrokerOnly, tn.BrokerOnly, tn.ControllerOnly}, settings...), t, objectstest.New()}
		for _, n := range c.Nodes {
			n.Objects = c.store
		}
		c.Start(c.Nodes...)
		test(t, c)
	})
}

func (c tiers) chain() *metadata.Chain {
	image := c.Running()[0].Replicas().Image()
	return image.Chain(metadata.PartitionKey{Topic: image.Topic("t").ID})
}

func (c tiers) set(settings ...string) {
	for _, setting := range settings {
		c.Running()[0].Set(kmsg.ConfigResourceTypeTopic, "t", setting)
	}
}

// awaitCold waits until some brokers have nothing of t on disk below an offset.
func (c tiers) awaitCold(offset int64, ids ...int32) {
	c.t.Helper()
	for _, id := range ids {
		tn.Eventually(c.t, fmt.Sprintf("broker %d to drop its records below %d", id, offset), func() bool {
			p := c.Node(id).Replica("t")
			return p != nil && p.Status().LocalStart >= offset
		})
	}
}

// freeze writes each letter as a segment that is only in the tier.
func (c tiers) freeze(leader int32, letters string) {
	c.t.Helper()
	for _, letter := range letters {
		c.awaitCold(c.Node(leader).Write("t", 0, string(letter))+1, leader)
	}
}

func patient(req *kmsg.FetchRequest) *kmsg.FetchRequest {
	req.MinBytes, req.MaxWaitMillis = 1, 100
	return req
}

// readOn returns the letters of t from an offset to its end.
func readOn(t *testing.T, n *tn.Node, offset int64) string {
	t.Helper()
	var values []string
	for range 100 {
		answer := n.Client().Fetch(patient(tn.Fetch("t", tn.From(0, offset+int64(len(values))))))
		tn.Code(t, "the fetch", answer.ErrorCode, nil)
		if values = append(values, tn.Values(t, answer.RecordBatches)...); offset+int64(len(values)) >= answer.HighWatermark {
			break
		}
	}
	return strings.Join(values, "")
}

func TestThePartitionStartsInTheTierThroughRestartAndReassignment(t *testing.T) {
	runTiers(t, func(t *testing.T, c tiers) {
		c.Create("t", []int32{1, 2}, offload...)
		c.freeze(1, "abc")
		c.awaitCold(3, 2)
		check := func(n *tn.Node, want string) {
			t.Helper()
			tn.Equal(t, "the start in a produce", n.Client().Produce(tn.Produce("t", 0, -1, tn.Batch("x"))).LogStartOffset, 0)
			tn.Equal(t, "the start in a fetch", n.Client().Fetch(patient(tn.Fetch("t", tn.From(0, 0)))).LogStartOffset, 0)
			tn.Equal(t, "the earliest offset", n.Offset("t", replica.Earliest), 0)
			tn.Equal(t, "the records", readOn(t, n, 0), want)
		}
		check(c.Node(1), "abcx")
		tn.Equal(t, "the follower's records", readOn(t, c.Node(2), 0)[:3], "abc")
		c.Node(1).Restart()
		c.Node(2).Restart()
		check(c.AwaitISR("t", 1, 2), "abcxx")
		reassign(t, c.Node(1), "t", 3)
		check(c.AwaitISR("t", 3), "abcxxx")
		tn.Equal(t, "the restores", c.Node(3).Metric("klamm_replica_tier_restarts_total"), 1)
	})
}

func TestANewReplicaTakesItsProducersAndEpochsFromTheTier(t *testing.T) {
	runTiers(t, func(t *testing.T, c tiers) {
		c.Create("t", []int32{1}, offload...)
		c.Node(1).Client().Produce(tn.Produce("t", 0, -1, tn.Sequenced(7, 0, 0, "a")))
		c.awaitCold(1, 1)
		c.Node(1).Restart()
		epoch := c.AwaitISR("t", 1).Replica("t").Status().LeaderEpoch
		c.freeze(1, "bc")
		c.Create("u", []int32{1, 2})

		c.store.SetFaults(objectstest.Faults{Hang: true})
		reassign(t, c.Node(1), "t", 2)
		c.AwaitISR("u", 1, 2)
		time.Sleep(time.Second)
		began := time.Now()
		c.Node(1).Write("u", 0, "x")
		tn.Equal(t, "the wait of another partition of that fetcher", time.Since(began), 0)
		c.store.SetFaults(objectstest.Faults{})

		leader := c.AwaitISR("t", 2)
		tn.Equal(t, "the offset of a repeated batch", leader.Client().Produce(tn.Produce("t", 0, -1, tn.Sequenced(7, 0, 0, "a"))).BaseOffset, 0)
		for asked, want := range map[int32]string{0: "0 1", epoch: fmt.Sprint(epoch, 3)} {
			found, end, err := leader.Replica("t").EndOfEpoch(asked, replica.AnyEpoch)
			wantErr(t, "the end of an epoch", err, nil)
			tn.Equal(t, "the end of an epoch", fmt.Sprint(found, end), want)
		}
		from := tn.From(0, 2)
		from.LastFetchedEpoch = 0
		tn.Equal(t, "the divergence", leader.Client().Fetch(tn.Fetch("t", from)).DivergingEpoch.EndOffset, 1)
	})
}

func TestAnOpenTransactionStaysOnDiskAndAnAbortedOneIsListedFromTheTier(t *testing.T) {
	runTiers(t, func(t *testing.T, c tiers) {
		c.Create("t", []int32{1}, offload...)
		n := c.Node(1)
		x := transactor{t: t, p: n.Replica("t"), id: 7}
		x.send("k=a")
		time.Sleep(5 * time.Second)
		tn.Equal(t, "the uploads", c.store.Calls().Puts, 0)
		tn.Equal(t, "the lag", n.Metric("klamm_tier_upload_lag_segments"), 1)
		x.end(false)
		c.awaitCold(2, 1)
		tn.Equal(t, "the fetch", summary(n.Client().Fetch(patient(stableFetch("t", 0)))), "hw=2 lso=2 [0] 7@0")
		tn.Equal(t, "the tiered bytes", n.Metric("klamm_tier_size_bytes"), int(c.chain().Bytes()))
	})
}

func TestNothingLeavesTheDiskUnlessTheStoreShowsIt(t *testing.T) {
	runTiers(t, func(t *testing.T, c tiers) {
		c.Create("t", []int32{1, 2}, offload...)
		c.store.SetFaults(objectstest.Faults{Down: true})
		c.Node(1).Write("t", 0, "a")
		time.Sleep(10 * time.Second)
		if puts := c.store.Calls().Puts; puts == 0 || puts > 12 {
			t.Errorf("%d attempts in 10 seconds", puts)
		}
		c.set("local.retention.ms=-2")
		c.store.SetFaults(objectstest.Faults{})
		tn.Eventually(t, "the upload", func() bool { return c.chain().End() == 1 })
		name := c.store.Names()[0]
		object := c.store.Bytes(name)
		c.store.Set(name, nil)
		c.set("local.retention.ms=1")
		time.Sleep(5 * time.Second)
		tn.Equal(t, "the records on disk", append(c.Node(1).Committed("t"), c.Node(2).Committed("t")...), []string{"a", "a"})
		c.store.Set(name, object)
		c.awaitCold(1, 1, 2)
	})
}

func TestAHungStoreHoldsUpNoLocalRead(t *testing.T) {
	runTiers(t, func(t *testing.T, c tiers) {
		c.Create("t", []int32{1}, offload...)
		c.Create("u", []int32{1})
		n := c.Node(1)
		c.freeze(1, "a")
		c.store.SetFaults(objectstest.Faults{Hang: true})
		began := time.Now()
		n.Write("t", 0, "b")
		n.Write("u", 0, "x")
		req := patient(tn.Fetch("t", tn.From(0, 0)))
		req.Topics = append(req.Topics, tn.Fetch("u", tn.From(0, 0)).Topics...)
		answer := tn.Do[*kmsg.FetchResponse](n.Client(), req)
		tn.Code(t, "the cold partition", answer.Topics[0].Partitions[0].ErrorCode, nil)
		tn.Equal(t, "the local records", tn.Values(t, answer.Topics[1].Partitions[0].RecordBatches), []string{"x"})
		tn.Equal(t, "a recent time", n.Offset("t", began.UnixMilli()), 1)
		tn.Equal(t, "the greatest time", n.Offset("t", replica.MaxTimestamp), 1)
		tn.Equal(t, "the wait", time.Since(began), 0)
		tn.Code(t, "an old time", n.Client().ListOffset(tn.ListOffsets("t", 0)).ErrorCode, kerr.RequestTimedOut)
	}, "remote.list.offsets.request.timeout.ms=2000")
}

func TestASessionGetsEveryColdPartition(t *testing.T) {
	runTiers(t, func(t *testing.T, c tiers) {
		const partitions = 30
		n := c.Node(1)
		c.Node(2).Stop()
		c.Node(3).Stop()
		n.Create("t", partitions, offload...)
		req := patient(tn.Fetch("t", tn.From(0, 0)))
		req.SessionEpoch, req.MaxBytes, req.Topics[0].Partitions = replica.OpenSession, 200, nil
		for i := range int32(partitions) {
			n.Write("t", i, "a")
			req.Topics[0].Partitions = append(req.Topics[0].Partitions, tn.From(i, 0))
		}
		tn.Eventually(t, "local retention", func() bool { return n.Metric("klamm_log_local_start_offset") == partitions })
		c.store.SetFaults(objectstest.Faults{Delay: 50 * time.Millisecond})
		for got := 0; got < partitions; req.SessionEpoch++ {
			if req.SessionEpoch > 2*partitions {
				t.Fatalf("only %d partitions were served", got)
			}
			answer := tn.Do[*kmsg.FetchResponse](n.Client(), req)
			req.SessionID, req.Topics[0].Partitions = answer.SessionID, nil
			for _, topic := range answer.Topics {
				for _, p := range topic.Partitions {
					if len(p.RecordBatches) > 0 {
						got, req.Topics[0].Partitions = got+1, append(req.Topics[0].Partitions, tn.From(p.Partition, 1))
					}
				}
			}
		}
	})
}

func TestOffsetsAreListedAcrossTheTiers(t *testing.T) {
	runTiers(t, func(t *testing.T, c tiers) {
		c.Create("t", []int32{1}, offload...)
		n, base := c.Node(1), time.Now().Add(-time.Hour).UnixMilli()
		tn.Equal(t, "the latest of no tiered offsets", n.Offset("t", replica.LatestTiered), -1)
		for i, ms := range []int64{10, 40, 20, 30} {
			if i == 3 {
				c.set("local.retention.ms=-2")
			}
			n.Client().Produce(tn.Produce("t", 0, -1, tn.Build(record.BuildOptions{}, record.Record{Timestamp: base + ms})))
			c.awaitCold(int64(min(i+1, 3)), 1)
		}
		for timestamp, want := range map[int64]int64{
			replica.Earliest: 0, replica.EarliestLocal: 3, replica.LatestTiered: 2, replica.EarliestPendingUpload: 3,
			replica.Latest: 4, replica.MaxTimestamp: 1, base: 0, base + 30: 1, base + 41: -1,
		} {
			tn.Equal(t, fmt.Sprint("the offset of ", timestamp), n.Offset("t", timestamp), want)
		}
		deleteRecords(t, n, 2)
		tn.Equal(t, "the greatest time that is left", n.Offset("t", replica.MaxTimestamp), 3)
		tn.Equal(t, "the first time that is left", n.Offset("t", base), 2)
	})
}

func TestAQueueReadsTheTierWithoutWaitingForIt(t *testing.T) {
	runTiers(t, func(t *testing.T, c tiers) {
		c.Create("t", []int32{1}, offload...)
		n := c.Node(1)
		c.Node(2).Stop()
		c.Node(3).Stop()
		c.freeze(1, "a")
		n.JoinShareGroup("g", "t")
		s := n.Dial().Sharer("g", "m", n.Replicas().Image().Topic("t").ID, 0)
		c.store.SetFaults(objectstest.Faults{Hang: true})
		began := time.Now()
		tn.Equal(t, "the records while the store hangs", s.Take(), "")
		s.Ask(10 * time.Second)
		time.Sleep(time.Second)
		c.store.SetFaults(objectstest.Faults{})
		tn.Equal(t, "the records", s.Got(), "0:0-0#1")
		if waited := time.Since(began); waited > 3*time.Second {
			t.Errorf("the fetches took %v", waited)
		}
	}, "offsets.topic.replication.factor=1", "share.coordinator.state.topic.replication.factor=1", "share.coordinator.state.topic.min.isr=1")
}
