package cluster

import (
	"cmp"
	"context"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Set is some partitions.
type Set map[Partition]bool

// Edge is an offset of a log that can be asked for.
type Edge struct {
	timestamp int64
	isolation int8
}

// The edges. Stable is the first offset of an open transaction, or else End, the high watermark.
var (
	Start  = Edge{timestamp: -2}
	Stable = Edge{timestamp: -1, isolation: readCommitted}
	End    = Edge{timestamp: -1}
)

const readCommitted = 1

// List returns an edge of every partition. A leader older than the one in topics is not believed.
func List(ctx context.Context, client *kgo.Client, topics Topics, of Set, edge Edge) (map[Partition]int64, error) {
	offsets, req := map[Partition]int64{}, kmsg.NewPtrListOffsetsRequest()
	if len(of) == 0 {
		return offsets, nil
	}
	req.IsolationLevel = edge.isolation
	for topic, partitions := range byTopic(of) {
		t := kmsg.ListOffsetsRequestTopic{Topic: topic}
		for _, p := range partitions {
			t.Partitions = append(t.Partitions, kmsg.ListOffsetsRequestTopicPartition{
				Partition: p.Index, CurrentLeaderEpoch: topics.leader(p).epoch, Timestamp: edge.timestamp, MaxNumOffsets: 1,
			})
		}
		req.Topics = append(req.Topics, t)
	}
	resp, err := req.RequestWith(ctx, client)
	if err != nil {
		return nil, fmt.Errorf("listing offsets: %w", err)
	}
	for _, t := range resp.Topics {
		for _, p := range t.Partitions {
			at := Partition{t.Topic, p.Partition}
			if err := at.check(p.ErrorCode); err != nil {
				return nil, fmt.Errorf("listing offsets of %w", err)
			}
			offsets[at] = p.Offset
		}
	}
	for p := range of {
		if offset, ok := offsets[p]; !ok || offset < 0 {
			return nil, fmt.Errorf("listing offsets: the reply has none for %s", p)
		}
	}
	return offsets, nil
}

// Mark is a group's place in a partition. Its Offset is -1 if it has none.
type Mark struct {
	Offset   int64
	Metadata string
}

// Committed returns a group's marks, but for those that an open transaction may yet change.
func Committed(ctx context.Context, client *kgo.Client, group string, of Set) (map[Partition]Mark, error) {
	marks, g := map[Partition]Mark{}, kmsg.NewOffsetFetchRequestGroup()
	if len(of) == 0 {
		return marks, nil
	}
	g.Group = group
	for topic, partitions := range byTopic(of) {
		t := kmsg.OffsetFetchRequestGroupTopic{Topic: topic}
		for _, p := range partitions {
			t.Partitions = append(t.Partitions, p.Index)
		}
		g.Topics = append(g.Topics, t)
	}
	req := kmsg.NewPtrOffsetFetchRequest()
	req.Groups, req.RequireStable = []kmsg.OffsetFetchRequestGroup{g}, true
	resp, err := req.RequestWith(ctx, client)
	if err != nil {
		return nil, fmt.Errorf("fetching the offsets of the group %s: %w", group, err)
	}
	for _, g := range resp.Groups {
		err = cmp.Or(err, kerr.ErrorForCode(g.ErrorCode))
		for _, t := range g.Topics {
			for _, p := range t.Partitions {
				if at := (Partition{t.Topic, p.Partition}); p.ErrorCode != kerr.UnstableOffsetCommit.Code {
					marks[at], err = Mark{p.Offset, *cmp.Or(p.Metadata, new(""))}, cmp.Or(err, at.check(p.ErrorCode))
				}
			}
		}
	}
	if err != nil {
		return nil, fmt.Errorf("fetching the offsets of the group %s: %w", group, err)
	}
	return marks, nil
}

// Committer is a member of a group in one generation. The group refuses its commits in any other.
type Committer struct {
	Group, MemberID, Instance string
	Generation                int32
}

// Commit sets marks outside any transaction.
func (c Committer) Commit(ctx context.Context, client *kgo.Client, marks map[Partition]Mark) error {
	req := kmsg.NewPtrOffsetCommitRequest()
	req.Group, req.MemberID, req.InstanceID, req.Generation = c.Group, c.MemberID, &c.Instance, c.Generation
	for topic, partitions := range byTopic(marks) {
		t := kmsg.OffsetCommitRequestTopic{Topic: topic}
		for _, p := range partitions {
			t.Partitions = append(t.Partitions, kmsg.OffsetCommitRequestTopicPartition{
				Partition: p.Index, Offset: marks[p].Offset, Timestamp: -1, LeaderEpoch: -1, Metadata: new(marks[p].Metadata),
			})
		}
		req.Topics = append(req.Topics, t)
	}
	resp, err := req.RequestWith(ctx, client)
	if err != nil {
		return err
	}
	for _, t := range resp.Topics {
		for _, p := range t.Partitions {
			err = cmp.Or(err, Partition{t.Topic, p.Partition}.check(p.ErrorCode))
		}
	}
	return err
}

// Transaction names an open one.
type Transaction struct {
	ID         string
	ProducerID int64
	Epoch      int16
}

// CommitIn sets marks if and when a transaction commits. It can be repeated.
func (c Committer) CommitIn(ctx context.Context, client *kgo.Client, txn Transaction, marks map[Partition]Mark) error {
	add := kmsg.NewPtrAddOffsetsToTxnRequest()
	add.TransactionalID, add.ProducerID, add.ProducerEpoch, add.Group = txn.ID, txn.ProducerID, txn.Epoch, c.Group
	added, err := add.RequestWith(ctx, client)
	if err != nil {
		return err
	}
	if err := kerr.ErrorForCode(added.ErrorCode); err != nil {
		return err
	}
	req := kmsg.NewPtrTxnOffsetCommitRequest()
	req.TransactionalID, req.ProducerID, req.ProducerEpoch = txn.ID, txn.ProducerID, txn.Epoch
	req.Group, req.MemberID, req.InstanceID, req.Generation = c.Group, c.MemberID, &c.Instance, c.Generation
	for topic, partitions := range byTopic(marks) {
		t := kmsg.TxnOffsetCommitRequestTopic{Topic: topic}
		for _, p := range partitions {
			t.Partitions = append(t.Partitions, kmsg.TxnOffsetCommitRequestTopicPartition{
				Partition: p.Index, Offset: marks[p].Offset, LeaderEpoch: -1, Metadata: new(marks[p].Metadata),
			})
		}
		req.Topics = append(req.Topics, t)
	}
	resp, err := req.RequestWith(ctx, client)
	if err != nil {
		return err
	}
	for _, t := range resp.Topics {
		for _, p := range t.Partitions {
			err = cmp.Or(err, Partition{t.Topic, p.Partition}.check(p.ErrorCode))
		}
	}
	return err
}
