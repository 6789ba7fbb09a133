package cluster

import (
	"context"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// AbortOpen fences the producers that have a transaction open and whose ids are chosen, which aborts it.
func AbortOpen(ctx context.Context, client *kgo.Client, timeout time.Duration, chosen func(transactionalID string) bool) error {
	list := kmsg.NewPtrListTransactionsRequest()
	list.StateFilters = []string{"Ongoing"}
	// A broker that is down is no reason to spare what the others list.
	open, failures := list.RequestWith(ctx, client)
	if open == nil {
		return failures
	}
	for _, txn := range open.TransactionStates {
		if !chosen(txn.TransactionalID) {
			continue
		}
		req := kmsg.NewPtrInitProducerIDRequest()
		req.TransactionalID, req.TransactionTimeoutMillis = &txn.TransactionalID, int32(timeout.Milliseconds())
		resp, err := req.RequestWith(ctx, client)
		// CONCURRENT_TRANSACTIONS says that the abort has begun.
		if err == nil && resp.ErrorCode != kerr.ConcurrentTransactions.Code {
			err = kerr.ErrorForCode(resp.ErrorCode)
		}
		failures = errors.Join(failures, err)
	}
	return failures
}
