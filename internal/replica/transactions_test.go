package replica_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/record"
	"github.com/klamm-io/klamm/internal/replica"
	tn "github.com/klamm-io/klamm/internal/sim/testnode"
)

// transactor plays a producer and its coordinator at one partition.
type transactor struct {
	t        *testing.T
	p        *replica.Partition
	id       int64
	sequence int32
}

func (x *transactor) await(w replica.Write, err error) error {
	if err != nil {
		return err
	}
	return w.Wait(x.t.Context(), time.Now().Add(time.Minute))
}

func (x *transactor) guard() replica.Guard {
	x.t.Helper()
	g, err := x.p.Guard(x.id, 0)
	wantErr(x.t, "the guard", err, nil)
	return g
}

// try writes a record in the notation of put.
func (x *transactor) try(g replica.Guard, entry string) error {
	key, value, _ := strings.Cut(entry, "=")
	producer := record.Producer{ID: x.id, BaseSequence: x.sequence, Transactional: true}
	b := tn.Build(record.BuildOptions{Producer: &producer}, record.Record{Timestamp: time.Now().UnixMilli(), Key: []byte(key), Value: []byte(value)})
	err := x.await(x.p.AppendTransactional(b, g, false, true, time.Now()))
	if err == nil {
		x.sequence++
	}
	return err
}

func (x *transactor) send(entry string) {
	x.t.Helper()
	wantErr(x.t, "the write", x.try(x.guard(), entry), nil)
}

func (x *transactor) ending(commit bool) replica.Ending {
	return replica.Ending{Marker: record.Marker{ProducerID: x.id, Commit: commit, CoordinatorEpoch: 4}, LeaderEpoch: replica.AnyEpoch}
}

func (x *transactor) end(commit bool) {
	x.t.Helper()
	wantErr(x.t, "the marker", x.await(x.p.AppendMarker(x.ending(commit), time.Now())), nil)
}

func wantErr(t *testing.T, what string, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Fatalf("%s: got the error %v, want %v", what, got, want)
	}
}

func stableFetch(topic string, offset int64) *kmsg.FetchRequest {
	req := tn.Fetch(topic, tn.From(0, offset))
	req.IsolationLevel = 1
	return req
}

// summary gives a reply's bounds, the offsets of its batches with records, and its aborted transactions.
func summary(p kmsg.FetchResponseTopicPartition) string {
	var offsets []int64
	for rest := record.Batch(p.RecordBatches); len(rest) > 0; rest = rest[rest.Size():] {
		if rest.Count() > 0 {
			offsets = append(offsets, rest.BaseOffset())
		}
	}
	text := fmt.Sprintf("hw=%d lso=%d %v", p.HighWatermark, p.LastStableOffset, offsets)
	for _, a := range p.AbortedTransactions {
		text += fmt.Sprintf(" %d@%d", a.ProducerID, a.FirstOffset)
	}
	return text
}

func TestReadCommittedStopsAtTheOldestOpenTransaction(t *testing.T) {
	runBrokers(t, func(t *testing.T, c *tn.Cluster) {
		leader := c.Node(1)
		a, b := &transactor{t: t, p: leader.Replica("t"), id: 1}, &transactor{t: t, p: leader.Replica("t"), id: 2}
		everywhere := func(offset int64, want string) {
			t.Helper()
			time.Sleep(time.Second)
			for _, n := range c.Nodes[:3] {
				tn.Equal(t, "the reply", summary(n.Client().Fetch(stableFetch("t", offset))), want)
			}
		}
		leader.Write("t", 0, "plain")
		a.send("k=a")
		b.send("k=b")
		b.end(false)
		everywhere(0, "hw=4 lso=1 [0]")
		everywhere(2, "hw=4 lso=1 []")
		tn.Equal(t, "under read_uncommitted", summary(leader.Client().Fetch(tn.Fetch("t", tn.From(0, 0)))), "hw=4 lso=1 [0 1 2 3]")
		tn.Equal(t, "the lag", leader.Metric("klamm_log_last_stable_offset_lag"), 3)
		tn.Equal(t, "the age", leader.Metric("klamm_partition_oldest_transaction_age_seconds"), 2)
		tn.Equal(t, "the open transactions", []int{leader.Metric("klamm_partition_open_transactions"), c.Node(2).Metric("klamm_partition_open_transactions")}, []int{1, 0})
		a.end(false)
		everywhere(0, "hw=5 lso=5 [0 1 2 3 4] 1@1 2@2")
		everywhere(4, "hw=5 lso=5 [4] 1@1")
		tn.Equal(t, "the age without any", leader.Metric("klamm_partition_oldest_transaction_age_seconds"), 0)
		tn.Equal(t, "an empty list is null", leader.Client().Fetch(stableFetch("t", 5)).AbortedTransactions == nil, false)
		tn.Equal(t, "the list after an error is null", leader.Client().Fetch(stableFetch("t", 9)).AbortedTransactions == nil, true)
		tn.Equal(t, "the list of read_uncommitted is null", leader.Client().Fetch(tn.Fetch("t", tn.From(0, 0))).AbortedTransactions == nil, true)
	})
}

func TestAMarkerCountsOnceItIsCommitted(t *testing.T) {
	runBrokers(t, func(t *testing.T, c *tn.Cluster) {
		x := &transactor{t: t, p: c.Node(1).Replica("t"), id: 1}
		x.send("k=v")
		sever(c, 1, 3)
		w, err := x.p.AppendMarker(x.ending(true), time.Now())
		time.Sleep(time.Second)
		tn.Equal(t, "the reply", summary(c.Node(1).Client().Fetch(stableFetch("t", 0))), "hw=1 lso=0 []")
		c.Network.HealAll()
		wantErr(t, "the marker", x.await(w, err), nil)
		tn.Equal(t, "the reply", summary(c.Node(1).Client().Fetch(stableFetch("t", 0))), "hw=2 lso=2 [0 1]")
	})
}

func TestAWaitingFetchEndsWhenTheStableOffsetGivesItEnough(t *testing.T) {
	tn.Run(t, func(t *testing.T, n *tn.Node) {
		n.Create("t", 1)
		x, c := &transactor{t: t, p: n.Replica("t"), id: 1}, newConsumer(t, n)
		c.template.IsolationLevel, c.template.MaxWaitMillis, c.template.MinBytes = 1, 5000, 200
		next := func() string {
			resp := tn.Next[*kmsg.FetchResponse](c.Conn)
			c.id, c.epoch = resp.SessionID, c.epoch+1
			return summary(resp.Topics[0].Partitions[0])
		}
		c.Send(c.request(tn.From(0, 0)))
		x.send("k=v")
		x.end(true)
		x.send("k=" + strings.Repeat("v", 200))
		c.ExpectSilence(4 * time.Second)
		began := time.Now()
		x.end(true)
		tn.Equal(t, "the reply", next(), "hw=4 lso=4 [0 1 2 3]")
		tn.Equal(t, "it was prompt", time.Since(began) < 100*time.Millisecond, true)

		c.Send(c.request(tn.From(0, 4)))
		x.send("k=v")
		c.ExpectSilence(4 * time.Second)
		tn.Equal(t, "the reply after the wait", next(), "hw=5 lso=4 []")
	})
}

func TestLookupsUnderReadCommitted(t *testing.T) {
	tn.Run(t, func(t *testing.T, n *tn.Node) {
		n.Create("t", 1)
		x := &transactor{t: t, p: n.Replica("t"), id: 1}
		n.Write("t", 0, "plain")
		time.Sleep(time.Second)
		opened := time.Now().UnixMilli()
		x.send("k=v")
		lookups := func(isolation int8) (offsets []int64) {
			for _, timestamp := range []int64{replica.Latest, opened, replica.MaxTimestamp} {
				req := tn.ListOffsets("t", timestamp)
				req.IsolationLevel = isolation
				offsets = append(offsets, n.Client().ListOffset(req).Offset)
			}
			return offsets
		}
		described := func() string {
			req := &kmsg.DescribeProducersRequest{Topics: []kmsg.DescribeProducersRequestTopic{{Topic: "t", Partitions: []int32{0}}}}
			p := tn.Do[*kmsg.DescribeProducersResponse](n.Client(), req).Topics[0].Partitions[0].ActiveProducers[0]
			return fmt.Sprintf("open=%d coordinator=%d", p.CurrentTxnStartOffset, p.CoordinatorEpoch)
		}
		for range 2 {
			tn.Equal(t, "read_uncommitted", lookups(0), []int64{2, 1, 1})
			tn.Equal(t, "read_committed", lookups(1), []int64{1, -1, 0})
			tn.Equal(t, "the producer", described(), "open=1 coordinator=-1")
			n.Restart()
		}
		x.p = n.Replica("t")
		x.end(true)
		tn.Equal(t, "after the commit", lookups(1)[:2], []int64{3, 1})
		tn.Equal(t, "the producer", described(), "open=-1 coordinator=4")
	})
}

func TestAReplyListsABoundedNumberOfAborts(t *testing.T) {
	tn.Run(t, func(t *testing.T, n *tn.Node) {
		const aborts = 10_001
		n.Create("t", 1, "klamm.durability=replicated")
		x := &transactor{t: t, p: n.Replica("t"), id: 1}
		for range aborts {
			x.send("k=v")
			x.end(false)
		}
		req := stableFetch("t", 0)
		req.MaxBytes, req.Topics[0].Partitions[0].PartitionMaxBytes = 1<<30, 1<<30
		reply := n.Client().Fetch(req)
		listed, records := len(reply.AbortedTransactions), len(tn.Values(t, reply.RecordBatches))
		if listed == 0 || listed >= aborts || listed != (records+1)/2 {
			t.Errorf("the reply lists %d aborts for %d records and markers", listed, records)
		}
	})
}

func TestLateWritesAndMarkersAreRefused(t *testing.T) {
	runBrokers(t, func(t *testing.T, c *tn.Cluster) {
		x := &transactor{t: t, p: c.Node(1).Replica("t"), id: 1}
		end := func(sender, round int64, leaderEpoch int32) error {
			e := x.ending(true)
			e.Sender, e.Round, e.LeaderEpoch = sender, round, leaderEpoch
			return x.await(x.p.AppendMarker(e, time.Now()))
		}
		early := x.guard()
		x.send("k=1")
		wantErr(t, "the marker sent again", end(7, 2, 0), nil)
		wantErr(t, "a write that was checked before it", x.try(early, "k=2"), kerr.InvalidTxnState)
		x.send("k=3")
		wantErr(t, "the delayed marker", end(7, 1, 0), kerr.RequestTimedOut)
		wantErr(t, "a marker for a later leader", end(7, 2, 1), kerr.UnknownLeaderEpoch)
		tn.Equal(t, "the stable offset", x.p.Status().LastStable, 2)
		wantErr(t, "another sender's marker", end(8, 1, 0), nil)

		early = x.guard()
		c.Node(1).Stop()
		x.p = c.AwaitISR("t", 2, 3).Replica("t")
		wantErr(t, "a write that was checked under another leader", x.try(early, "k=4"), kerr.NotLeaderForPartition)
		wantErr(t, "a marker for that leader", end(7, 2, 0), kerr.FencedLeaderEpoch)
	})
}

func TestAMarkerWaitsForAReplicaThatLeftInsideItsTransaction(t *testing.T) {
	runCompacted(t, func(t *testing.T, c *tn.Cluster) {
		x := &transactor{t: t, p: c.Node(1).Replica("c"), id: 1}
		put(t, c.Node(1), "a=1")
		x.send("a=aborted")
		c.Node(3).Stop()
		x.end(false)
		x.send("b=1")
		x.end(true)
		time.Sleep(20 * time.Second)
		tn.Equal(t, "the leader's log", summary(c.Node(1).Client().Fetch(stableFetch("c", 0))), "hw=5 lso=5 [0 2 3 4] 1@1")
		tn.Equal(t, "the offsets that broker 3 holds up", c.Node(1).Metric("klamm_compaction_blocking_offsets"), 3)
		c.Start(c.Node(3))
		c.AwaitISR("c", 1, 2, 3)
		time.Sleep(20 * time.Second)
		for _, n := range c.Nodes[:3] {
			tn.Equal(t, "the log", summary(n.Client().Fetch(stableFetch("c", 0))), "hw=5 lso=5 [0 3 4]")
		}
		wantRebuilds(t, c, 0, 0, 0)
	})
}
