package api

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/auth/audit"
	"github.com/klamm-io/klamm/internal/controller/link"
	"github.com/klamm-io/klamm/internal/kafkaerr"
)

// balance answers the order that a request about reassignments may carry in its tags, and reports whether it has one.
func (c *call) balance(ctx context.Context, req, resp *kmsg.Tags) (found bool, err error) {
	order, malformed := link.BalanceOrderIn(req)
	if order == nil {
		return false, nil
	}
	return true, c.act(func() error {
		if malformed != nil {
			return malformed
		}
		// The other request needs only DESCRIBE, and is not audited.
		if order.Changes() && c.endpoint.key != kmsg.AlterPartitionAssignments {
			return kafkaerr.New(kerr.InvalidRequest, "an order that changes something belongs in AlterPartitionReassignments")
		}
		report, err := c.Controller.Balance(ctx, *order)
		if err == nil {
			link.AnswerBalance(resp, report)
		}
		return err
	})
}

func listBalanceOrder(req *kmsg.AlterPartitionAssignmentsRequest, resp *kmsg.AlterPartitionAssignmentsResponse, n note) {
	if order, err := link.BalanceOrderIn(&req.UnknownTags); err == nil && order != nil && len(req.Topics) == 0 && order.Changes() {
		n(audit.Cluster, resp.ErrorCode, "balance=%.20q broker=%d throttle=%d", order.Action, order.Broker, order.Throttle)
	}
}
