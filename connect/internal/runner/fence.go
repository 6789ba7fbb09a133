package runner

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/connect/internal/settings"
	"github.com/klamm-io/klamm/connect/internal/topiclog"
)

// transactionTimeout is the Java producer's.
const transactionTimeout = time.Minute

var errFenced = errors.New("a newer instance of this task has taken over")

func (r *Runner) transactionalID(id TaskID) string { return r.worker.GroupID + "-" + id.String() }

// Fence aborts what the connector's first tasks have open, and keeps those instances from writing again.
func (r *Runner) Fence(ctx context.Context, raw map[string]string, tasks int) error {
	b, err := r.catalog.Bind(raw)
	if err != nil {
		return err
	}
	client, err := r.dial(ctx, settings.Producer, b.Config, nil)
	if err != nil {
		return err
	}
	defer client.Close()
	for task := range tasks {
		id := r.transactionalID(TaskID{b.Name, task})
		if err := topiclog.Insist(ctx, func() error {
			req := kmsg.NewPtrInitProducerIDRequest()
			req.TransactionalID, req.TransactionTimeoutMillis = &id, int32(transactionTimeout.Milliseconds())
			resp, err := req.RequestWith(ctx, client)
			if err != nil {
				return err
			}
			return kerr.ErrorForCode(resp.ErrorCode)
		}); err != nil {
			return fmt.Errorf("fencing the transactional id %s: %w", id, err)
		}
	}
	return nil
}

// identity is a transactional producer's.
type identity struct {
	id    int64
	epoch int16
}

func identityOf(ctx context.Context, client *kgo.Client) (who identity, err error) {
	who.id, who.epoch, err = client.ProducerID(ctx)
	return who, err
}

// superseded asks the coordinator whether another producer has the task's id. The error that a producer got cannot tell:
// a transaction that timed out looks like being fenced, and a lost connection may hide it. A zombie that
// simply opened again would fence its successor.
func (t *task) superseded(was identity, cause error) (bool, error) {
	client, err := t.r.dial(t.wanted, settings.Producer, t.bound.Config, nil)
	if err != nil {
		return false, err
	}
	defer client.Close()
	var now kmsg.DescribeTransactionsResponseTransactionState
	err = topiclog.Insist(t.wanted, func() error {
		req := kmsg.NewPtrDescribeTransactionsRequest()
		req.TransactionalIDs = []string{t.r.transactionalID(t.id)}
		resp, err := req.RequestWith(t.wanted, client)
		if err != nil {
			return err
		}
		if len(resp.TransactionStates) != 1 {
			return kerr.CoordinatorNotAvailable
		}
		now = resp.TransactionStates[0]
		return kerr.ErrorForCode(now.ErrorCode)
	})
	refused := errors.Is(cause, kerr.ProducerFenced) || errors.Is(cause, kerr.InvalidProducerEpoch)
	switch {
	case errors.Is(err, kerr.TransactionalIDNotFound):
		return false, nil
	case err != nil:
		return false, fmt.Errorf("finding out whether the task is fenced, after %q: %w", cause.Error(), err)
	case now.ProducerID != was.id:
		return refused || errors.Is(cause, kerr.InvalidProducerIDMapping), nil
	case now.ProducerEpoch-1 != was.epoch:
		return now.ProducerEpoch > was.epoch, nil
	}
	// One step is also what a time-out takes, or a commit whose answer was lost.
	switch now.State {
	case "PrepareAbort", "CompleteAbort", "PrepareEpochFence":
		return false, nil
	case "PrepareCommit", "CompleteCommit":
		return refused, nil
	}
	return true, nil
}
