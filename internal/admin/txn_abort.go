package admin

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/sleep"
)

// TxnOutcome is how a transaction ended.
type TxnOutcome string

// The ways in which a transaction can be found to have ended.
const (
	OutcomeAborted   TxnOutcome = "aborted"
	OutcomeCommitted TxnOutcome = "committed"
	OutcomeNone      TxnOutcome = "none" // Nothing was open.
	OutcomeUnknown   TxnOutcome = "unknown"
)

// Fencing is the result of an abort through the coordinator.
type Fencing struct {
	ID         string     `json:"transactional_id"`
	ProducerID int64      `json:"producer_id"`
	Outcome    TxnOutcome `json:"outcome"`
}

// AbortTxn fences the producer of an id, and has the coordinator abort its transaction.
// Once the producer is fenced, the result has an outcome, beside an error unless that
// is OutcomeAborted or OutcomeNone.
func (c *Cluster) AbortTxn(ctx context.Context, id string) (Fencing, error) {
	// Fencing an unknown id would create it.
	view := c.Txns(ctx, id)[0]
	if view.Err != nil {
		return Fencing{}, view.Err
	}
	var places []TxnPlace
	if view.State == TxnOngoing {
		described, _ := c.DescribeTxns(ctx, view) // One partition that answers is enough.
		places = described[0].Partitions
	}
	bumps, err := c.Fence(ctx, view)
	if err != nil {
		return Fencing{}, err
	}

	result := Fencing{ID: id, ProducerID: view.ProducerID}
	result.Outcome, err = c.JudgeFencing(ctx, view, places, bumps)
	switch result.Outcome {
	case OutcomeAborted, OutcomeNone:
	case OutcomeCommitted:
		err = fmt.Errorf("the transaction of %q had already committed, which cannot be undone; its producer is now fenced, which aborted any later one that was open", id)
	case OutcomeUnknown:
		err = fmt.Errorf("the producer of %q is fenced and its transaction has ended, but it may have committed first: %w", id, err)
	}
	return result, err
}

// JudgeFencing says what became of the transaction, given how far the epoch rose.
// Fencing raises it by one, and by one more if it aborts something. Any other rise
// shows that the producer went on after the view, which is then no guide.
func (c *Cluster) JudgeFencing(ctx context.Context, view Txn, places []TxnPlace, bumps int) (outcome TxnOutcome, err error) {
	undisturbed := bumps == 1
	switch view.State {
	case TxnOngoing:
		if outcome, err = c.Outcome(ctx, view.ProducerID, places); outcome != OutcomeAborted {
			return outcome, err
		}
		undisturbed = bumps == 2
	case TxnPrepareCommit:
		return OutcomeCommitted, nil
	case TxnPrepareFence:
		outcome, undisturbed = OutcomeAborted, bumps == 1 || bumps == 2
	case TxnPrepareAbort:
		outcome = OutcomeAborted
	case TxnCompleteCommit:
		outcome = OutcomeCommitted
	default:
		outcome = OutcomeNone
	}
	if !undisturbed {
		return OutcomeUnknown, errors.New("the producer was at work during the command; 'klamm consume --committed' shows what it committed")
	}
	return outcome, nil
}

// Fence does what a new producer of the id does, which returns once the last
// one's transaction has ended in every partition. It returns how far the epoch has
// risen since the view, or 0 if the id has another producer id now.
func (c *Cluster) Fence(ctx context.Context, view Txn) (bumps int, _ error) {
	req := kmsg.NewPtrInitProducerIDRequest()
	req.TransactionalID, req.TransactionTimeoutMillis = &view.ID, view.TimeoutMs
	for ending := false; ; ending = true {
		err := c.RetryCoordinator(ctx, func() error {
			resp, err := req.RequestWith(ctx, c.client)
			if err == nil {
				err = kerr.ErrorForCode(resp.ErrorCode)
			}
			if err == nil && resp.ProducerID == view.ProducerID {
				bumps = int(resp.ProducerEpoch) - int(view.Epoch)
			}
			return c.TxnError("abort", view.ID, err)
		})
		busy := errors.Is(err, kerr.ConcurrentTransactions)
		switch {
		case busy && sleep.For(ctx, RetryPause/4):
		case err != nil && IsCanceled(ctx):
			return 0, ctx.Err()
		case busy, err != nil && ending && ctx.Err() != nil:
			return 0, fmt.Errorf("the coordinator of %q is still ending its transaction after %s; 'klamm txn describe %s' shows how, and the partitions that are left",
				view.ID, c.timeout, ShellWord(view.ID))
		default:
			return bumps, err
		}
	}
}

// Outcome reads how a transaction ended from its marker. The producer may have
// committed just before it was fenced, and the coordinator keeps no trace of that.
func (c *Cluster) Outcome(ctx context.Context, producer int64, places []TxnPlace) (TxnOutcome, error) {
	// Where it was seen open, the producer's next marker is certainly the one.
	i := slices.IndexFunc(places, func(p TxnPlace) bool { return p.EndOffset != nil && p.StartOffset != nil })
	if i < 0 {
		i = slices.IndexFunc(places, func(p TxnPlace) bool { return p.EndOffset != nil })
	}
	if i < 0 {
		return OutcomeUnknown, errors.New("none of its partitions could be read")
	}
	tp, offset := TopicPartition{places[i].Topic, places[i].Partition}, *places[i].EndOffset
	if start := places[i].StartOffset; start != nil {
		offset = max(offset, *start)
	}
	outcome := OutcomeUnknown
	err := Retry(ctx, func() error {
		topics, err := c.Topics(ctx, tp.Topic)
		if err != nil {
			return err
		}
		p, exists := topics[tp.Topic].Partitions[tp.Partition]
		if !exists || p.Leader < 0 {
			return fmt.Errorf("cannot read %s: %w", tp, WithMessage(kerr.LeaderNotAvailable, ""))
		}
		for {
			records, next, err := c.FetchOnce(ctx, p.Leader, topics[tp.Topic].ID, tp, offset, false)
			if err != nil {
				return fmt.Errorf("cannot read %s: %w", tp, c.Explain(err))
			}
			for _, r := range records {
				var marker kmsg.ControlRecordKey
				if r.Attrs.IsControl() && r.ProducerID == producer && marker.ReadFrom(r.Key) == nil {
					if outcome = OutcomeAborted; marker.Type == kmsg.ControlRecordKeyTypeCommit {
						outcome = OutcomeCommitted
					}
					return nil
				}
			}
			if next <= offset {
				return errors.New("it ended by itself while it was being looked at")
			}
			offset = next
		}
	})
	return outcome, err
}
