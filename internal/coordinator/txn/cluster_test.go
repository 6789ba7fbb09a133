package txn_test

import (
	"math"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/coordinator/txn"
	"github.com/klamm-io/klamm/internal/record"
	tn "github.com/klamm-io/klamm/internal/sim/testnode"
)

const oneShard = "transaction.state.log.num.partitions=1"

// producer speaks version 2 for the transactional id "x".
type producer struct {
	txn.Producer
	coordinator *tn.Node
	sequences   map[string]int32
}

func newProducer(t *testing.T, nodes ...*tn.Node) *producer {
	t.Helper()
	found := tn.Do[*kmsg.FindCoordinatorResponse](nodes[0].Client(), &kmsg.FindCoordinatorRequest{Version: 3, CoordinatorKey: "x", CoordinatorType: 1})
	tn.Code(t, "finding", found.ErrorCode, nil)
	p := &producer{coordinator: nodes[found.NodeID-1], sequences: map[string]int32{}}
	tn.Eventually(t, "an identity", func() bool {
		got := tn.Do[*kmsg.InitProducerIDResponse](p.coordinator.Client(), &kmsg.InitProducerIDRequest{
			Version: 5, TransactionalID: new("x"), TransactionTimeoutMillis: 60_000, ProducerID: -1, ProducerEpoch: -1,
		})
		p.Producer = txn.Producer{ID: got.ProducerID, Epoch: got.ProducerEpoch}
		return got.ErrorCode == 0
	})
	return p
}

func (p *producer) request(version int16, topic, value string) *kmsg.ProduceRequest {
	batch := tn.BatchWith(record.BuildOptions{Producer: &record.Producer{ID: p.ID, Epoch: p.Epoch, BaseSequence: p.sequences[topic], Transactional: true}}, value)
	req := tn.At(version, tn.Produce(topic, 0, -1, batch))
	req.TransactionID = new("x")
	return req
}

func (p *producer) write(n *tn.Node, topic, value string) int16 {
	code := n.Client().Produce(p.request(12, topic, value)).ErrorCode
	if code == 0 {
		p.sequences[topic]++
	}
	return code
}

func (p *producer) commit() int16 {
	got := tn.Do[*kmsg.EndTxnResponse](p.coordinator.Client(), &kmsg.EndTxnRequest{Version: 5, TransactionalID: "x", ProducerID: p.ID, ProducerEpoch: p.Epoch, Commit: true})
	if got.ErrorCode == 0 {
		p.Producer, p.sequences = txn.Producer{ID: got.ProducerID, Epoch: got.ProducerEpoch}, map[string]int32{}
	}
	return got.ErrorCode
}

func state(n *tn.Node) string {
	return tn.Do[*kmsg.DescribeTransactionsResponse](n.Client(), &kmsg.DescribeTransactionsRequest{TransactionalIDs: []string{"x"}}).TransactionStates[0].State
}

func stable(n *tn.Node) int64 {
	req := tn.ListOffsets("t", -1)
	req.IsolationLevel = 1
	return n.Client().ListOffset(req).Offset
}

// runApart has a coordinator, and the topic "t" on another broker alone.
func runApart(t *testing.T, test func(t *testing.T, c *tn.Cluster, p *producer, leader *tn.Node), settings ...string) {
	t.Helper()
	tn.RunRoles(t, []string{"broker", "broker", "broker", "broker", "controller"}, func(t *testing.T, c *tn.Cluster) {
		c.Create(txn.Topic, []int32{1, 2, 3}, "cleanup.policy=compact")
		c.Create("t", []int32{4})
		test(t, c, newProducer(t, c.Nodes...), c.Node(4))
	}, settings...)
}

func TestTheTopicIsCreatedAsKafkasIs(t *testing.T) {
	tn.Run(t, func(t *testing.T, n *tn.Node) {
		newProducer(t, n)
		topic := n.Image().Topic(txn.Topic)
		tn.Equal(t, "partitions", len(topic.Partitions), 50)
		tn.Equal(t, "settings", topic.Configs, map[string]string{
			"cleanup.policy": "compact", "compression.type": "uncompressed", "min.insync.replicas": "2", "segment.bytes": "104857600",
			"unclean.leader.election.enable": "false", "klamm.replication.factor.goal": "3",
		})
	})
}

func TestTheNextTransactionWaitsForTheMarkersAndNoLonger(t *testing.T) {
	runApart(t, func(t *testing.T, _ *tn.Cluster, p *producer, leader *tn.Node) {
		tn.Code(t, "writing", p.write(leader, "t", "a"), nil)
		syncs := leader.HoldSyncs("t")
		tn.Code(t, "committing", p.commit(), nil)
		tn.Code(t, "a write behind markers that are stuck", p.write(leader, "t", "b"), kerr.ConcurrentTransactions)
		tn.Equal(t, "ending", p.coordinator.Metric("klamm_transactions_ending"), 1)
		tn.Equal(t, "age", p.coordinator.Metric("klamm_transactions_oldest_open_seconds"), 1)

		leader.Client().Send(p.request(12, "t", "b"))
		leader.Client().ExpectSilence(100 * time.Millisecond)
		began := time.Now()
		syncs.Release()
		tn.Code(t, "the held write", leader.Client().Produced().ErrorCode, nil)
		tn.Equal(t, "took no back-off", time.Since(began) < 20*time.Millisecond, true)
		tn.Equal(t, "stable offset", stable(leader), 2)
	})
}

func TestAWriteThatOvertakesTheLastMarkerIsTaken(t *testing.T) {
	runApart(t, func(t *testing.T, c *tn.Cluster, p *producer, leader *tn.Node) {
		c.Network.SetDelay(p.coordinator.Host(), leader.Host(), 50*time.Millisecond, 50*time.Millisecond)
		for range 3 {
			tn.Code(t, "writing", p.write(leader, "t", "a"), nil)
			tn.Code(t, "committing", p.commit(), nil)
		}
		tn.Eventually(t, "the last marker", func() bool { return stable(leader) == 6 })
	})
}

func TestASuccessorFinishesADecidedCommitOnceThePartitionHasALeader(t *testing.T) {
	runApart(t, func(t *testing.T, c *tn.Cluster, p *producer, leader *tn.Node) {
		c.Create("gone", []int32{2})
		tn.Code(t, "writing", p.write(leader, "t", "a"), nil)
		tn.Code(t, "writing", p.write(c.Node(2), "gone", "a"), nil)
		c.Node(2).Delete("gone")
		leader.Kill()
		repeat := *p
		tn.Code(t, "committing", p.commit(), nil)
		p.coordinator.Kill()
		repeat.coordinator = c.AwaitISR(txn.Topic, 2, 3)
		time.Sleep(time.Minute)
		tn.Equal(t, "state", state(repeat.coordinator), "PrepareCommit")
		c.Start(leader)
		tn.Eventually(t, "completion", func() bool { return state(repeat.coordinator) == "CompleteCommit" })
		tn.Equal(t, "stable offset", stable(leader), 2)
		tn.Code(t, "repeating the commit", repeat.commit(), nil)
		tn.Equal(t, "identity", repeat.Producer, p.Producer)
	})
}

func TestADecisionThatCommitsLateStillGetsItsMarkers(t *testing.T) {
	tn.Run(t, func(t *testing.T, n *tn.Node) {
		n.Create("t", 1)
		p := newProducer(t, n)
		tn.Code(t, "writing", p.write(n, "t", "a"), nil)
		syncs := n.HoldSyncs(txn.Topic)
		tn.Code(t, "a commit in doubt", p.commit(), kerr.CoordinatorNotAvailable)
		time.Sleep(time.Minute)
		tn.Equal(t, "stable offset before the decision is safe", stable(n), 0)
		syncs.Release()
		tn.Eventually(t, "the marker", func() bool { return stable(n) == 2 })
	}, oneShard)
}

func TestAWriteThatCannotBeCheckedGetsACodeThatEveryClientRetries(t *testing.T) {
	runApart(t, func(t *testing.T, c *tn.Cluster, p *producer, leader *tn.Node) {
		for version, want := range map[int16]*kerr.Error{10: kerr.InvalidTxnState, 11: kerr.TransactionAbortable} {
			tn.Code(t, "a partition that was not added", leader.Client().Produce(p.request(version, "t", "a")).ErrorCode, want)
		}
		c.Network.Cut(leader.Host(), p.coordinator.Host())
		for _, version := range []int16{3, 12} {
			tn.Code(t, "without the coordinator", leader.Client().Produce(p.request(version, "t", "a")).ErrorCode, kerr.NotEnoughReplicas)
		}
		tn.Equal(t, "end", leader.Offset("t", -1), 0)
	})
}

func TestARequestHasOneTransactionalProducer(t *testing.T) {
	tn.Run(t, func(t *testing.T, n *tn.Node) {
		n.Create("t", 1)
		n.Create("u", 1)
		p := newProducer(t, n)
		req := p.request(12, "t", "a")
		p.ID++
		req.Topics = append(req.Topics, p.request(12, "u", "a").Topics...)
		for _, topic := range tn.Do[*kmsg.ProduceResponse](n.Client(), req).Topics {
			tn.Code(t, topic.Topic, topic.Partitions[0].ErrorCode, kerr.InvalidProducerIDMapping)
		}
	}, oneShard)
}

func TestAProducerOutlivesItsEpochs(t *testing.T) {
	tn.Run(t, func(t *testing.T, n *tn.Node) {
		n.Create("t", 1)
		p := newProducer(t, n)
		first := p.ID
		p.Epoch = math.MaxInt16 - 1
		key := kmsg.TxnMetadataKey{TransactionalID: "x"}
		worn := kmsg.TxnMetadataValue{ProducerID: p.ID, ProducerEpoch: p.Epoch, TimeoutMillis: 60_000, LastUpdateTimestamp: time.Now().UnixMilli()}
		_, err := n.Replica(txn.Topic).Append(tn.Build(record.BuildOptions{}, record.Record{Key: key.AppendTo(nil), Value: worn.AppendTo(nil)}), true, time.Now())
		tn.Equal(t, "wearing the epochs out", err, nil)
		n.Restart()
		for range 2 {
			tn.Code(t, "writing", p.write(n, "t", "a"), nil)
			tn.Code(t, "committing", p.commit(), nil)
		}
		tn.Equal(t, "a new id", p.ID != first && p.Epoch == 1, true)
		tn.Eventually(t, "both markers", func() bool { return stable(n) == 4 })
	}, oneShard)
}

func TestListingFiltersByWholePattern(t *testing.T) {
	tn.Run(t, func(t *testing.T, n *tn.Node) {
		newProducer(t, n)
		list := func(pattern string) *kmsg.ListTransactionsResponse {
			return tn.Do[*kmsg.ListTransactionsResponse](n.Client(), &kmsg.ListTransactionsRequest{Version: 2, DurationFilterMillis: -1, TransactionalIDPattern: &pattern})
		}
		for pattern, want := range map[string]int{"": 1, "x": 1, "y|.": 1, "|x": 1, "y?": 0, "x.": 0} {
			tn.Equal(t, "matches of "+pattern, len(list(pattern).TransactionStates), want)
		}
		tn.Code(t, "a bad pattern", list("x)(").ErrorCode, kerr.InvalidRegularExpression)
	}, oneShard)
}
