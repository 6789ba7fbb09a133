package replica_test

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	tn "github.com/klamm-io/klamm/internal/sim/testnode"
)

func TestEveryReplicaDescribesItsProducers(t *testing.T) {
	tn.RunCluster(t, 3, func(t *testing.T, c *tn.Cluster) {
		c.Create("t", []int32{1, 2})
		x := &transactor{t: t, p: c.AwaitISR("t", 1, 2).Replica("t"), id: 7}
		x.send("k=v")
		describe := func(node int32) kmsg.DescribeProducersResponseTopicPartition {
			req := &kmsg.DescribeProducersRequest{Topics: []kmsg.DescribeProducersRequestTopic{{Topic: "t", Partitions: []int32{0}}}}
			return tn.Do[*kmsg.DescribeProducersResponse](c.Node(node).Client(), req).Topics[0].Partitions[0]
		}
		leader := describe(1)
		tn.Equal(t, "the start of the open transaction", leader.ActiveProducers[0].CurrentTxnStartOffset, 0)
		tn.Equal(t, "the follower's answer", describe(2), leader)
		tn.Equal(t, "the error of a broker with no replica", describe(3).ErrorCode, kerr.NotLeaderForPartition.Code)
	})
}
