package api

import (
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"
)

var describeTransactionsLayout = layout{values(text())}

func handleDescribeTransactions(ctx context.Context, c *call, req *kmsg.DescribeTransactionsRequest, resp *kmsg.DescribeTransactionsResponse) {
	resp.TransactionStates = eachID(ctx, req.TransactionalIDs, func(ctx context.Context, id string) kmsg.DescribeTransactionsResponseTransactionState {
		if err := c.needTransaction(kmsg.ACLOperationDescribe, id); err != nil {
			return kmsg.DescribeTransactionsResponseTransactionState{TransactionalID: id, ErrorCode: c.code(err)}
		}
		state := c.Txns.Describe(ctx, id)
		state.Topics = slices.DeleteFunc(state.Topics, func(t kmsg.DescribeTransactionsResponseTransactionStateTopic) bool { return !c.seesTopic(t.Topic) })
		c.count(state.ErrorCode)
		return state
	})
}
