package api

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"
)

var shareGroupDescribeLayout = layout{values(text()), fixed(1)}

func handleShareGroupDescribe(ctx context.Context, c *call, req *kmsg.ShareGroupDescribeRequest, resp *kmsg.ShareGroupDescribeResponse) {
	resp.Groups = eachID(ctx, req.GroupIDs, func(ctx context.Context, id string) kmsg.ShareGroupDescribeResponseGroup {
		out, err := c.describeShare(ctx, id)
		if c.count(out.ErrorCode); err != nil {
			out.GroupID = id
			out.ErrorCode, out.ErrorMessage = c.explain(err)
		}
		out.AuthorizedOperations = c.operationsIf(req.IncludeAuthorizedOperations && out.ErrorCode == 0, kmsg.ACLResourceTypeGroup, id)
		return out
	})
}

// describeShare shows nothing of a group that is assigned a topic which the caller may not describe.
func (c *call) describeShare(ctx context.Context, id string) (none kmsg.ShareGroupDescribeResponseGroup, err error) {
	if err := c.needGroup(kmsg.ACLOperationDescribe, id); err != nil {
		return none, err
	}
	out := c.Groups.DescribeShare(ctx, id)
	for _, m := range out.Members {
		for _, assigned := range m.Assignment.TopicPartitions {
			if err := c.needAssigned(assigned.Topic); err != nil {
				return none, err
			}
		}
	}
	return out, nil
}
