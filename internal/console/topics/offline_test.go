package topics_test

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/console/web/webtest"
	tn "github.com/klamm-io/klamm/internal/sim/testnode"
)

func TestAnOfflinePartitionCostsOnlyItsOwnRecords(t *testing.T) {
	tn.RunRoles(t, []string{tn.Combined, tn.BrokerOnly}, func(t *testing.T, c *tn.Cluster) {
		create := tn.CreateTopic("t", -1)
		create.Topics[0].ReplicaAssignment = []kmsg.CreateTopicsRequestTopicReplicaAssignment{{Replicas: []int32{1}}, {Partition: 1, Replicas: []int32{2}}}
		tn.Code(t, "creating", tn.Do[*kmsg.CreateTopicsResponse](c.Node(1).Client(), create).Topics[0].ErrorCode, nil)
		c.Settle()
		c.Node(1).Write("t", 0, "v001")
		c.Node(2).Write("t", 1, "v002")
		b := webtest.Simulated(t, c.Node(1))
		events := b.Stream("/topics/t/tail/events")
		next(t, events)

		c.Node(2).Stop()
		b.Get("/topics/t").OK().Has("v001", "Cannot read partition 1: it has no leader").Lacks("v002")
		b.Get("/topics").OK().Has("t 1 offline 2 1 – –")
		b.Get("/topics/t/partitions").OK().Has("1 offline 2")
		b.Get("/topics/t/produce").Submit("Produce", "partition", "1").Has("not acknowledged")
		for tries := 0; next(t, events).Trouble == ""; tries++ {
			tn.Equal(t, "the tail reports the partition", tries < 5, true)
		}

		c.Start(c.Node(2))
		c.Settle()
		c.Node(2).Write("t", 1, "v003")
		var got []string
		for range 20 {
			if got = valuesIn(next(t, events).Rows); got != nil {
				break
			}
		}
		tn.Equal(t, "the tail after the partition's return", got, []string{"v003"})
	}, "1:klamm.http.listener=:9080")
}
