package api

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/coordinator/txn"
)

var addPartitionsToTxnLayout = layout{
	text().until(3), fixed(10).until(3), structs(text(), values(fixed(4))).until(3),
	structs(text(), fixed(11), structs(text(), values(fixed(4)))).from(4),
}

// Clients send versions up to 3, and brokers the later ones.
func handleAddPartitionsToTxn(ctx context.Context, c *call, req *kmsg.AddPartitionsToTxnRequest, resp *kmsg.AddPartitionsToTxnResponse) {
	if req.Version >= 4 {
		resp.Transactions = c.addForBroker(ctx, req.Transactions)
		return
	}
	errs := c.Txns.StartAdd(ctx, txn.Enlistment{ID: req.TransactionalID, ProducerID: req.ProducerID, Epoch: req.ProducerEpoch, Partitions: txn.Flatten(req.Topics)})()
	for _, topic := range req.Topics {
		out := kmsg.AddPartitionsToTxnResponseTopic{Topic: topic.Topic}
		for i, index := range topic.Partitions {
			out.Partitions = append(out.Partitions, kmsg.AddPartitionsToTxnResponseTopicPartition{Partition: index, ErrorCode: c.code(olderFencing(errs[i], req.Version < 2))})
		}
		resp.Topics, errs = append(resp.Topics, out), errs[len(topic.Partitions):]
	}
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
