package admin

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kadm"
)

// TxnDescription is a transaction with its place in each partition.
type TxnDescription struct {
	Txn
	Partitions []TxnPlace `json:"partitions"`
}

// TxnPlace has nil for what does not exist, or the cluster cannot say.
type TxnPlace struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	// StartOffset is that of the transaction's first record, while it is open here.
	StartOffset  *int64 `json:"start_offset"`
	StableOffset *int64 `json:"stable_offset"`
	EndOffset    *int64 `json:"end_offset"`
}

// DescribeTxns adds what the partitions know. One that cannot be asked costs
// only its own offsets, and the error.
func (c *Cluster) DescribeTxns(ctx context.Context, views ...Txn) ([]TxnDescription, error) {
	var partitions []TopicPartition
	var topics []string
	for _, v := range views {
		for _, tp := range v.Pending {
			partitions, topics = append(partitions, tp), append(topics, tp.Topic)
		}
	}
	var ends LogEnds
	var endsErr error
	if len(topics) > 0 {
		// The ends come first, so that the marker of what is open lies beyond them.
		soon, cancel := context.WithTimeout(ctx, ReachTimeout)
		defer cancel()
		ends, endsErr = c.LogEnds(soon, slices.Compact(slices.Sorted(slices.Values(topics)))...)
	}
	// A transaction may have written to a topic that has since been deleted.
	deleted := func(tp TopicPartition) bool { return ends.lacksTopic(tp.Topic) }
	producers, err := c.Producers(ctx, slices.DeleteFunc(partitions, deleted))

	descriptions := make([]TxnDescription, len(views))
	for i, v := range views {
		descriptions[i] = TxnDescription{v, []TxnPlace{}}
		for _, tp := range v.Pending {
			place := TxnPlace{Topic: tp.Topic, Partition: tp.Partition}
			if place.StableOffset, place.EndOffset = ends.Of(tp); place.StableOffset == nil && !deleted(tp) {
				err = cmp.Or(err, UnknownEndError(tp, endsErr))
			}
			for _, p := range producers[tp] {
				if p.ProducerID == v.ProducerID {
					place.StartOffset = IfSet(p.CurrentTxnStartOffset)
				}
			}
			descriptions[i].Partitions = append(descriptions[i].Partitions, place)
		}
	}
	return descriptions, err
}

// Producers asks the leaders of the partitions who has written to them. It
// returns those that answered, beside the error if that is not all.
func (c *Cluster) Producers(ctx context.Context, partitions []TopicPartition) (map[TopicPartition][]kadm.DescribedProducer, error) {
	// What the others said is still of use if one has no leader.
	ctx, cancel := context.WithTimeout(ctx, c.timeout/4)
	defer cancel()
	found := make(map[TopicPartition][]kadm.DescribedProducer, len(partitions))
	err := Retry(ctx, func() (failure error) {
		var pending kadm.TopicsSet
		for _, tp := range partitions {
			if _, known := found[tp]; !known {
				pending.Add(tp.Topic, tp.Partition)
			}
		}
		if len(pending) == 0 {
			return nil // To kadm, no partitions means all.
		}
		described, err := c.admin.DescribeProducers(ctx, pending)
		for _, tp := range partitions {
			if _, known := found[tp]; known {
				continue
			}
			p, answered := described[tp.Topic].Partitions[tp.Partition]
			if !answered {
				p.Err = c.Explain(Unanswered(err))
			}
			switch {
			case p.Err == nil:
				found[tp] = p.ActiveProducers.Sorted()
			case failure == nil:
				failure = fmt.Errorf("cannot describe the producers of %s: %w", tp, WithMessage(p.Err, p.ErrMessage))
			}
		}
		return failure
	})
	return found, err
}
