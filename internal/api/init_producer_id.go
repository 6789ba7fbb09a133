package api

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/coordinator/txn"
)

var initProducerIDLayout = layout{text(), fixed(4), fixed(10).from(3)}

func handleInitProducerID(ctx context.Context, c *call, req *kmsg.InitProducerIDRequest, resp *kmsg.InitProducerIDResponse) {
	granted, err := txn.Nobody, c.needProducer(req.TransactionalID)
	switch {
	case err != nil:
	case (req.ProducerID == txn.Nobody.ID) != (req.ProducerEpoch == txn.Nobody.Epoch):
		err = kerr.InvalidRequest
	case req.TransactionalID == nil:
		granted, err = c.Txns.NewProducer(ctx)
	default:
		granted, err = c.Txns.Init(ctx, txn.Init{
			ID: *req.TransactionalID, Producer: txn.Producer{ID: req.ProducerID, Epoch: req.ProducerEpoch}, TimeoutMs: req.TransactionTimeoutMillis,
		})
	}
	resp.ErrorCode, resp.ProducerID, resp.ProducerEpoch = c.code(olderFencing(err, req.Version < 4)), granted.ID, granted.Epoch
}

// needProducer gives a producer without a transactional id its id if it may write anywhere (KIP-679).
func (c *call) needProducer(transactionalID *string) error {
	switch {
	case transactionalID != nil:
		return c.needTransaction(kmsg.ACLOperationWrite, *transactionalID)
	case c.seesCluster(kmsg.ACLOperationIdempotentWrite) || c.mayAny(kmsg.ACLOperationWrite, kmsg.ACLResourceTypeTopic):
		return nil
	}
	return kerr.ClusterAuthorizationFailed
}
