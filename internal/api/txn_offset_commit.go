package api

import (
	"context"
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/coordinator/group"
	"github.com/klamm-io/klamm/internal/coordinator/txn"
)

var txnOffsetCommitLayout = layout{
	text(), text(), fixed(10), fixed(4).from(3), text().from(3), text().from(3),
	structs(text().until(5), fixed(16).from(6), structs(fixed(12), fixed(4).from(2), text())),
}

func handleTxnOffsetCommit(ctx context.Context, c *call, req *kmsg.TxnOffsetCommitRequest, resp *kmsg.TxnOffsetCommitResponse) {
	refusal := c.needTransaction(kmsg.ACLOperationWrite, req.TransactionalID)
	if refusal == nil {
		refusal = c.needGroup(kmsg.ACLOperationRead, req.Group)
	}
	allowed, refused := screenTopics(c, refusal, kmsg.ACLOperationRead, req.Topics, func(t kmsg.TxnOffsetCommitRequestTopic) topicRef {
		return topicRef{name: t.Topic, id: t.TopicID, byID: req.Version >= 6}
	})
	if req.Topics = allowed; refusal == nil && (len(allowed) > 0 || len(refused) == 0) {
		c.commitPending(ctx, req, resp)
	}
	for _, r := range refused {
		out := kmsg.TxnOffsetCommitResponseTopic{Topic: r.topic.Topic, TopicID: r.topic.TopicID}
		for _, p := range r.topic.Partitions {
			out.Partitions = append(out.Partitions, kmsg.TxnOffsetCommitResponseTopicPartition{Partition: p.Partition, ErrorCode: c.code(r.err)})
		}
		resp.Topics = append(resp.Topics, out)
	}
}

// From version 5 the request adds the group's partition to the transaction. Before, AddOffsetsToTxn must have.
func (c *call) commitPending(ctx context.Context, req *kmsg.TxnOffsetCommitRequest, resp *kmsg.TxnOffsetCommitResponse) {
	ctx, cancel := context.WithTimeout(ctx, defaultTimeout)
	defer cancel()
	resp.Topics = c.Groups.CommitPending(ctx, req, func(ctx context.Context, partition int32) error {
		return forCommitter(req.Version, c.Txns.Enlist(ctx, txn.Enlistment{
			ID: req.TransactionalID, ProducerID: req.ProducerID, Epoch: req.ProducerEpoch,
			VerifyOnly: req.Version < 5, Partitions: []txn.Partition{{Topic: group.Topic, Index: partition}},
		})[0])
	}).Topics
	for _, topic := range resp.Topics {
		for i := range topic.Partitions {
			p := &topic.Partitions[i]
			// Clients of these versions give up on that code.
			if p.ErrorCode == kerr.CoordinatorLoadInProgress.Code && req.Version < 2 {
				p.ErrorCode = kerr.CoordinatorNotAvailable.Code
			}
			c.count(p.ErrorCode)
		}
	}
}

// forCommitter gives the answer of a transaction's coordinator a code that a version of TxnOffsetCommit has.
func forCommitter(version int16, err error) error {
	switch {
	case errors.Is(err, kerr.ProducerFenced):
		return kerr.InvalidProducerEpoch
	case errors.Is(err, kerr.TransactionAbortable) && version < 4:
		return kerr.InvalidTxnState
	}
	return err
}
