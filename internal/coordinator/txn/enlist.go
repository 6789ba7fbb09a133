package txn

import (
	"context"
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/coordinator"
	"github.com/klamm-io/klamm/internal/coordinator/courier"
	"github.com/klamm-io/klamm/internal/kafkaerr"
	"github.com/klamm-io/klamm/internal/replica"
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

func (v *Service) askCoordinator(ctx context.Context, e Enlistment) (errs []error, err error) {
	image := v.cfg.Replicas.Image()
	topic := image.Topic(Topic)
	if topic == nil {
		return nil, errors.New(Topic + " does not exist")
	}
	shard := topic.Partitions[coordinator.ShardOf(e.ID, len(topic.Partitions))]
	if shard.Leader == v.cfg.NodeID {
		errs = v.StartAdd(ctx, e)()
	} else {
		errs, err = v.enlistments.Start(ctx, image, shard.Leader, courier.Size{Partitions: len(e.Partitions)}, kmsg.AddPartitionsToTxnRequestTransaction{
			TransactionalID: e.ID, ProducerID: e.ProducerID, ProducerEpoch: e.Epoch, VerifyOnly: e.VerifyOnly,
			Topics: byTopic[kmsg.AddPartitionsToTxnRequestTransactionTopic](e.Partitions),
		}).Wait()
	}
	for i := range errs {
		// A deposed coordinator still vouches for a transaction that its successor has ended.
		if errs[i] == nil && v.lastCoordinatorEpoch(e, e.Partitions[i]) > shard.LeaderEpoch {
			errs[i] = kafkaerr.New(kerr.CoordinatorNotAvailable, "the transaction has a later coordinator than this broker knows of")
		}
	}
	return errs, err
}

// lastCoordinatorEpoch is that of the producer's last marker in a partition. Without one, or if the write will fail anyway, it is at most 0.
func (v *Service) lastCoordinatorEpoch(e Enlistment, at Partition) int32 {
	partition, err := v.cfg.Replicas.Partition(replica.Key{Topic: at.Topic, Partition: at.Index})
	if err != nil {
		return 0
	}
	guard, _ := partition.Guard(e.ProducerID, e.Epoch)
	return guard.CoordinatorEpoch
}

func sendEnlistments(ctx context.Context, client *wire.Client, take func() []kmsg.AddPartitionsToTxnRequestTransaction) (errs []error, err error) {
	answer, err := client.Do(ctx, &kmsg.AddPartitionsToTxnRequest{Version: 5, Transactions: take()})
	resp, _ := answer.(*kmsg.AddPartitionsToTxnResponse)
	if err != nil {
		return nil, err
	}
	for _, transaction := range resp.Transactions {
		for _, topic := range transaction.Topics {
			for _, p := range topic.Partitions {
				errs = append(errs, kerr.ErrorForCode(p.ErrorCode))
			}
		}
	}
	return errs, kerr.ErrorForCode(resp.ErrorCode)
}
