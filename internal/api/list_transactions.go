package api

import (
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"
)

var listTransactionsLayout = layout{values(text()), values(fixed(8)), fixed(8).from(1), text().from(2)}

func handleListTransactions(ctx context.Context, c *call, req *kmsg.ListTransactionsRequest, resp *kmsg.ListTransactionsResponse) {
	ctx, cancel := context.WithTimeout(ctx, defaultTimeout)
	defer cancel()
	found, unknown, err := c.Txns.List(ctx, req)
	found = slices.DeleteFunc(found, func(t kmsg.ListTransactionsResponseTransactionState) bool {
		return !c.sees(kmsg.ACLOperationDescribe, kmsg.ACLResourceTypeTransactionalId, t.TransactionalID)
	})
	resp.ErrorCode, resp.TransactionStates, resp.UnknownStateFilters = c.code(err), found, unknown
}
