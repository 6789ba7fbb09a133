package cli

import (
	"cmp"
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/klamm-io/klamm/internal/admin"
)

func newTxnAbortCommand(flags *adminFlags) *cobra.Command {
	var marker markerAbort
	cmd := &cobra.Command{
		Use:        "abort {TXN_ID | --topic TOPIC --partition N --start-offset N}",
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
				return cmp.Or(notEmpty(cmd, "topic", marker.place.Topic), needs(cmd, "partition", "topic"), needs(cmd, "start-offset", "topic"))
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
	f.StringVarP(&marker.place.Topic, "topic", "t", "", "the `topic` of a hanging transaction")
	f.Int32VarP(&marker.place.Partition, "partition", "p", 0, "its partition")
	f.Int64Var(&marker.startOffset, "start-offset", 0, "the `offset` of its first record there")
	f.BoolVar(&marker.force, "force", false, "write the marker without asking the coordinators, which can tear a transaction")
	return cmd
}

func abortByID(ctx context.Context, c *cluster, cmd *cobra.Command, flags *adminFlags, id string) error {
	result, err := c.AbortTxn(ctx, id)
	switch {
	case result.Outcome == admin.OutcomeAborted:
		return flags.report(cmd, result, "Aborted the transaction of %q, and fenced its producer.", id)
	case result.Outcome == admin.OutcomeNone:
		return flags.report(cmd, result, "Fenced the producer of %q, which had no open transaction.", id)
	case result.Outcome != "" && flags.json:
		return errors.Join(err, writeJSON(cmd.OutOrStdout(), result))
	}
	return err
}
