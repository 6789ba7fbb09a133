package api_test

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	tn "github.com/klamm-io/klamm/internal/sim/testnode"
)

func shareBeat(epoch int32) *kmsg.ShareGroupHeartbeatRequest {
	return &kmsg.ShareGroupHeartbeatRequest{GroupID: "g", MemberID: "m", MemberEpoch: epoch, SubscribedTopicNames: []string{"t"}}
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
