package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
)

// secondLookPause lets a broker that has just been made a coordinator find that
// out. Until then it lists none of its new transactions, and reports no error.
const secondLookPause = 500 * time.Millisecond

// openTxn is a transaction as one partition knows it.
type openTxn struct {
	Topic       string `json:"topic"`
	Partition   int32  `json:"partition"`
	StartOffset int64  `json:"start_offset"`
	ProducerID  int64  `json:"producer_id"`
	Epoch       int16  `json:"producer_epoch"`
	// LastTimestamp is that of its last record, which the producer may have chosen.
	LastTimestamp *int64 `json:"last_timestamp"`

	coordinatorEpoch int32
}

func (o openTxn) place() topicPartition { return topicPartition{o.Topic, o.Partition} }

// hangingTxn is an open transaction that no coordinator will end.
type hangingTxn struct {
	openTxn
	Command string `json:"abort_command"`
}

// openTxns returns those of the partitions that answered, in order, beside the
// error if that is not all.
func (c *cluster) openTxns(ctx context.Context, partitions []topicPartition) ([]openTxn, error) {
	producers, err := c.producers(ctx, partitions)
	var open []openTxn
	for tp, list := range producers {
		for _, p := range list {
			if p.CurrentTxnStartOffset >= 0 {
				open = append(open, openTxn{tp.topic, tp.partition, p.CurrentTxnStartOffset, p.ProducerID, p.ProducerEpoch, ifSet(p.LastTimestamp), p.CoordinatorEpoch})
			}
		}
	}
	slices.SortFunc(open, func(a, b openTxn) int {
		return cmp.Or(comparePartitions(a.place(), b.place()), cmp.Compare(a.StartOffset, b.StartOffset))
	})
	return open, err
}

// owners returns, for each open transaction that a coordinator is going to end,
// its transactional id. It fails unless every coordinator could be asked.
//
// That one has no owner shows nothing until its partition has been asked again:
// it may have ended meanwhile.
func (c *cluster) owners(ctx context.Context, open []openTxn) (map[openTxn]txnView, error) {
	owners := map[openTxn]txnView{}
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
		views, err := c.findTxns(ctx, slices.Compact(slices.Sorted(slices.Values(producers))), func(kadm.ListedTransaction) bool { return true })
		byProducer := make(map[int64]txnView, len(views))
		for _, v := range views {
			byProducer[v.ProducerID] = v
		}
		for _, o := range open {
			// Epochs do not matter: a later one's marker ends the transaction too.
			if v := byProducer[o.ProducerID]; slices.Contains(v.partitions, o.place()) {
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
	err := retry(ctx, func() error {
		before, err := c.coordinatorEpochs(ctx)
		if err != nil {
			return err
		}
		if !pause(ctx, secondLookPause) {
			return c.explain(ctx.Err())
		}
		if err := look(); err != nil {
			return err
		}
		after, err := c.coordinatorEpochs(ctx)
		if err == nil && !slices.Equal(before, after) {
			return refusal{kerr.NotCoordinator, "the coordinators keep changing"}
		}
		return err
	})
	return owners, err
}

// findHanging returns those of the transactions that were open before the
// coordinators disowned them, and are still open afterwards.
func (c *cluster) findHanging(ctx context.Context, open []openTxn) ([]openTxn, error) {
	owners, err := c.owners(ctx, open)
	if err != nil {
		return nil, fmt.Errorf("cannot tell which transactions hang: %w", err)
	}
	type identity struct {
		place           topicPartition
		producer, start int64
	}
	suspects := map[identity]bool{}
	var partitions []topicPartition
	for _, o := range open {
		if _, owned := owners[o]; !owned {
			suspects[identity{o.place(), o.ProducerID, o.StartOffset}] = true
			partitions = append(partitions, o.place())
		}
	}
	open, err = c.openTxns(ctx, slices.Compact(partitions))
	return slices.DeleteFunc(open, func(o openTxn) bool { return !suspects[identity{o.place(), o.ProducerID, o.StartOffset}] }), err
}

func (l *txnList) runHanging(ctx context.Context, c *cluster, cmd *cobra.Command, flags *adminFlags) error {
	partitions, err := l.searched(ctx, c)
	if err != nil {
		return err
	}
	open, searchErr := c.openTxns(ctx, partitions)
	open, err = c.findHanging(ctx, slices.DeleteFunc(open, func(o openTxn) bool {
		idle := millisSince(o.LastTimestamp)
		return len(l.producers) > 0 && !slices.Contains(l.producers, o.ProducerID) ||
			l.olderThan > 0 && idle != nil && *idle <= l.olderThan.Milliseconds()
	}))
	if isCanceled(ctx) {
		return ctx.Err()
	}
	if err = cmp.Or(err, searchErr); err != nil && len(open) == 0 {
		return err
	}
	hanging := make([]hangingTxn, len(open))
	for i, o := range open {
		hanging[i] = hangingTxn{o, fmt.Sprintf("klamm txn abort --topic %s --partition %d --start-offset %d", shellWord(o.Topic), o.Partition, o.StartOffset)}
		hanging[i].Command += flags.security.repeat()
	}
	switch {
	case flags.json:
		return cmp.Or(err, writeJSON(cmd.OutOrStdout(), hanging))
	case len(hanging) == 0:
		notef(cmd.ErrOrStderr(), "No hanging transaction in %s.", counted(len(partitions), "partition"))
		return nil
	default:
		return cmp.Or(err, writeHanging(cmd.OutOrStdout(), hanging))
	}
}

// searched lists the partitions to search. Those of internal topics are among
// them, since offsets are committed in transactions too.
func (l *txnList) searched(ctx context.Context, c *cluster) (partitions []topicPartition, err error) {
	if l.topic != "" {
		_, partitions, err = c.partitions(ctx, []string{l.topic}, l.partitions)
		return partitions, err
	}
	topics, err := c.topics(ctx)
	for _, topic := range topics.Sorted() {
		partitions = append(partitions, partitionsOf(topic.Topic, len(topic.Partitions))...)
	}
	return partitions, err
}

func writeHanging(w io.Writer, hanging []hangingTxn) error {
	found, commands := newTable("TOPIC", "PARTITION", "START-OFFSET", "PRODUCER", "EPOCH", "LAST-WRITE"), newTable()
	commands.title = "To abort:"
	for _, h := range hanging {
		found.row(h.Topic, optionalCell(&h.Partition), optionalCell(&h.StartOffset), optionalCell(&h.ProducerID), optionalCell(&h.Epoch), timeCell(h.LastTimestamp))
		commands.row("  " + h.Command)
	}
	return writeTables(w, found, commands)
}
