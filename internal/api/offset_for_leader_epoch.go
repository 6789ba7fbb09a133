package api

import (
	"cmp"
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"
)

var offsetForLeaderEpochLayout = layout{fixed(4).from(3), structs(text(), structs(fixed(8), fixed(4).from(2)))}

func handleOffsetForLeaderEpoch(_ context.Context, c *call, req *kmsg.OffsetForLeaderEpochRequest, resp *kmsg.OffsetForLeaderEpochResponse) {
	fromPeer := c.seesCluster(kmsg.ACLOperationClusterAction)
	for _, topic := range req.Topics {
		out := kmsg.OffsetForLeaderEpochResponseTopic{Topic: topic.Topic}
		var denial error
		if !fromPeer {
			denial = c.needTopic(kmsg.ACLOperationDescribe, topicRef{name: topic.Topic})
		}
		for _, ask := range topic.Partitions {
			result := kmsg.OffsetForLeaderEpochResponseTopicPartition{Partition: ask.Partition, LeaderEpoch: -1, EndOffset: -1}
			partition, err := c.partition(topic.Topic, ask.Partition)
			if err = cmp.Or(denial, err); err == nil {
				result.LeaderEpoch, result.EndOffset, err = partition.EndOfEpoch(ask.LeaderEpoch, ask.CurrentLeaderEpoch)
			}
			result.ErrorCode = c.code(err)
			out.Partitions = append(out.Partitions, result)
		}
		resp.Topics = append(resp.Topics, out)
	}
}
