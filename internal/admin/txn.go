package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
)

// TxnTopic holds the state of the transaction coordinators.
const TxnTopic = "__transaction_state"

// The states of a transactional id, as the protocol spells them.
const (
	TxnEmpty          = "Empty"
	TxnOngoing        = "Ongoing"
	TxnPrepareCommit  = "PrepareCommit"
	TxnPrepareAbort   = "PrepareAbort"
	TxnPrepareFence   = "PrepareEpochFence"
	TxnCompleteCommit = "CompleteCommit"
	TxnCompleteAbort  = "CompleteAbort"
)

// Txn is a transactional id as its coordinator knows it.
type Txn struct {
	ID          string `json:"transactional_id"`
	Coordinator int32  `json:"coordinator"`
	State       string `json:"state"`
	ProducerID  int64  `json:"producer_id"`
	Epoch       int16  `json:"producer_epoch"`
	TimeoutMs   int32  `json:"timeout_ms"`
	// StartTimestamp and OpenMs are nil unless a transaction is open.
	StartTimestamp *int64 `json:"start_timestamp"`
	OpenMs         *int64 `json:"open_ms"`

	// Pending are the partitions in which the coordinator has yet to end it.
	Pending []TopicPartition `json:"-"`
	// Err is why the rest is missing.
	Err error `json:"-"`
}

// IsOpen reports whether the coordinator has markers still to write.
func (v Txn) IsOpen() bool {
	return slices.Contains([]string{TxnOngoing, TxnPrepareCommit, TxnPrepareAbort, TxnPrepareFence}, v.State)
}

func viewTxn(t kadm.DescribedTransaction) Txn {
	view := Txn{
		ID: t.TxnID, Coordinator: t.Coordinator, State: t.State,
		ProducerID: t.ProducerID, Epoch: t.ProducerEpoch, TimeoutMs: t.TimeoutMillis,
	}
	if view.IsOpen() {
		view.StartTimestamp = IfSet(t.StartTimestamp)
		view.OpenMs = MillisSince(view.StartTimestamp)
		t.Topics.Each(func(topic string, partition int32) {
			view.Pending = append(view.Pending, TopicPartition{topic, partition})
		})
		slices.SortFunc(view.Pending, ComparePartitions)
	}
	return view
}

// MissingTxnError names a transactional id that does not exist.
type MissingTxnError struct{ id string }

func (e MissingTxnError) Error() string {
	return fmt.Sprintf("transactional id %q does not exist; 'klamm txn list' shows those that do", e.id)
}

// TxnError says what could not be done to a transaction, and why. It returns nil
// if err is nil.
func (c *Cluster) TxnError(verb, id string, err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, kerr.TransactionalIDNotFound):
		return MissingTxnError{id}
	default:
		return fmt.Errorf("cannot %s transaction %q: %w", verb, id, c.explainCoordinator(TxnTopic, err, ""))
	}
}

// Txns describes each of the ids, in order, or says why it cannot. It waits for
// coordinators that are being elected or are loading.
func (c *Cluster) Txns(ctx context.Context, ids ...string) []Txn {
	if len(ids) == 0 {
		return nil // To kadm, no ids means all.
	}
	views := make(map[string]Txn, len(ids))
	pending := slices.Clone(ids)
	_ = c.RetryCoordinator(ctx, func() (again error) { // Each view keeps its own error.
		described, err := c.admin.DescribeTransactions(ctx, pending...)
		for _, id := range pending {
			t, answered := described[id]
			if !answered {
				t.TxnID, t.Err = id, Unanswered(err)
			}
			view := viewTxn(t)
			view.Err = c.TxnError("describe", id, t.Err)
			if _, asked := views[id]; !asked || view.Err == nil || ctx.Err() == nil {
				views[id] = view
			}
			if kerr.IsRetriable(view.Err) {
				again = view.Err
			}
		}
		pending = slices.DeleteFunc(pending, func(id string) bool { return !kerr.IsRetriable(views[id].Err) })
		return again
	})
	ordered := make([]Txn, len(ids))
	for i, id := range ids {
		ordered[i] = views[id]
	}
	return ordered
}

// ListTxns lists the ids that have one of the producers, or any if none is given, in order.
// It returns what it could find out, beside the error if that is not all.
func (c *Cluster) ListTxns(ctx context.Context, producers []int64) ([]kadm.ListedTransaction, error) {
	// Half of the time is left for describing what the others listed, if one broker keeps failing.
	listing, cancel := context.WithTimeout(ctx, c.timeout/2)
	defer cancel()
	var listed kadm.ListedTransactions
	failure := c.RetryCoordinator(listing, func() error {
		answer, err := c.admin.ListTransactions(listing, producers, nil)
		if err == nil || len(answer) >= len(listed) {
			listed = answer
		}
		if err != nil {
			return fmt.Errorf("cannot list the transactions of every broker: %w", c.explainCoordinator(TxnTopic, FirstShardError(err), ""))
		}
		if _, err = c.coordinatorEpochs(listing); errors.Is(err, kerr.TopicAuthorizationFailed) {
			return nil // Listing one's own transactions takes no right to the internal topic.
		}
		return err
	})
	return listed.Sorted(), failure
}

// FindTxns describes those ids of ListTxns that keep admits.
func (c *Cluster) FindTxns(ctx context.Context, producers []int64, keep func(kadm.ListedTransaction) bool) ([]Txn, error) {
	listed, failure := c.ListTxns(ctx, producers)
	var ids []string
	for _, t := range listed {
		if keep(t) {
			ids = append(ids, t.TxnID)
		}
	}
	views := slices.DeleteFunc(c.Txns(ctx, ids...), func(v Txn) bool {
		if _, expired := errors.AsType[MissingTxnError](v.Err); !expired {
			failure = cmp.Or(failure, v.Err)
		}
		return v.Err != nil
	})
	return views, failure
}

// coordinatorEpochs returns the leader epochs of the transactions topic. It fails
// if a partition has no leader, whose ids every broker would silently leave out.
func (c *Cluster) coordinatorEpochs(ctx context.Context) (epochs []int32, err error) {
	topics, err := c.Topics(ctx, TxnTopic)
	if _, unused := errors.AsType[MissingTopicError](err); unused {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	for _, p := range topics[TxnTopic].Partitions.Sorted() {
		if p.Leader < 0 {
			return nil, fmt.Errorf("cannot list every transaction: %w",
				RefusalError{kerr.CoordinatorNotAvailable, TopicPartition{TxnTopic, p.Partition}.String() + " has no leader"})
		}
		epochs = append(epochs, p.LeaderEpoch)
	}
	return epochs, nil
}

// IfSet returns nil for a negative number, which the protocol sends for none.
func IfSet[N int32 | int64](n N) *N {
	if n < 0 {
		return nil
	}
	return &n
}

// MillisSince is never negative, though the time comes from another clock.
func MillisSince(unixMilli *int64) *int64 {
	if unixMilli == nil {
		return nil
	}
	return new(max(time.Now().UnixMilli()-*unixMilli, 0))
}
