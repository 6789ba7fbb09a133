package api

import (
	"context"
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/coordinator/txn"
	"github.com/klamm-io/klamm/internal/kafkaerr"
	"github.com/klamm-io/klamm/internal/record"
	"github.com/klamm-io/klamm/internal/replica"
)

// The versions of Produce from which a client knows TRANSACTION_ABORTABLE, and from which a write adds its partition.
const abortableProduce, addingProduce = 11, 12

// admit asks the coordinator, once for the whole request, about the partitions
// where the transaction is not open yet. Without that, a write that comes late
// would open one that nobody ends. The connection's later writes wait meanwhile.
func (p *produce) admit(ctx context.Context) {
	if !slices.ContainsFunc(p.targets, func(t target) bool { return t.transactional() }) {
		return
	}
	if err := p.needTransaction(kmsg.ACLOperationWrite, *p.req.TransactionID); err != nil {
		for i := range p.targets {
			p.targets[i].err = err
		}
		return
	}
	ask := txn.Enlistment{ID: *p.req.TransactionID, VerifyOnly: p.req.Version < addingProduce}
	var first record.Batch
	var asked []*target
	for i := range p.targets {
		t := &p.targets[i]
		if t.err != nil || !t.transactional() {
			continue
		}
		if first == nil {
			first, ask.ProducerID, ask.Epoch = t.batch, t.batch.ProducerID(), t.batch.ProducerEpoch()
		}
		if t.batch.ProducerID() != ask.ProducerID || t.batch.ProducerEpoch() != ask.Epoch {
			p.mixedProducers = true
			return
		}
		if t.guard, t.unadmitted = t.partition.Guard(ask.ProducerID, ask.Epoch); t.unadmitted == nil && !t.guard.Open {
			asked = append(asked, t)
			ask.Partitions = append(ask.Partitions, txn.Partition{Topic: t.partition.ID().Topic, Index: t.partition.ID().Partition})
		}
	}
	if len(asked) == 0 {
		return
	}
	for i, err := range p.Txns.Enlist(ctx, ask) {
		asked[i].unadmitted = forProducer(err, p.req.Version)
	}
}

// forProducer turns a coordinator's error into one that clients expect from a Produce.
func forProducer(err error, version int16) error {
	switch {
	case errors.Is(err, kerr.TransactionAbortable) && version < abortableProduce:
		return kafkaerr.New(kerr.InvalidTxnState, "the partition has not been added to the transaction")
	case errors.Is(err, kerr.ConcurrentTransactions) && version >= addingProduce:
		return err
	case errors.Is(err, kerr.ConcurrentTransactions), kerr.IsRetriable(err):
		// Every client retries this, and none refreshes its metadata for it.
		return kafkaerr.New(kerr.NotEnoughReplicas, "the partition's place in the transaction cannot be checked: %s", err.Error())
	}
	return olderFencing(err, true)
}

func (p *produce) appendTransactional(t *target, batch record.Batch) (replica.Write, error) {
	switch req := &p.req; {
	case req.TransactionID == nil:
		return replica.Write{}, kafkaerr.New(kerr.TransactionalIDAuthorizationFailed, "the batch is transactional, and the request has no transactional id")
	case p.mixedProducers:
		return replica.Write{}, kafkaerr.New(kerr.InvalidProducerIDMapping, "the request's transactional batches are of more than one producer or epoch")
	case t.unadmitted == nil:
		return t.partition.AppendTransactional(batch, t.guard, req.Version >= addingProduce, req.Acks == acksAll, p.began)
	}
	if kerr.IsRetriable(t.unadmitted) || errors.Is(t.unadmitted, kerr.ConcurrentTransactions) {
		t.partition.Postpone(batch, p.began)
	}
	return replica.Write{}, t.unadmitted
}
