package api

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"
)

var offsetDeleteLayout = layout{text(), structs(text(), structs(fixed(4)))}

func handleOffsetDelete(ctx context.Context, c *call, req *kmsg.OffsetDeleteRequest, resp *kmsg.OffsetDeleteResponse) {
	*resp = *c.Groups.DeleteOffsets(ctx, req)
	c.count(resp.ErrorCode)
	for _, topic := range resp.Topics {
		for _, p := range topic.Partitions {
			c.count(p.ErrorCode)
		}
	}
}
