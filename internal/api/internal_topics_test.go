package api_test

import (
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/coordinator/group"
	"github.com/klamm-io/klamm/internal/metadata"
	tn "github.com/klamm-io/klamm/internal/sim/testnode"
)

// awaitFactor waits until every partition of the offsets topic has so many replicas, all in sync.
func awaitFactor(t *testing.T, n *tn.Node, factor int) *metadata.Topic {
	t.Helper()
	tn.Eventually(t, "the offsets topic has its replicas", func() bool {
		return !slices.ContainsFunc(n.Image().Topic(group.Topic).Partitions, func(p *metadata.Partition) bool {
			return len(p.Replicas) != factor || len(p.ISR) != factor || p.Reassigning()
		})
	})
	return n.Image().Topic(group.Topic)
}

func TestMetadataCreatesTheOffsetsTopicWithItsOwnSettings(t *testing.T) {
	tn.Run(t, func(t *testing.T, n *tn.Node) {
		req := metadataOf(group.Topic, "__share_group_state")
		req.AllowAutoTopicCreation = true
		topics := tn.Do[*kmsg.MetadataResponse](n.Client(), req).Topics
		tn.Equal(t, "partitions", len(topics[0].Partitions), 50)
		tn.Equal(t, "partitions of the share state", len(topics[1].Partitions), 50)
		tn.Equal(t, "settings", n.Image().Topic(group.Topic).Configs, map[string]string{
			"cleanup.policy": "compact", "compression.type": "producer", "segment.bytes": "104857600", config.ReplicaGoalKey: "3",
		})
	})
}

func TestADeletedOffsetsTopicComesBackEmpty(t *testing.T) {
	runGroups(t, func(t *testing.T, n *tn.Node) {
		committed(n)
		n.Delete(group.Topic)
		tn.Code(t, "finding", find(n).ErrorCode, nil)
		tn.Equal(t, "offset", tn.Do[*kmsg.OffsetFetchResponse](n.Client(), fetchOffsets(0)).Groups[0].Topics[0].Partitions[0].Offset, -1)
	})
}

func TestAChosenFactorWaitsForItsBrokersAndStays(t *testing.T) {
	tn.RunRoles(t, []string{tn.ControllerOnly, tn.BrokerOnly}, func(t *testing.T, c *tn.Cluster) {
		n := c.Node(2)
		tn.Code(t, "finding with one broker", find(n).ErrorCode, kerr.CoordinatorNotAvailable)
		c.Start(c.Add(tn.BrokerOnly))
		tn.Code(t, "finding with two", find(n).ErrorCode, nil)
		c.Start(c.Add(tn.BrokerOnly))
		time.Sleep(time.Minute)
		awaitFactor(t, n, 2)
	}, "offsets.topic.num.partitions=2", "2:offsets.topic.replication.factor=2")
}

func TestTheOffsetsTopicGrowsWithTheCluster(t *testing.T) {
	tn.RunRoles(t, []string{tn.ControllerOnly, tn.BrokerOnly}, func(t *testing.T, c *tn.Cluster) {
		first := c.Node(2)
		first.Create("t", 1)
		committed(first)
		for factor := 2; factor <= 3; factor++ {
			c.Start(c.Add(tn.BrokerOnly))
			awaitFactor(t, first, factor)
		}
		c.Start(c.Add(tn.BrokerOnly))
		time.Sleep(time.Second)
		topic, preferred := awaitFactor(t, first, 3), map[int32]int{}
		for _, p := range topic.Partitions {
			preferred[p.Replicas[0]]++
		}
		tn.Equal(t, "preferred leaderships", slices.Collect(maps.Values(preferred)), []int{4, 4, 4})
		tn.Equal(t, "goal", topic.Configs[config.ReplicaGoalKey], "")

		first.Kill()
		time.Sleep(time.Second)
		fetched := tn.Do[*kmsg.OffsetFetchResponse](c.Node(find(c.Node(3)).NodeID).Client(), fetchOffsets(0))
		tn.Equal(t, "offset", fetched.Groups[0].Topics[0].Partitions[0].Offset, 2)
	}, "offsets.topic.num.partitions=12")
}
