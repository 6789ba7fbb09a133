package api

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/coordinator/txn"
	"github.com/klamm-io/klamm/internal/metadata"
)

var addPartitionsToTxnLayout = layout{
	text().until(3), fixed(10).until(3), structs(text(), values(fixed(4))).until(3),
	structs(text(), fixed(11), structs(text(), values(fixed(4)))).from(4),
}

// Clients send versions up to 3, and brokers the later ones.
func handleAddPartitionsToTxn(ctx context.Context, c *call, req *kmsg.AddPartitionsToTxnRequest, resp *kmsg.AddPartitionsToTxnResponse) {
	if req.Version >= 4 {
		if resp.ErrorCode = c.code(c.needCluster(kmsg.ACLOperationClusterAction)); resp.ErrorCode == 0 {
			resp.Transactions = c.addForBroker(ctx, req.Transactions)
		}
		return
	}
	errs, refused := c.screenPartitions(req)
	if !refused {
		errs = c.Txns.StartAdd(ctx, txn.Enlistment{ID: req.TransactionalID, ProducerID: req.ProducerID, Epoch: req.ProducerEpoch, Partitions: txn.Flatten(req.Topics)})()
	}
	for _, topic := range req.Topics {
		out := kmsg.AddPartitionsToTxnResponseTopic{Topic: topic.Topic}
		for i, index := range topic.Partitions {
			out.Partitions = append(out.Partitions, kmsg.AddPartitionsToTxnResponseTopicPartition{Partition: index, ErrorCode: c.code(olderFencing(errs[i], req.Version < 2))})
		}
		resp.Topics, errs = append(resp.Topics, out), errs[len(topic.Partitions):]
	}
}

// screenPartitions returns each partition's error if the caller may not add them all, since then none is added.
func (c *call) screenPartitions(req *kmsg.AddPartitionsToTxnRequest) (errs []error, refused bool) {
	refusal := c.needTransaction(kmsg.ACLOperationWrite, req.TransactionalID)
	refused = refusal != nil
	for _, topic := range req.Topics {
		denial := refusal
		switch {
		case denial != nil:
		case metadata.IsInternalTopic(topic.Topic):
			denial = kerr.TopicAuthorizationFailed // Only AddOffsetsToTxn may add one, for a group that the caller may read.
		default:
			denial = c.needTopic(kmsg.ACLOperationWrite, topicRef{name: topic.Topic})
		}
		for _, index := range topic.Partitions {
			switch {
			case denial != nil:
				errs, refused = append(errs, denial), true
			case c.image().Topic(topic.Topic).Partition(index) == nil:
				errs = append(errs, kerr.UnknownTopicOrPartition)
			default:
				errs = append(errs, kerr.OperationNotAttempted)
			}
		}
	}
	return errs, refused
}

func (c *call) addForBroker(ctx context.Context, transactions []kmsg.AddPartitionsToTxnRequestTransaction) (answers []kmsg.AddPartitionsToTxnResponseTransaction) {
	ctx, cancel := context.WithTimeout(ctx, defaultTimeout)
	defer cancel()
	waits := make([]func() []error, len(transactions))
	for i, t := range transactions {
		waits[i] = c.Txns.StartAdd(ctx, txn.Enlistment{
			ID: t.TransactionalID, ProducerID: t.ProducerID, Epoch: t.ProducerEpoch, VerifyOnly: t.VerifyOnly, Partitions: txn.Flatten(t.Topics),
		})
	}
	for i, t := range transactions {
		answer, errs := kmsg.AddPartitionsToTxnResponseTransaction{TransactionalID: t.TransactionalID}, waits[i]()
		for _, topic := range t.Topics {
			out := kmsg.AddPartitionsToTxnResponseTransactionTopic{Topic: topic.Topic}
			for j, index := range topic.Partitions {
				out.Partitions = append(out.Partitions, kmsg.AddPartitionsToTxnResponseTransactionTopicPartition{Partition: index, ErrorCode: c.code(errs[j])})
			}
			answer.Topics, errs = append(answer.Topics, out), errs[len(topic.Partitions):]
		}
		answers = append(answers, answer)
	}
	return answers
}
