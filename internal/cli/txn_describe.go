package cli

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"

	"github.com/spf13/cobra"
)

// txnDescription is a transaction with its place in each partition.
type txnDescription struct {
	txnView
	Partitions []txnPlace `json:"partitions"`
}

// txnPlace has nil for what does not exist, or the cluster cannot say.
type txnPlace struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	// StartOffset is that of the transaction's first record, while it is open here.
	StartOffset  *int64 `json:"start_offset"`
	StableOffset *int64 `json:"stable_offset"`
	EndOffset    *int64 `json:"end_offset"`
}

func newTxnDescribeCommand(flags *adminFlags) *cobra.Command {
	var topic string
	var partitions []int32
	cmd := &cobra.Command{
		Use:        "describe {ID... | --topic TOPIC}",
		SuggestFor: []string{"describe-producers", "producers"},
		Short:      "Show transactions, or the producers of a topic",
		Long: `Show the state of each transactional id, and the partitions of its open
transaction. With --topic, show each partition's producers instead.

  START-OFFSET  the transaction's first record, where it holds the partition back
  STABLE        where read_committed consumers stop: the lowest such offset
  END           the next offset to be written`,
		Example: `  klamm txn describe billing-1
  klamm txn describe --topic orders --partition 0 --json`,
		Args: func(cmd *cobra.Command, ids []string) error {
			switch byTopic := cmd.Flags().Changed("topic"); {
			case byTopic == (len(ids) > 0):
				return errors.New("name either transactional ids or a --topic")
			case byTopic:
				return notEmpty(cmd, "topic", topic)
			default:
				return cmp.Or(txnArgs(ids), needs(cmd, "topic", "partition"))
			}
		},
		RunE: func(cmd *cobra.Command, ids []string) error {
			return flags.use(cmd.Context(), func(ctx context.Context, c *cluster) error {
				if topic != "" {
					return showProducers(ctx, c, cmd, topic, partitions, flags.json)
				}
				return showTxns(ctx, c, cmd.OutOrStdout(), ids, flags.json)
			})
		},
	}
	cmd.Flags().StringVarP(&topic, "topic", "t", "", "show the producers of this `topic`")
	cmd.Flags().Int32SliceVarP(&partitions, "partition", "p", nil, "with --topic, only these partitions, as `0,1,...`")
	cmd.Flags().Lookup("partition").DefValue = "" // Or help shows "(default [])".
	return cmd
}

func showTxns(ctx context.Context, c *cluster, w io.Writer, ids []string, asJSON bool) error {
	var errs []error
	views := slices.DeleteFunc(c.txns(ctx, ids...), func(v txnView) bool {
		errs = append(errs, v.err)
		return v.err != nil
	})
	descriptions, err := describeTxns(ctx, c, views...)
	switch err := errors.Join(append(errs, err)...); {
	case isCanceled(ctx):
		return ctx.Err()
	case len(descriptions) == 0:
		return err
	case asJSON:
		return cmp.Or(err, writeJSON(w, descriptions))
	default:
		return cmp.Or(err, writeTxnDescriptions(w, descriptions))
	}
}

// describeTxns adds what the partitions know. One that cannot be asked costs
// only its own offsets, and the error.
func describeTxns(ctx context.Context, c *cluster, views ...txnView) ([]txnDescription, error) {
	var partitions []topicPartition
	var topics []string
	for _, v := range views {
		for _, tp := range v.partitions {
			partitions, topics = append(partitions, tp), append(topics, tp.topic)
		}
	}
	var ends logEnds
	var endsErr error
	if len(topics) > 0 {
		// The ends come first, so that the marker of what is open lies beyond them.
		soon, cancel := context.WithTimeout(ctx, reachTimeout)
		defer cancel()
		ends, endsErr = c.logEnds(soon, slices.Compact(slices.Sorted(slices.Values(topics)))...)
	}
	// A transaction may have written to a topic that has since been deleted.
	deleted := func(tp topicPartition) bool { return ends.lacksTopic(tp.topic) }
	producers, err := c.producers(ctx, slices.DeleteFunc(partitions, deleted))

	descriptions := make([]txnDescription, len(views))
	for i, v := range views {
		descriptions[i] = txnDescription{v, []txnPlace{}}
		for _, tp := range v.partitions {
			place := txnPlace{Topic: tp.topic, Partition: tp.partition}
			if place.StableOffset, place.EndOffset = ends.of(tp); place.StableOffset == nil && !deleted(tp) {
				err = cmp.Or(err, unknownEndError(tp, endsErr))
			}
			for _, p := range producers[tp] {
				if p.ProducerID == v.ProducerID {
					place.StartOffset = ifSet(p.CurrentTxnStartOffset)
				}
			}
			descriptions[i].Partitions = append(descriptions[i].Partitions, place)
		}
	}
	return descriptions, err
}

func writeTxnDescriptions(w io.Writer, descriptions []txnDescription) error {
	var tables []*table
	for _, d := range descriptions {
		heading := newTable()
		heading.row("ID:", d.ID)
		heading.row("State:", d.State)
		heading.row("Coordinator:", optionalCell(&d.Coordinator))
		heading.row("Producer:", optionalCell(&d.ProducerID))
		heading.row("Epoch:", optionalCell(&d.Epoch))
		heading.row("Timeout:", durationCell(new(int64(d.TimeoutMs))))
		heading.row("Started:", timeCell(d.StartTimestamp))
		heading.row("Open for:", durationCell(d.OpenMs))
		tables = append(tables, heading)
		if len(d.Partitions) > 0 {
			partitions := newTable("TOPIC", "PARTITION", "START-OFFSET", "STABLE", "END")
			for _, p := range d.Partitions {
				partitions.row(p.Topic, optionalCell(&p.Partition), optionalCell(p.StartOffset), optionalCell(p.StableOffset), optionalCell(p.EndOffset))
			}
			tables = append(tables, partitions)
		}
	}
	return writeTables(w, tables...)
}
