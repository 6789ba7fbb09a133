package api_test

import (
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	tn "github.com/klamm-io/klamm/internal/sim/testnode"
)

func shareBeat(epoch int32) *kmsg.ShareGroupHeartbeatRequest {
	return &kmsg.ShareGroupHeartbeatRequest{Version: 1, GroupID: "g", MemberID: "m", MemberEpoch: epoch, SubscribedTopicNames: []string{"t"}}
}

func resetShare(start int64) *kmsg.AlterShareGroupOffsetsRequest {
	return &kmsg.AlterShareGroupOffsetsRequest{GroupID: "g", Topics: []kmsg.AlterShareGroupOffsetsRequestTopic{
		{Topic: "t", Partitions: []kmsg.AlterShareGroupOffsetsRequestTopicPartition{{StartOffset: start}}},
	}}
}

func describeShareOffsets(topics ...kmsg.DescribeShareGroupOffsetsRequestGroupTopic) *kmsg.DescribeShareGroupOffsetsRequest {
	return &kmsg.DescribeShareGroupOffsetsRequest{Groups: []kmsg.DescribeShareGroupOffsetsRequestGroup{{GroupID: "g", Topics: topics}}}
}

func shareStartsAtOne(n *tn.Node) {
	find(n)
	tn.Do[kmsg.Response](n.Client(), resetShare(1))
}

func shareGroupSamples() []sample {
	first := kmsg.DescribeShareGroupOffsetsRequestGroupTopic{Topic: "t", Partitions: []int32{0}}
	return []sample{
		sampleOf(shareBeat(0), func(t *testing.T, r *kmsg.ShareGroupHeartbeatResponse) {
			tn.Code(t, "joining", r.ErrorCode, nil)
			tn.Equal(t, "topics in the first answer", len(r.Assignment.TopicPartitions), 1)
		}).after(func(n *tn.Node) { find(n) }),
		sampleOf(&kmsg.ShareGroupDescribeRequest{GroupIDs: []string{"g"}, IncludeAuthorizedOperations: true}, func(t *testing.T, r *kmsg.ShareGroupDescribeResponse) {
			g := r.Groups[0]
			tn.Equal(t, "group", []string{g.GroupState, g.Assignor, g.Members[0].Assignment.TopicPartitions[0].Topic}, []string{"Stable", "simple", "t"})
			tn.Equal(t, "operations", g.AuthorizedOperations, allGroupOperations)
		}).after(func(n *tn.Node) {
			find(n)
			tn.Do[kmsg.Response](n.Client(), shareBeat(0))
		}),
		sampleOf(describeShareOffsets(first), func(t *testing.T, r *kmsg.DescribeShareGroupOffsetsResponse) {
			tn.Equal(t, "start", r.Groups[0].Topics[0].Partitions[0].StartOffset, 1)
		}).after(shareStartsAtOne),
		sampleOf(resetShare(1), func(t *testing.T, r *kmsg.AlterShareGroupOffsetsResponse) {
			tn.Code(t, "resetting", r.Topics[0].Partitions[0].ErrorCode, nil)
		}).after(func(n *tn.Node) { find(n) }),
		sampleOf(&kmsg.DeleteShareGroupOffsetsRequest{GroupID: "g", Topics: []kmsg.DeleteShareGroupOffsetsRequestTopic{{Topic: "t"}}}, func(t *testing.T, r *kmsg.DeleteShareGroupOffsetsResponse) {
			tn.Code(t, "deleting", r.Topics[0].ErrorCode, nil)
		}).after(shareStartsAtOne),
	}
}

func TestAShareGroupAndItsOffsetsOutliveTheirCoordinator(t *testing.T) {
	tn.RunCluster(t, 3, func(t *testing.T, c *tn.Cluster) {
		c.Create("t", []int32{1, 2, 3})
		c.Node(1).Write("t", 0, "a", "b", "c")
		n := c.Node(find(c.Node(1)).NodeID)
		c.Settle()
		tn.Code(t, "resetting", tn.Do[*kmsg.AlterShareGroupOffsetsResponse](n.Client(), resetShare(1)).Topics[0].Partitions[0].ErrorCode, nil)
		epoch := tn.Do[*kmsg.ShareGroupHeartbeatResponse](n.Client(), shareBeat(0)).MemberEpoch
		n.Kill()
		time.Sleep(20 * time.Second)
		n = c.Node(find(c.Running()[0]).NodeID)

		beat := tn.Do[*kmsg.ShareGroupHeartbeatResponse](n.Client(), shareBeat(epoch))
		tn.Code(t, "the next heartbeat", beat.ErrorCode, nil)
		tn.Equal(t, "partitions", beat.Assignment.TopicPartitions[0].Partitions, []int32{0})
		progress := func(topics ...kmsg.DescribeShareGroupOffsetsRequestGroupTopic) []int64 {
			p := tn.Do[*kmsg.DescribeShareGroupOffsetsResponse](n.Client(), tn.At(1, describeShareOffsets(topics...))).Groups[0].Topics[0].Partitions[0]
			return []int64{int64(p.ErrorCode), p.StartOffset, p.Lag}
		}
		tn.Equal(t, "error, start and lag", progress(), []int64{0, 1, 2})
		tn.Code(t, "resetting with a member", tn.Do[*kmsg.AlterShareGroupOffsetsResponse](n.Client(), resetShare(0)).ErrorCode, kerr.NonEmptyGroup)

		tn.Do[kmsg.Response](n.Client(), shareBeat(-1))
		tn.Code(t, "deleting", tn.Do[*kmsg.DeleteGroupsResponse](n.Client(), &kmsg.DeleteGroupsRequest{Groups: []string{"g"}}).Groups[0].ErrorCode, nil)
		tn.Equal(t, "after the deletion", progress(kmsg.DescribeShareGroupOffsetsRequestGroupTopic{Topic: "t", Partitions: []int32{0}}), []int64{0, -1, -1})
	}, append([]string{"share.coordinator.state.topic.num.partitions=2"}, quickGroups...)...)
}
