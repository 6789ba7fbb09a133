package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
)

// txnView is a transactional id as its coordinator knows it.
type txnView struct {
	ID          string `json:"transactional_id"`
	Coordinator int32  `json:"coordinator"`
	State       string `json:"state"`
	ProducerID  int64  `json:"producer_id"`
	Epoch       int16  `json:"producer_epoch"`
	TimeoutMs   int32  `json:"timeout_ms"`
	// StartTimestamp and OpenMs are nil unless a transaction is open.
	StartTimestamp *int64 `json:"start_timestamp"`
	OpenMs         *int64 `json:"open_ms"`

	// partitions are those in which the coordinator has yet to end it.
	partitions []topicPartition
	// err is why the rest is missing.
	err error
}

// isOpen reports whether the coordinator has markers still to write.
func (v txnView) isOpen() bool {
	return slices.Contains([]string{txnOngoing, txnPrepareCommit, txnPrepareAbort, txnPrepareFence}, v.State)
}

func viewTxn(t kadm.DescribedTransaction) txnView {
	view := txnView{
		ID: t.TxnID, Coordinator: t.Coordinator, State: t.State,
		ProducerID: t.ProducerID, Epoch: t.ProducerEpoch, TimeoutMs: t.TimeoutMillis,
	}
	if view.isOpen() {
		view.StartTimestamp = ifSet(t.StartTimestamp)
		view.OpenMs = millisSince(view.StartTimestamp)
		t.Topics.Each(func(topic string, partition int32) {
			view.partitions = append(view.partitions, topicPartition{topic, partition})
		})
		slices.SortFunc(view.partitions, comparePartitions)
	}
	return view
}

// txns describes each of the ids, in order, or says why it cannot. It waits for
// coordinators that are being elected or are loading.
func (c *cluster) txns(ctx context.Context, ids ...string) []txnView {
	if len(ids) == 0 {
		return nil // To kadm, no ids means all.
	}
	views := make(map[string]txnView, len(ids))
	pending := slices.Clone(ids)
	_ = c.retryCoordinator(ctx, func() (again error) { // Each view keeps its own error.
		described, err := c.admin.DescribeTransactions(ctx, pending...)
		for _, id := range pending {
			t, answered := described[id]
			if !answered {
				t.TxnID, t.Err = id, unanswered(err)
			}
			view := viewTxn(t)
			view.err = c.txnError("describe", id, t.Err)
			if _, asked := views[id]; !asked || view.err == nil || ctx.Err() == nil {
				views[id] = view
			}
			if kerr.IsRetriable(view.err) {
				again = view.err
			}
		}
		pending = slices.DeleteFunc(pending, func(id string) bool { return !kerr.IsRetriable(views[id].err) })
		return again
	})
	ordered := make([]txnView, len(ids))
	for i, id := range ids {
		ordered[i] = views[id]
	}
	return ordered
}

// findTxns describes the ids that have one of the producers, or any if none is
// given, and that keep admits. It returns what it could find out, beside the
// error if that is not all.
func (c *cluster) findTxns(ctx context.Context, producers []int64, keep func(kadm.ListedTransaction) bool) ([]txnView, error) {
	// Half of the time is left for describing what the others listed, if one broker keeps failing.
	listing, cancel := context.WithTimeout(ctx, c.timeout/2)
	defer cancel()
	var listed kadm.ListedTransactions
	failure := c.retryCoordinator(listing, func() error {
		answer, err := c.admin.ListTransactions(listing, producers, nil)
		if err == nil || len(answer) >= len(listed) {
			listed = answer
		}
		if err != nil {
			return fmt.Errorf("cannot list the transactions of every broker: %w", c.explainCoordinator(txnTopic, firstShardError(err), ""))
		}
		if _, err = c.coordinatorEpochs(listing); errors.Is(err, kerr.TopicAuthorizationFailed) {
			return nil // Listing one's own transactions takes no right to the internal topic.
		}
		return err
	})
	var ids []string
	for _, t := range listed.Sorted() {
		if keep(t) {
			ids = append(ids, t.TxnID)
		}
	}
	views := slices.DeleteFunc(c.txns(ctx, ids...), func(v txnView) bool {
		if _, expired := errors.AsType[missingTxnError](v.err); !expired {
			failure = cmp.Or(failure, v.err)
		}
		return v.err != nil
	})
	return views, failure
}

// coordinatorEpochs returns the leader epochs of the transactions topic. It fails
// if a partition has no leader, whose ids every broker would silently leave out.
func (c *cluster) coordinatorEpochs(ctx context.Context) (epochs []int32, err error) {
	topics, err := c.topics(ctx, txnTopic)
	if _, unused := errors.AsType[missingTopicError](err); unused {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	for _, p := range topics[txnTopic].Partitions.Sorted() {
		if p.Leader < 0 {
			return nil, fmt.Errorf("cannot list every transaction: %w",
				refusal{kerr.CoordinatorNotAvailable, topicPartition{txnTopic, p.Partition}.String() + " has no leader"})
		}
		epochs = append(epochs, p.LeaderEpoch)
	}
	return epochs, nil
}

// producers asks the leaders of the partitions who has written to them. It
// returns those that answered, beside the error if that is not all.
func (c *cluster) producers(ctx context.Context, partitions []topicPartition) (map[topicPartition][]kadm.DescribedProducer, error) {
	// What the others said is still of use if one has no leader.
	ctx, cancel := context.WithTimeout(ctx, c.timeout/4)
	defer cancel()
	found := make(map[topicPartition][]kadm.DescribedProducer, len(partitions))
	err := retry(ctx, func() (failure error) {
		var pending kadm.TopicsSet
		for _, tp := range partitions {
			if _, known := found[tp]; !known {
				pending.Add(tp.topic, tp.partition)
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
			p, answered := described[tp.topic].Partitions[tp.partition]
			if !answered {
				p.Err = c.explain(unanswered(err))
			}
			switch {
			case p.Err == nil:
				found[tp] = p.ActiveProducers.Sorted()
			case failure == nil:
				failure = fmt.Errorf("cannot describe the producers of %s: %w", tp, withMessage(p.Err, p.ErrMessage))
			}
		}
		return failure
	})
	return found, err
}
