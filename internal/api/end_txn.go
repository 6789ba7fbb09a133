package api

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/coordinator/txn"
)

var endTxnLayout = layout{text(), fixed(11)}

func handleEndTxn(ctx context.Context, c *call, req *kmsg.EndTxnRequest, resp *kmsg.EndTxnResponse) {
	if resp.ErrorCode = c.code(c.needTransaction(kmsg.ACLOperationWrite, req.TransactionalID)); resp.ErrorCode != 0 {
		return
	}
	next, err := c.Txns.End(ctx, txn.End{
		ID: req.TransactionalID, Producer: txn.Producer{ID: req.ProducerID, Epoch: req.ProducerEpoch}, Commit: req.Commit, V2: req.Version >= 5,
	})
	resp.ErrorCode, resp.ProducerID, resp.ProducerEpoch = c.code(olderFencing(err, req.Version < 2)), next.ID, next.Epoch
}
