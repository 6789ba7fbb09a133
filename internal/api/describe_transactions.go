package api

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"
)

var describeTransactionsLayout = layout{values(text())}

func handleDescribeTransactions(ctx context.Context, c *call, req *kmsg.DescribeTransactionsRequest, resp *kmsg.DescribeTransactionsResponse) {
	resp.TransactionStates = eachID(ctx, req.TransactionalIDs, c.Txns.Describe)
	for _, state := range resp.TransactionStates {
		c.count(state.ErrorCode)
	}
}
