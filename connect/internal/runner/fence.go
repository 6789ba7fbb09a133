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

const (
	// transactionTimeout is the Java producer's.
	transactionTimeout = time.Minute
	// takeover is the time that a successor is given to finish taking a transactional id.
	takeover = 2 * time.Second
)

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
			return scrubbed(b, fmt.Errorf("fencing the transactional id %s: %w", id, err))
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

// checkOwner asks the coordinator whether another producer has the task's id, and then returns errFenced. The error
// that a producer got cannot tell: a transaction that timed out looks like being fenced, and a lost
// connection may hide it. A zombie that simply opened again would fence its successor.
func (t *task) checkOwner(was identity, cause error) error {
	client, err := t.r.dial(t.wanted, settings.Producer, t.bound.Config, nil)
	if err != nil {
		return err
	}
	defer client.Close()
	id := t.r.transactionalID(t.id)
	now, err := describeTransaction(t.wanted, client, id)
	if err == nil && aborted(now.State) {
		// A successor first aborts what is open, and takes its epoch in a second request.
		if err := t.rest(takeover, nil); err != nil {
			return err
		}
		now, err = describeTransaction(t.wanted, client, id)
	}
	switch {
	case errors.Is(err, kerr.TransactionalIDNotFound):
		return nil
	case err != nil:
		return fmt.Errorf("finding out whether the task is fenced, after %q: %w", cause.Error(), err)
	case superseded(was, identity{now.ProducerID, now.ProducerEpoch}, now.State, cause):
		return errFenced
	}
	return nil
}

func describeTransaction(ctx context.Context, client *kgo.Client, id string) (now kmsg.DescribeTransactionsResponseTransactionState, err error) {
	err = topiclog.Insist(ctx, func() error {
		req := kmsg.NewPtrDescribeTransactionsRequest()
		req.TransactionalIDs = []string{id}
		resp, err := req.RequestWith(ctx, client)
		if err != nil {
			return err
		}
		if len(resp.TransactionStates) != 1 {
			return kerr.CoordinatorNotAvailable
		}
		now = resp.TransactionStates[0]
		return kerr.ErrorForCode(now.ErrorCode)
	})
	return now, err
}

func aborted(state string) bool {
	return state == "PrepareAbort" || state == "CompleteAbort" || state == "PrepareEpochFence"
}

func superseded(was, now identity, state string, cause error) bool {
	refused := errors.Is(cause, kerr.ProducerFenced) || errors.Is(cause, kerr.InvalidProducerEpoch)
	switch steps := int(now.epoch) - int(was.epoch); {
	case now.id != was.id:
		return refused || errors.Is(cause, kerr.InvalidProducerIDMapping)
	case steps != 1:
		return steps > 0
	case state == "PrepareCommit" || state == "CompleteCommit":
		// A commit whose answer was lost takes one step too.
		return refused
	}
	// So does a time-out.
	return !aborted(state)
}
