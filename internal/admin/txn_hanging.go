package admin

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/sleep"
)

// secondLookPause lets a broker that has just been made a coordinator find that
// out. Until then it lists none of its new transactions, and reports no error.
const secondLookPause = 500 * time.Millisecond

// OpenTxn is a transaction as one partition knows it.
type OpenTxn struct {
	Topic       string `json:"topic"`
	Partition   int32  `json:"partition"`
	StartOffset int64  `json:"start_offset"`
	ProducerID  int64  `json:"producer_id"`
	Epoch       int16  `json:"producer_epoch"`
	// LastTimestamp is that of its last record, which the producer may have chosen.
	LastTimestamp *int64 `json:"last_timestamp"`

	coordinatorEpoch int32
}

func (o OpenTxn) place() TopicPartition { return TopicPartition{o.Topic, o.Partition} }

// Hanging searches partitions for the transactions that no coordinator will end, among
// those that keep admits, or all if it is nil. It returns what it found, beside the error
// if that may not be all. To search a cluster, give it EveryPartition: offsets are
// committed in transactions too.
func (c *Cluster) Hanging(ctx context.Context, partitions []TopicPartition, keep func(OpenTxn) bool) ([]OpenTxn, error) {
	open, searchErr := c.OpenTxns(ctx, partitions)
	open, err := c.FindHanging(ctx, slices.DeleteFunc(open, func(o OpenTxn) bool { return keep != nil && !keep(o) }))
	return open, cmp.Or(err, searchErr)
}

// OpenTxns returns those of the partitions that answered, in order, beside the
// error if that is not all.
func (c *Cluster) OpenTxns(ctx context.Context, partitions []TopicPartition) ([]OpenTxn, error) {
	producers, err := c.Producers(ctx, partitions)
	var open []OpenTxn
	for tp, list := range producers {
		for _, p := range list {
			if p.CurrentTxnStartOffset >= 0 {
				open = append(open, OpenTxn{tp.Topic, tp.Partition, p.CurrentTxnStartOffset, p.ProducerID, p.ProducerEpoch, IfSet(p.LastTimestamp), p.CoordinatorEpoch})
			}
		}
	}
	slices.SortFunc(open, func(a, b OpenTxn) int {
		return cmp.Or(ComparePartitions(a.place(), b.place()), cmp.Compare(a.StartOffset, b.StartOffset))
	})
	return open, err
}

// owners returns, for each open transaction that a coordinator is going to end,
// its transactional id. It fails unless every coordinator could be asked.
//
// That one has no owner shows nothing until its partition has been asked again:
// it may have ended meanwhile.
func (c *Cluster) owners(ctx context.Context, open []OpenTxn) (map[OpenTxn]Txn, error) {
	owners := map[OpenTxn]Txn{}
	look := func() error {
		var producers []int64
		for _, o := range open {
			if _, owned := owners[o]; !owned {
				producers = append(producers, o.ProducerID)
			}
		}
		if len(producers) == 0 {
			return nil
		}
		views, err := c.FindTxns(ctx, slices.Compact(slices.Sorted(slices.Values(producers))), func(kadm.ListedTransaction) bool { return true })
		byProducer := make(map[int64]Txn, len(views))
		for _, v := range views {
			byProducer[v.ProducerID] = v
		}
		for _, o := range open {
			// Epochs do not matter: a later one's marker ends the transaction too.
			if v := byProducer[o.ProducerID]; slices.Contains(v.Pending, o.place()) {
				owners[o] = v
			}
		}
		if len(owners) == len(open) {
			return nil
		}
		return err
	}
	if err := look(); err != nil || len(owners) == len(open) {
		return owners, err
	}
	if err := c.checkSeesEveryTxn(ctx); err != nil {
		return owners, err
	}
	// An id that moves between brokers while they are asked is listed by neither.
	err := Retry(ctx, func() error {
		before, err := c.coordinatorEpochs(ctx)
		if err != nil {
			return err
		}
		if !sleep.For(ctx, secondLookPause) {
			return c.Explain(ctx.Err())
		}
		if err := look(); err != nil {
			return err
		}
		after, err := c.coordinatorEpochs(ctx)
		if err == nil && !slices.Equal(before, after) {
			return RefusalError{kerr.NotCoordinator, "the coordinators keep changing"}
		}
		return err
	})
	return owners, err
}

// FindHanging returns those of the transactions that were open before the
// coordinators disowned them, and are still open afterwards.
func (c *Cluster) FindHanging(ctx context.Context, open []OpenTxn) ([]OpenTxn, error) {
	owners, err := c.owners(ctx, open)
	if err != nil {
		return nil, fmt.Errorf("cannot tell which transactions hang: %w", err)
	}
	type identity struct {
		place           TopicPartition
		producer, start int64
	}
	suspects := map[identity]bool{}
	var partitions []TopicPartition
	for _, o := range open {
		if _, owned := owners[o]; !owned {
			suspects[identity{o.place(), o.ProducerID, o.StartOffset}] = true
			partitions = append(partitions, o.place())
		}
	}
	open, err = c.OpenTxns(ctx, slices.Compact(partitions))
	return slices.DeleteFunc(open, func(o OpenTxn) bool { return !suspects[identity{o.place(), o.ProducerID, o.StartOffset}] }), err
}
