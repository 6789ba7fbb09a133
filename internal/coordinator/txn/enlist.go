package txn

import (
	"context"
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/coordinator"
	"github.com/klamm-io/klamm/internal/kafkaerr"
	"github.com/klamm-io/klamm/internal/wire"
)

// Enlist asks the id's coordinator, on whichever broker, for a write to partitions
// of this node. It returns an error or nil for each of them.
func (v *Service) Enlist(ctx context.Context, e Enlistment) []error {
	if e.VerifyOnly && !v.cfg.Replicas.Settings().Broker().Transactions.Verify {
		return e.failAll(nil)
	}
	ctx, cancel := context.WithTimeout(ctx, clientPatience)
	defer cancel()
	errs, err := v.askCoordinator(ctx, e)
	if err != nil {
		return e.failAll(kafkaerr.New(kerr.CoordinatorNotAvailable, "the transaction's coordinator cannot be asked: %v", err.Error()))
	}
	for i, err := range errs {
		// These partitions exist, so the coordinator's metadata is behind, or about to reach this node.
		if errors.Is(err, kerr.UnknownTopicOrPartition) || errors.Is(err, kerr.OperationNotAttempted) {
			errs[i] = kafkaerr.New(kerr.CoordinatorNotAvailable, "the transaction's coordinator does not know every partition of the request")
		}
	}
	return errs
}

func (v *Service) askCoordinator(ctx context.Context, e Enlistment) ([]error, error) {
	image := v.cfg.Replicas.Image()
	topic := image.Topic(Topic)
	if topic == nil {
		return nil, errors.New(Topic + " does not exist")
	}
	leader := topic.Partitions[coordinator.ShardOf(e.ID, len(topic.Partitions))].Leader
	if leader == v.cfg.NodeID {
		return v.StartAdd(ctx, e)(), nil
	}
	return v.enlistments.start(ctx, image, leader, len(e.Partitions), kmsg.AddPartitionsToTxnRequestTransaction{
		TransactionalID: e.ID, ProducerID: e.ProducerID, ProducerEpoch: e.Epoch, VerifyOnly: e.VerifyOnly,
		Topics: byTopic[kmsg.AddPartitionsToTxnRequestTransactionTopic](e.Partitions),
	}).wait()
}

func sendEnlistments(ctx context.Context, client *wire.Client, take func() []kmsg.AddPartitionsToTxnRequestTransaction) (codes []int16, err error) {
	answer, err := client.Do(ctx, &kmsg.AddPartitionsToTxnRequest{Version: 5, Transactions: take()})
	resp, _ := answer.(*kmsg.AddPartitionsToTxnResponse)
	if err != nil {
		return nil, err
	}
	for _, transaction := range resp.Transactions {
		for _, topic := range transaction.Topics {
			for _, p := range topic.Partitions {
				codes = append(codes, p.ErrorCode)
			}
		}
	}
	return codes, kerr.ErrorForCode(resp.ErrorCode)
}
