package txn_test

import (
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/coordinator/txn"
	"github.com/klamm-io/klamm/internal/sim/simnet"
	tn "github.com/klamm-io/klamm/internal/sim/testnode"
)

func (p *producer) addRequest(topic string) *kmsg.AddPartitionsToTxnRequest {
	return &kmsg.AddPartitionsToTxnRequest{
		Version: 3, TransactionalID: "x", ProducerID: p.ID, ProducerEpoch: p.Epoch,
		Topics: []kmsg.AddPartitionsToTxnRequestTopic{{Topic: topic, Partitions: []int32{0}}},
	}
}

func TestADeposedCoordinatorCannotLetALateWriteIn(t *testing.T) {
	runApart(t, func(t *testing.T, c *tn.Cluster, p *producer, leader *tn.Node) {
		added := tn.Do[*kmsg.AddPartitionsToTxnResponse](p.coordinator.Client(), p.addRequest("t"))
		tn.Code(t, "adding", added.Topics[0].Partitions[0].ErrorCode, nil)

		// Neither the coordinator nor the partition's leader hears of the move.
		c.Network.Partition([]*simnet.Host{p.coordinator.Host(), leader.Host()}, []*simnet.Host{c.Node(5).Host()})
		tn.Do[*kmsg.AlterPartitionAssignmentsResponse](c.Node(5).DialController(), &kmsg.AlterPartitionAssignmentsRequest{
			TimeoutMillis: 100, AllowReplicationFactorChange: true, Topics: []kmsg.AlterPartitionAssignmentsRequestTopic{
				{Topic: txn.Topic, Partitions: []kmsg.AlterPartitionAssignmentsRequestTopicPartition{{Replicas: []int32{2, 3}}}},
			},
		})
		abort := &kmsg.EndTxnRequest{Version: 3, TransactionalID: "x", ProducerID: p.ID, ProducerEpoch: p.Epoch}
		tn.Eventually(t, "the abort", func() bool { return tn.Do[*kmsg.EndTxnResponse](c.Node(2).Client(), abort).ErrorCode == 0 })
		tn.Eventually(t, "its marker", func() bool { return state(c.Node(2)) == "CompleteAbort" })
		tn.Equal(t, "what the deposed one believes", state(p.coordinator), "Ongoing")

		tn.Code(t, "the late write", leader.Client().Produce(p.request(9, "t", "late")).ErrorCode, kerr.NotEnoughReplicas)
		tn.Equal(t, "stable offset", stable(leader), leader.Offset("t", -1))
	})
}

func TestHeldRequestsAreAnsweredThoughTheirShardCanNoLongerCommit(t *testing.T) {
	runApart(t, func(t *testing.T, c *tn.Cluster, p *producer, leader *tn.Node) {
		tn.Code(t, "writing", p.write(leader, "t", "a"), nil)
		leader.Kill()
		repeat := &kmsg.EndTxnRequest{Version: 5, TransactionalID: "x", ProducerID: p.ID, ProducerEpoch: p.Epoch, Commit: true}
		tn.Code(t, "committing", p.commit(), nil)
		ending, adding := p.coordinator.Dial(), p.coordinator.Dial()
		ending.Send(repeat)
		adding.Send(p.addRequest("t"))
		c.Settle()
		began := time.Now()
		p.coordinator.Set(kmsg.ConfigResourceTypeTopic, txn.Topic, "min.insync.replicas=3")
		c.Node(3).Stop()
		tn.Code(t, "the end", tn.Next[*kmsg.EndTxnResponse](ending).ErrorCode, kerr.CoordinatorNotAvailable)
		tn.Code(t, "the addition", tn.Next[*kmsg.AddPartitionsToTxnResponse](adding).Topics[0].Partitions[0].ErrorCode, kerr.CoordinatorNotAvailable)
		tn.Equal(t, "before a client gives up", time.Since(began) < 20*time.Second, true)
	}, "klamm.transaction.hold.ms=4000")
}
