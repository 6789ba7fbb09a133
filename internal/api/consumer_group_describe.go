package api

import (
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"
)

var consumerGroupDescribeLayout = layout{values(text()), fixed(1)}

func handleConsumerGroupDescribe(ctx context.Context, c *call, req *kmsg.ConsumerGroupDescribeRequest, resp *kmsg.ConsumerGroupDescribeResponse) {
	resp.Groups = eachID(ctx, req.Groups, func(ctx context.Context, id string) kmsg.ConsumerGroupDescribeResponseGroup {
		out, err := c.describeConsumers(ctx, id)
		if c.count(out.ErrorCode); err != nil {
			out.Group = id
			out.ErrorCode, out.ErrorMessage = c.explain(err)
		}
		out.AuthorizedOperations = c.operationsIf(req.IncludeAuthorizedOperations && out.ErrorCode == 0, kmsg.ACLResourceTypeGroup, id)
		return out
	})
}

// describeConsumers shows nothing of a group that is assigned a topic which the caller may not describe.
func (c *call) describeConsumers(ctx context.Context, id string) (none kmsg.ConsumerGroupDescribeResponseGroup, err error) {
	if err := c.checkConsumerProtocol(); err != nil {
		return none, err
	}
	if err := c.needGroup(kmsg.ACLOperationDescribe, id); err != nil {
		return none, err
	}
	out := c.Groups.DescribeConsumers(ctx, id)
	for _, m := range out.Members {
		for _, assigned := range slices.Concat(m.Assignment.TopicPartitions, m.TargetAssignment.TopicPartitions) {
			if err := c.needAssigned(assigned.Topic); err != nil {
				return none, err
			}
		}
	}
	return out, nil
}
