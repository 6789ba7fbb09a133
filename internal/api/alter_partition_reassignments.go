package api

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/controller"
)

var alterReassignmentsLayout = layout{fixed(4), fixed(1).from(1), structs(text(), structs(fixed(4), values(fixed(4))))}

func handleAlterReassignments(ctx context.Context, c *call, req *kmsg.AlterPartitionAssignmentsRequest, resp *kmsg.AlterPartitionAssignmentsResponse) {
	if len(req.Topics) == 0 {
		if found, err := c.balance(ctx, &req.UnknownTags, &resp.UnknownTags); found {
			resp.ErrorCode, resp.ErrorMessage = c.explain(err)
			return
		}
	}
	reassign := controller.Reassign{AllowFactorChange: req.AllowReplicationFactorChange}
	for _, t := range req.Topics {
		for _, p := range t.Partitions {
			ref := controller.PartitionRef{Topic: t.Topic, Partition: p.Partition}
			reassign.Targets = append(reassign.Targets, controller.Target{PartitionRef: ref, Replicas: p.Replicas})
		}
	}
	results, err := run(ctx, c, reassign)
	resp.AllowReplicationFactorChange = req.AllowReplicationFactorChange
	if resp.ErrorCode, resp.ErrorMessage = c.explain(err); err != nil {
		for _, target := range reassign.Targets {
			results = append(results, controller.PartitionResult{PartitionRef: target.PartitionRef, Err: err})
		}
	}
	for topic, results := range byTopic(results) {
		out := kmsg.AlterPartitionAssignmentsResponseTopic{Topic: topic}
		for _, r := range results {
			p := kmsg.AlterPartitionAssignmentsResponseTopicPartition{Partition: r.Partition}
			p.ErrorCode, p.ErrorMessage = c.explain(r.Err)
			out.Partitions = append(out.Partitions, p)
		}
		resp.Topics = append(resp.Topics, out)
	}
}
