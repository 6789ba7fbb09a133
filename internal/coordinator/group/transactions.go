package group

import (
	"context"
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/coordinator"
	"github.com/klamm-io/klamm/internal/coordinator/group/offsets"
	"github.com/klamm-io/klamm/internal/coordinator/group/share"
	"github.com/klamm-io/klamm/internal/metadata"
	"github.com/klamm-io/klamm/internal/replica"
)

// txnTopicIDsVersion is that of TxnOffsetCommit from which topics go by id, and
// from which a missing group and a stale member epoch are called so (KIP-1319).
const txnTopicIDsVersion = 6

// CommitPending answers a TxnOffsetCommit. enlist has the transaction's coordinator
// confirm that a partition of Topic is part of it. Its error is passed on.
func (v *Service) CommitPending(ctx context.Context, req *kmsg.TxnOffsetCommitRequest, enlist func(context.Context, int32) error) *kmsg.TxnOffsetCommitResponse {
	var resp *kmsg.TxnOffsetCommitResponse
	err := checkID(req.Group, false)
	if err == nil {
		txn := coordinator.Transaction{ProducerID: req.ProducerID, Epoch: req.ProducerEpoch, Enlist: enlist}
		resp, err = coordinator.Transact(ctx, v.Runtime, req.Group, txn, func(sh *Shard, s *coordinator.Step) *kmsg.TxnOffsetCommitResponse {
			return sh.CommitPending(s, req)
		})
	}
	if err != nil {
		return asTxnResponse(refusedCommit(asCommit(req), err))
	}
	return resp
}

// StartMarker returns once a marker has its place among the writes to a partition of Topic. wait
// answers once it has committed, and may be called once or never. Its errors are those of a partition.
func (v *Service) StartMarker(ctx context.Context, partition int32, e replica.Ending) (wait func() error) {
	return coordinator.StartMarker(ctx, v.Runtime, partition, e)
}

// ApplyPending implements coordinator.Participant. Only a commit can be pending.
func (sh *Shard) ApplyPending(producerID int64, r coordinator.Record) error {
	g, version, rest, err := sh.subject(r.Key)
	switch {
	case g == nil:
		return err
	case !offsets.Owns(version) || r.Value == nil:
		return sh.Apply(r)
	}
	return sh.transactions.Apply(producerID, &g.offsets, rest, r)
}

// ApplyMarker implements coordinator.Participant.
func (sh *Shard) ApplyMarker(producerID int64, commit bool) { sh.transactions.End(producerID, commit) }

// CommitPending is Commit in a step of the request's transaction. It leaves the
// group's protocol alone, since an abort would take that one's records with it.
func (sh *Shard) CommitPending(s *coordinator.Step, txn *kmsg.TxnOffsetCommitRequest) *kmsg.TxnOffsetCommitResponse {
	req, isNew := asCommit(txn), sh.groups[txn.Group] == nil
	g := sh.open(req.Group)
	var refusal error
	switch {
	case req.Generation < 0 && !is[*share.Group](g) && req.MemberID == "" && req.InstanceID == nil:
		// Before version 3 a producer cannot say for which member it commits, and later it need not.
	case isNew && req.Generation >= 0:
		refusal = kerr.GroupIDNotFound
	default:
		refusal = g.protocol().CheckPendingCommit(s, req)
	}
	if txn.Version < txnTopicIDsVersion && (errors.Is(refusal, kerr.GroupIDNotFound) || errors.Is(refusal, kerr.StaleMemberEpoch)) {
		refusal = kerr.IllegalGeneration
	}
	resp := store(s, req, refusal, func(topic *metadata.Topic, partition int32, c offsets.Commit) error {
		return sh.transactions.Admit(txn.ProducerID, &g.offsets, topic.Name, partition, c)
	})
	if isNew && g.isVacant() {
		sh.forget(g)
	}
	return asTxnResponse(resp)
}

// asCommit returns the OffsetCommit that asks for the same.
func asCommit(txn *kmsg.TxnOffsetCommitRequest) *kmsg.OffsetCommitRequest {
	req := &kmsg.OffsetCommitRequest{
		Version: topicIDsVersion - 1, Group: txn.Group, Generation: txn.Generation, MemberID: txn.MemberID, InstanceID: txn.InstanceID,
		Topics: make([]kmsg.OffsetCommitRequestTopic, len(txn.Topics)),
	}
	if txn.Version >= txnTopicIDsVersion {
		req.Version = topicIDsVersion
	}
	for i, topic := range txn.Topics {
		partitions := make([]kmsg.OffsetCommitRequestTopicPartition, len(topic.Partitions))
		for j, p := range topic.Partitions {
			partitions[j] = kmsg.OffsetCommitRequestTopicPartition{Partition: p.Partition, Offset: p.Offset, LeaderEpoch: p.LeaderEpoch, Metadata: p.Metadata}
		}
		req.Topics[i] = kmsg.OffsetCommitRequestTopic{Topic: topic.Topic, TopicID: topic.TopicID, Partitions: partitions}
	}
	return req
}

func asTxnResponse(plain *kmsg.OffsetCommitResponse) *kmsg.TxnOffsetCommitResponse {
	resp := &kmsg.TxnOffsetCommitResponse{Topics: make([]kmsg.TxnOffsetCommitResponseTopic, len(plain.Topics))}
	for i, topic := range plain.Topics {
		partitions := make([]kmsg.TxnOffsetCommitResponseTopicPartition, len(topic.Partitions))
		for j, p := range topic.Partitions {
			partitions[j] = kmsg.TxnOffsetCommitResponseTopicPartition(p)
		}
		resp.Topics[i] = kmsg.TxnOffsetCommitResponseTopic{Topic: topic.Topic, TopicID: topic.TopicID, Partitions: partitions}
	}
	return resp
}
