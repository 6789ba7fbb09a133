package api_test

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/coordinator/share"
	tn "github.com/klamm-io/klamm/internal/sim/testnode"
)

func findShareState(id [16]byte) *kmsg.FindCoordinatorRequest {
	req := findGroups(share.Key{Group: "g", Topic: id}.String())
	req.CoordinatorType = 2
	return req
}

func shareStateSamples(id [16]byte) []sample {
	ranges := []share.Range{{First: 2, Last: 4, Fate: share.Acknowledged, Deliveries: 1}}
	initialize := &kmsg.InitializeShareGroupStateRequest{GroupID: "g", Topics: []kmsg.InitializeShareGroupStateRequestTopic{
		{TopicID: id, Partitions: []kmsg.InitializeShareGroupStateRequestTopicPartition{{StateEpoch: 3, StartOffset: -1}}},
	}}
	read := &kmsg.ReadShareGroupStateRequest{GroupID: "g", Topics: []kmsg.ReadShareGroupStateRequestTopic{
		{TopicID: id, Partitions: []kmsg.ReadShareGroupStateRequestTopicPartition{{LeaderEpoch: 5}}},
	}}
	write := &kmsg.WriteShareGroupStateRequest{GroupID: "g", Topics: []kmsg.WriteShareGroupStateRequestTopic{
		{TopicID: id, Partitions: []kmsg.WriteShareGroupStateRequestTopicPartition{
			{StateEpoch: 3, LeaderEpoch: 5, StartOffset: 1, StateBatches: share.BatchesOf[kmsg.WriteShareGroupStateRequestTopicPartitionStateBatch](ranges)},
		}},
	}}
	remove := &kmsg.DeleteShareGroupStateRequest{GroupID: "g", Topics: []kmsg.DeleteShareGroupStateRequestTopic{
		{TopicID: id, Partitions: []kmsg.DeleteShareGroupStateRequestTopicPartition{{}}},
	}}
	summarize := &kmsg.ReadShareGroupStateSummaryRequest{GroupID: "g", Topics: []kmsg.ReadShareGroupStateSummaryRequestTopic{
		{TopicID: id, Partitions: []kmsg.ReadShareGroupStateSummaryRequestTopicPartition{{}}},
	}}
	sending := func(reqs ...kmsg.Request) func(*tn.Node) {
		return func(n *tn.Node) {
			tn.Do[kmsg.Response](n.Client(), findShareState(id))
			for _, req := range reqs {
				tn.Do[kmsg.Response](n.Client(), req)
			}
		}
	}
	return []sample{
		sampleOf(initialize, func(t *testing.T, r *kmsg.InitializeShareGroupStateResponse) {
			tn.Code(t, "initializing", r.Topics[0].Partitions[0].ErrorCode, nil)
		}).after(sending()),
		sampleOf(read, func(t *testing.T, r *kmsg.ReadShareGroupStateResponse) {
			p := r.Topics[0].Partitions[0]
			got := share.State{StateEpoch: p.StateEpoch, Start: p.StartOffset, Ranges: share.RangesOf(p.StateBatches)}
			tn.Equal(t, "state", got, share.State{StateEpoch: 3, Start: 1, Ranges: ranges})
		}).after(sending(initialize, read, write)),
		sampleOf(write, func(t *testing.T, r *kmsg.WriteShareGroupStateResponse) {
			tn.Code(t, "writing", r.Topics[0].Partitions[0].ErrorCode, nil)
		}).after(sending(initialize, read)),
		sampleOf(remove, func(t *testing.T, r *kmsg.DeleteShareGroupStateResponse) {
			tn.Code(t, "deleting", r.Topics[0].Partitions[0].ErrorCode, nil)
		}).after(sending(initialize)),
		sampleOf(summarize, func(t *testing.T, r *kmsg.ReadShareGroupStateSummaryResponse) {
			p := r.Topics[0].Partitions[0]
			tn.Equal(t, "epochs and start", []int32{p.StateEpoch, p.LeaderEpoch, int32(p.StartOffset)}, []int32{3, 5, 1})
			tn.Equal(t, "settled", p.DeliveryCompleteCount, []int32{-1, 3}[r.Version])
		}).after(sending(initialize, read, write)),
	}
}
