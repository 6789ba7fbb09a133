package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/record"
)

// txnOutcome is how a transaction ended.
type txnOutcome string

const (
	outcomeAborted   txnOutcome = "aborted"
	outcomeCommitted txnOutcome = "committed"
	outcomeNone      txnOutcome = "none" // Nothing was open.
	outcomeUnknown   txnOutcome = "unknown"
)

// fencing is the result of an abort through the coordinator.
type fencing struct {
	ID         string     `json:"transactional_id"`
	ProducerID int64      `json:"producer_id"`
	Outcome    txnOutcome `json:"outcome"`
}

func newTxnAbortCommand(flags *adminFlags) *cobra.Command {
	var marker markerAbort
	cmd := &cobra.Command{
		Use:        "abort {ID | --topic TOPIC --partition N --start-offset N}",
		SuggestFor: []string{"fence", "terminate", "kill"},
		Short:      "Abort a transaction",
		Long: `Given a transactional id, fence its producer and have the coordinator abort its
transaction in every partition. The producer can write nothing more until it starts
again. A transaction that has committed stays committed, and the exit code is 1.

Given a partition and an offset, as 'klamm txn list --hanging' prints them, write an
abort marker to that partition alone. That is only for a transaction that no
coordinator will end: any other could go on to commit in its other partitions.`,
		Example: `  klamm txn abort billing-1
  klamm txn abort --topic orders --partition 0 --start-offset 1042`,
		Args: func(cmd *cobra.Command, ids []string) error {
			switch byPlace := cmd.Flags().Changed("topic"); {
			case byPlace == (len(ids) > 0), len(ids) > 1:
				return errors.New("name either one transactional id, or a --topic with --partition and --start-offset")
			case byPlace:
				return cmp.Or(notEmpty(cmd, "topic", marker.place.topic), needs(cmd, "partition", "topic"), needs(cmd, "start-offset", "topic"))
			default:
				return cmp.Or(txnArgs(ids), needs(cmd, "topic", "partition", "start-offset", "force"))
			}
		},
		RunE: func(cmd *cobra.Command, ids []string) error {
			return flags.use(cmd.Context(), func(ctx context.Context, c *cluster) error {
				if len(ids) == 0 {
					return marker.run(ctx, c, cmd, flags)
				}
				return abortByID(ctx, c, cmd, flags, ids[0])
			})
		},
	}
	f := cmd.Flags()
	f.StringVarP(&marker.place.topic, "topic", "t", "", "the `topic` of a hanging transaction")
	f.Int32VarP(&marker.place.partition, "partition", "p", 0, "its partition")
	f.Int64Var(&marker.startOffset, "start-offset", 0, "the `offset` of its first record there")
	f.BoolVar(&marker.force, "force", false, "write the marker without asking the coordinators, which can tear a transaction")
	return cmd
}

func abortByID(ctx context.Context, c *cluster, cmd *cobra.Command, flags *adminFlags, id string) error {
	// Fencing an unknown id would create it.
	view := c.txns(ctx, id)[0]
	if view.err != nil {
		return view.err
	}
	var places []txnPlace
	if view.State == txnOngoing {
		described, _ := describeTxns(ctx, c, view) // One partition that answers is enough.
		places = described[0].Partitions
	}
	bumps, err := c.fence(ctx, view)
	if err != nil {
		return err
	}

	result := fencing{ID: id, ProducerID: view.ProducerID}
	result.Outcome, err = c.judgeFencing(ctx, view, places, bumps)
	switch result.Outcome {
	case outcomeAborted:
		return flags.report(cmd, result, "Aborted the transaction of %q, and fenced its producer.", id)
	case outcomeNone:
		return flags.report(cmd, result, "Fenced the producer of %q, which had no open transaction.", id)
	case outcomeCommitted:
		err = fmt.Errorf("the transaction of %q had already committed, which cannot be undone; its producer is now fenced, which aborted any later one that was open", id)
	case outcomeUnknown:
		err = fmt.Errorf("the producer of %q is fenced and its transaction has ended, but it may have committed first: %w", id, err)
	}
	if flags.json {
		return errors.Join(err, writeJSON(cmd.OutOrStdout(), result))
	}
	return err
}

// judgeFencing says what became of the transaction, given how far the epoch rose.
// Fencing raises it by one, and by one more if it aborts something. Any other rise
// shows that the producer went on after the view, which is then no guide.
func (c *cluster) judgeFencing(ctx context.Context, view txnView, places []txnPlace, bumps int) (outcome txnOutcome, err error) {
	undisturbed := bumps == 1
	switch view.State {
	case txnOngoing:
		if outcome, err = c.outcome(ctx, view.ProducerID, places); outcome != outcomeAborted {
			return outcome, err
		}
		undisturbed = bumps == 2
	case txnPrepareCommit:
		return outcomeCommitted, nil
	case txnPrepareFence:
		outcome, undisturbed = outcomeAborted, bumps == 1 || bumps == 2
	case txnPrepareAbort:
		outcome = outcomeAborted
	case txnCompleteCommit:
		outcome = outcomeCommitted
	default:
		outcome = outcomeNone
	}
	if !undisturbed {
		return outcomeUnknown, errors.New("the producer was at work during the command; 'klamm consume --committed' shows what it committed")
	}
	return outcome, nil
}

// fence does what a new producer of the id does, which returns once the last
// one's transaction has ended in every partition. It returns how far the epoch has
// risen since the view, or 0 if the id has another producer id now.
func (c *cluster) fence(ctx context.Context, view txnView) (bumps int, _ error) {
	req := kmsg.NewPtrInitProducerIDRequest()
	req.TransactionalID, req.TransactionTimeoutMillis = &view.ID, view.TimeoutMs
	for ending := false; ; ending = true {
		err := c.retryCoordinator(ctx, func() error {
			resp, err := req.RequestWith(ctx, c.client)
			if err == nil {
				err = kerr.ErrorForCode(resp.ErrorCode)
			}
			if err == nil && resp.ProducerID == view.ProducerID {
				bumps = int(resp.ProducerEpoch) - int(view.Epoch)
			}
			return c.txnError("abort", view.ID, err)
		})
		busy := errors.Is(err, kerr.ConcurrentTransactions)
		switch {
		case busy && pause(ctx, retryPause/4):
		case err != nil && isCanceled(ctx):
			return 0, ctx.Err()
		case busy, err != nil && ending && ctx.Err() != nil:
			return 0, fmt.Errorf("the coordinator of %q is still ending its transaction after %s; 'klamm txn describe %s' shows how, and the partitions that are left",
				view.ID, c.timeout, shellWord(view.ID))
		default:
			return bumps, err
		}
	}
}

// outcome reads how a transaction ended from its marker. The producer may have
// committed just before it was fenced, and the coordinator keeps no trace of that.
func (c *cluster) outcome(ctx context.Context, producer int64, places []txnPlace) (txnOutcome, error) {
	// Where it was seen open, the producer's next marker is certainly the one.
	i := slices.IndexFunc(places, func(p txnPlace) bool { return p.EndOffset != nil && p.StartOffset != nil })
	if i < 0 {
		i = slices.IndexFunc(places, func(p txnPlace) bool { return p.EndOffset != nil })
	}
	if i < 0 {
		return outcomeUnknown, errors.New("none of its partitions could be read")
	}
	tp, offset := topicPartition{places[i].Topic, places[i].Partition}, *places[i].EndOffset
	if start := places[i].StartOffset; start != nil {
		offset = max(offset, *start)
	}
	outcome := outcomeUnknown
	err := retry(ctx, func() error {
		topics, err := c.topics(ctx, tp.topic)
		if err != nil {
			return err
		}
		p, exists := topics[tp.topic].Partitions[tp.partition]
		if !exists || p.Leader < 0 {
			return fmt.Errorf("cannot read %s: %w", tp, withMessage(kerr.LeaderNotAvailable, ""))
		}
		for {
			records, next, err := c.fetchOnce(ctx, p.Leader, topics[tp.topic].ID, tp, offset, false)
			if err != nil {
				return fmt.Errorf("cannot read %s: %w", tp, c.explain(err))
			}
			for _, r := range records {
				if marker := parseControlMarker(record.Record{Key: r.Key}); marker != nil && r.Attrs.IsControl() && r.ProducerID == producer {
					if outcome = outcomeAborted; marker.Type == "COMMIT" {
						outcome = outcomeCommitted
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
