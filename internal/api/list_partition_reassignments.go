package api

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/metadata"
)

var listReassignmentsLayout = layout{fixed(4), structs(text(), values(fixed(4)))}

func handleListReassignments(ctx context.Context, c *call, req *kmsg.ListPartitionReassignmentsRequest, resp *kmsg.ListPartitionReassignmentsResponse) {
	if resp.ErrorCode, resp.ErrorMessage = c.explain(c.refusal); c.refusal != nil {
		return
	}
	if found, err := c.balance(ctx, &req.UnknownTags, &resp.UnknownTags); found {
		resp.ErrorCode, resp.ErrorMessage = c.explain(err)
		return
	}
	add := func(topic *metadata.Topic, index int32) {
		p := topic.Partition(index)
		if p == nil || !p.Reassigning() {
			return
		}
		if n := len(resp.Topics); n == 0 || resp.Topics[n-1].Topic != topic.Name {
			resp.Topics = append(resp.Topics, kmsg.ListPartitionReassignmentsResponseTopic{Topic: topic.Name})
		}
		out := &resp.Topics[len(resp.Topics)-1]
		out.Partitions = append(out.Partitions, kmsg.ListPartitionReassignmentsResponseTopicPartition{
			Partition: index, Replicas: p.Replicas, AddingReplicas: p.Adding, RemovingReplicas: p.Removing,
		})
	}
	image := c.Feed.Image()
	if req.Topics == nil {
		for topic := range image.Topics() {
			for index := range topic.Partitions {
				add(topic, int32(index))
			}
		}
	}
	for _, asked := range req.Topics {
		topic := image.Topic(asked.Topic)
		for _, index := range asked.Partitions {
			add(topic, index)
		}
	}
}
