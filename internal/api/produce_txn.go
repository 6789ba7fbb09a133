package api

import (
	"context"
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/coordinator/txn"
	"github.com/klamm-io/klamm/internal/kafkaerr"
	"github.com/klamm-io/klamm/internal/record"
	"github.com/klamm-io/klamm/internal/replica"
)

// The versions of Produce from which a client knows TRANSACTION_ABORTABLE, and from which a write adds its partition.
const abortableProduce, addingProduce = 11, 12

// admission is whether a request's transaction may write to a partition.
type admission struct {
	guard replica.Guard
	err   error
}

// admit asks the coordinator, once for the whole request, about the partitions
// where the transaction is not open yet. Without that, a write that comes late
// would open one that nobody ends. The connection's later writes wait meanwhile.
func (p *produce) admit(ctx context.Context, req *kmsg.ProduceRequest) {
	p.admissions = map[*replica.Partition]admission{}
	ask := txn.Enlistment{ID: *req.TransactionID, VerifyOnly: req.Version < addingProduce}
	var asked []*replica.Partition
	for i := range req.Topics {
		for j := range req.Topics[i].Partitions {
			partition, batch, err := p.locate(req, &req.Topics[i], &req.Topics[i].Partitions[j])
			if err != nil || !batch.Transactional() {
				continue
			}
			if len(p.admissions) == 0 {
				ask.ProducerID, ask.Epoch = batch.ProducerID(), batch.ProducerEpoch()
			}
			if batch.ProducerID() != ask.ProducerID || batch.ProducerEpoch() != ask.Epoch {
				p.mixedProducers = true
				return
			}
			guard, err := partition.Guard(ask.ProducerID, ask.Epoch)
			if p.admissions[partition] = (admission{guard, err}); err == nil && !guard.Open {
				asked = append(asked, partition)
				ask.Partitions = append(ask.Partitions, txn.Partition{Topic: partition.ID().Topic, Index: partition.ID().Partition})
			}
		}
	}
	if len(asked) == 0 {
		return
	}
	for i, err := range p.Txns.Enlist(ctx, ask) {
		p.admissions[asked[i]] = admission{p.admissions[asked[i]].guard, forProducer(err, req.Version)}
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

func (p *produce) appendTransactional(req *kmsg.ProduceRequest, partition *replica.Partition, batch record.Batch) (replica.Write, error) {
	admitted, known := p.admissions[partition]
	switch {
	case req.TransactionID == nil:
		return replica.Write{}, kafkaerr.New(kerr.TransactionalIDAuthorizationFailed, "the batch is transactional, and the request has no transactional id")
	case p.mixedProducers:
		return replica.Write{}, kafkaerr.New(kerr.InvalidProducerIDMapping, "the request's transactional batches are of more than one producer or epoch")
	case !known:
		admitted.err = kafkaerr.New(kerr.NotLeaderForPartition, "partition %s has only just come to this broker", partition.ID())
	case admitted.err == nil:
		return partition.AppendTransactional(batch, admitted.guard, req.Version >= addingProduce, req.Acks == acksAll, p.began)
	}
	if kerr.IsRetriable(admitted.err) || errors.Is(admitted.err, kerr.ConcurrentTransactions) {
		partition.Postpone(batch, p.began)
	}
	return replica.Write{}, admitted.err
}
