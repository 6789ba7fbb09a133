package api

import (
	"context"
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/coordinator"
	"github.com/klamm-io/klamm/internal/coordinator/group"
	"github.com/klamm-io/klamm/internal/coordinator/txn"
)

var addOffsetsToTxnLayout = layout{text(), fixed(10), text()}

// A client sends this before it looks for the group's coordinator, so the topic of offsets may not exist yet.
func handleAddOffsetsToTxn(ctx context.Context, c *call, req *kmsg.AddOffsetsToTxnRequest, resp *kmsg.AddOffsetsToTxnResponse) {
	if resp.ErrorCode = c.code(c.needTransaction(kmsg.ACLOperationWrite, req.TransactionalID)); resp.ErrorCode != 0 {
		return
	}
	if resp.ErrorCode = c.code(c.needGroup(kmsg.ACLOperationRead, req.Group)); resp.ErrorCode != 0 {
		return
	}
	topic, err := c.needInternalTopic(ctx, group.Topic)
	if err == nil {
		offsets := txn.Partition{Topic: group.Topic, Index: coordinator.ShardOf(req.Group, len(topic.Partitions))}
		err = c.Txns.StartAdd(ctx, txn.Enlistment{ID: req.TransactionalID, ProducerID: req.ProducerID, Epoch: req.ProducerEpoch, Partitions: []txn.Partition{offsets}})()[0]
	}
	if errors.Is(err, kerr.UnknownTopicOrPartition) {
		err = kerr.CoordinatorNotAvailable // It has been deleted since, and the next attempt creates it again.
	}
	resp.ErrorCode = c.code(olderFencing(err, req.Version < 2))
}
