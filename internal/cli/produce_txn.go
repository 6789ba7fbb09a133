package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync/atomic"
	"time"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/admin"
)

// produceTxn makes one transaction of all that produce writes.
type produceTxn struct {
	id      string // Empty for none.
	timeout time.Duration

	// producer and epoch are those that the transaction began with.
	producer int64
	epoch    int16
	// ends counts the EndTxn requests that may have left, which the client repeats unasked.
	ends atomic.Int32
}

// OnBrokerWrite implements kgo.HookBrokerWrite.
func (t *produceTxn) OnBrokerWrite(_ kgo.BrokerMetadata, key int16, _ int, _, _ time.Duration, _ error) {
	if key == kmsg.EndTxn.Int16() {
		t.ends.Add(1)
	}
}

func (t *produceTxn) register(cmd *cobra.Command) {
	cmd.Flags().StringVar(&t.id, "transactional-id", "", "write the whole input as one transaction of this `id`")
	cmd.Flags().DurationVar(&t.timeout, "transaction-timeout", time.Minute, "the broker aborts the transaction this long after its first record")
}

func (t *produceTxn) check(cmd *cobra.Command, acks string) error {
	if t.id != "" && acks != "all" && acks != "-1" {
		return usagef("--transactional-id needs --acks all")
	}
	return cmp.Or(notEmpty(cmd, "transactional-id", t.id), needs(cmd, "transactional-id", "transaction-timeout"),
		between("transaction-timeout", t.timeout, time.Millisecond, math.MaxInt32*time.Millisecond))
}

func (t *produceTxn) options() []kgo.Opt {
	if t.id == "" {
		return nil
	}
	return []kgo.Opt{kgo.TransactionalID(t.id), kgo.TransactionTimeout(t.timeout), kgo.WithHooks(t)}
}

// run commits what write sends through client, unless it fails or ctx ends.
func (t *produceTxn) run(ctx context.Context, c *cluster, client *kgo.Client, write func() error) error {
	if err := t.begin(ctx, c, client); err != nil {
		return err
	}
	// A signal also ends the writer of a pipe, and the end of input may come first.
	err := cmp.Or(write(), ctx.Err())

	ending, cancel := context.WithTimeout(context.WithoutCancel(ctx), c.timeout)
	defer cancel()
	defer t.awaitMarkers(ending, c)
	if err == nil {
		err = t.checkWhole(ending, client)
	}
	if err == nil {
		err = client.EndTransaction(ending, kgo.TryCommit)
		if err == nil {
			return nil
		}
		if isFenced(err) && t.ends.Load() > 1 {
			// The refusal is of a repeat, and the coordinator keeps no trace of how the first fared.
			return fmt.Errorf("%w; it may or may not have been committed before that, as 'klamm consume --committed' shows", t.explain(err))
		}
		if errors.Is(err, kerr.InvalidTxnState) && t.ends.Load() == 1 {
			// That is version 2's answer to a commit after the time-out.
			return fmt.Errorf("%w; the transaction was aborted", t.explain(kerr.ProducerFenced))
		}
		// Any other failure may have come after the coordinator's decision.
		if !isFenced(err) && !errors.Is(err, kerr.OperationNotAttempted) && !errors.Is(err, kerr.TransactionAbortable) {
			return fmt.Errorf("%w; it may or may not have been committed, as 'klamm txn describe %s' shows", c.TxnError("commit", t.id, err), admin.ShellWord(t.id))
		}
	}

	fate := "the transaction was aborted"
	if !isFenced(err) {
		if err := cmp.Or(client.AbortBufferedRecords(ending), client.EndTransaction(ending, kgo.TryAbort)); err != nil && !isFenced(err) {
			fate = fmt.Sprintf("nothing was committed, but the transaction may stay open for up to %s, or until 'klamm txn abort %s'", t.timeout, admin.ShellWord(t.id))
		}
	}
	if errors.Is(err, context.Canceled) {
		return interruptedError{"; " + fate}
	}
	return fmt.Errorf("%w; %s", t.explain(err), fate)
}

// begin takes the id over, which waits for an earlier transaction of it to end.
func (t *produceTxn) begin(ctx context.Context, c *cluster, client *kgo.Client) error {
	ctx, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	return admin.Retry(ctx, func() error {
		var err error
		t.producer, t.epoch, err = client.ProducerID(ctx)
		if errors.Is(err, kerr.InvalidTransactionTimeout) {
			return fmt.Errorf("--transaction-timeout %s is more than the brokers' transaction.max.timeout.ms allows", t.timeout)
		}
		if err == nil {
			err = client.BeginTransaction()
		}
		return c.TxnError("begin", t.id, err)
	})
}

// checkWhole fails if the client has recovered from an error by taking a new
// epoch, which aborts what came before without a word.
func (t *produceTxn) checkWhole(ctx context.Context, client *kgo.Client) error {
	producer, epoch, err := client.ProducerID(ctx)
	if err == nil && (producer != t.producer || epoch != t.epoch) {
		return errors.New("a broker lost track of the producer, and with it the first part of the input")
	}
	return err
}

// awaitMarkers lets the next command see the result: a coordinator answers once
// it has decided, before the partitions know.
func (t *produceTxn) awaitMarkers(ctx context.Context, c *cluster) {
	ctx, cancel := context.WithTimeout(ctx, settleTime)
	defer cancel()
	settle(ctx, func() bool {
		state := c.Txns(ctx, t.id)[0].State
		return state != admin.TxnPrepareCommit && state != admin.TxnPrepareAbort
	})
}

// explain words a failure without what a line's error says of the lines before it.
func (t *produceTxn) explain(err error) error {
	if isFenced(err) {
		code, _ := errors.AsType[*kerr.Error](err)
		return admin.RefusalError{Code: code, Message: fmt.Sprintf("the transaction ran for longer than --transaction-timeout, %s, or another producer or 'klamm txn abort' took its id", t.timeout)}
	}
	line, ofLine := errors.AsType[lineError](err)
	if !ofLine {
		return admin.WithMessage(err, "")
	}
	if unanswered, ok := errors.AsType[unansweredError](err); ok {
		line.cause = unanswered.cause
	}
	return fmt.Errorf("line %d: %w", line.number, line.cause)
}

// isFenced reports whether the coordinator has ended the transaction without us.
func isFenced(err error) bool {
	code, _ := errors.AsType[*kerr.Error](err)
	return slices.Contains([]*kerr.Error{kerr.ProducerFenced, kerr.InvalidProducerEpoch, kerr.InvalidProducerIDMapping}, code)
}
