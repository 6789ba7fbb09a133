package api

import (
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// maxProducerIDWait is well within the time that clients give a request, so that they hear to try again.
const maxProducerIDWait = 5 * time.Second

var initProducerIDLayout = layout{text(), fixed(4), fixed(10).from(3)}

func handleInitProducerID(ctx context.Context, c *call, req *kmsg.InitProducerIDRequest, resp *kmsg.InitProducerIDResponse) {
	resp.ProducerID, resp.ProducerEpoch = -1, -1
	switch {
	case (req.ProducerID == -1) != (req.ProducerEpoch == -1), req.TransactionalID != nil && *req.TransactionalID == "":
		resp.ErrorCode = c.code(kerr.InvalidRequest)
		return
	case req.TransactionalID != nil:
		resp.ErrorCode = c.code(kerr.NotCoordinator)
		return
	}
	ctx, cancel := context.WithTimeout(ctx, maxProducerIDWait)
	defer cancel()
	id, err := c.Link.NextProducerID(ctx)
	if err != nil {
		// Clients retry this code, and give up on most others.
		resp.ErrorCode = c.code(kerr.CoordinatorLoadInProgress)
		return
	}
	resp.ProducerID, resp.ProducerEpoch = id, 0
}
