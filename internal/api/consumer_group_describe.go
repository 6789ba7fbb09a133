package api

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"
)

var consumerGroupDescribeLayout = layout{values(text()), fixed(1)}

func handleConsumerGroupDescribe(ctx context.Context, c *call, req *kmsg.ConsumerGroupDescribeRequest, resp *kmsg.ConsumerGroupDescribeResponse) {
	disabled := c.checkConsumerProtocol()
	resp.Groups = eachID(ctx, req.Groups, func(ctx context.Context, id string) kmsg.ConsumerGroupDescribeResponseGroup {
		out := kmsg.ConsumerGroupDescribeResponseGroup{Group: id}
		if out.ErrorCode, out.ErrorMessage = c.explain(disabled); disabled == nil {
			out = c.Groups.DescribeConsumers(ctx, id)
			c.count(out.ErrorCode)
		}
		out.AuthorizedOperations = operations(groupOperations, req.IncludeAuthorizedOperations && out.ErrorCode == 0)
		return out
	})
}
