package cli

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"github.com/klamm-io/klamm/internal/admin"
)

func newTxnDescribeCommand(flags *adminFlags) *cobra.Command {
	var topic string
	var partitions []int32
	cmd := &cobra.Command{
		Use:        "describe {TXN_ID... | --topic TOPIC}",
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
	views := slices.DeleteFunc(c.Txns(ctx, ids...), func(v admin.Txn) bool {
		errs = append(errs, v.Err)
		return v.Err != nil
	})
	descriptions, err := c.DescribeTxns(ctx, views...)
	switch err := errors.Join(append(errs, err)...); {
	case admin.IsCanceled(ctx):
		return ctx.Err()
	case len(descriptions) == 0:
		return err
	case asJSON:
		return cmp.Or(err, writeJSON(w, descriptions))
	default:
		return cmp.Or(err, writeTxnDescriptions(w, descriptions))
	}
}

func writeTxnDescriptions(w io.Writer, descriptions []admin.TxnDescription) error {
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
