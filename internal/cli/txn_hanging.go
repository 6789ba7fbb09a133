package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"github.com/klamm-io/klamm/internal/admin"
)

// hangingTxn is an open transaction that no coordinator will end.
type hangingTxn struct {
	admin.OpenTxn
	Command string `json:"abort_command"`
}

func (l *txnList) runHanging(ctx context.Context, c *cluster, cmd *cobra.Command, flags *adminFlags) error {
	partitions, err := l.searched(ctx, c)
	if err != nil {
		return err
	}
	open, err := c.Hanging(ctx, partitions, func(o admin.OpenTxn) bool {
		idle := admin.MillisSince(o.LastTimestamp)
		return (len(l.producers) == 0 || slices.Contains(l.producers, o.ProducerID)) &&
			(l.olderThan <= 0 || idle == nil || *idle > l.olderThan.Milliseconds())
	})
	if admin.IsCanceled(ctx) {
		return ctx.Err()
	}
	if err != nil && len(open) == 0 {
		return err
	}
	hanging := make([]hangingTxn, len(open))
	for i, o := range open {
		hanging[i] = hangingTxn{o, fmt.Sprintf("klamm txn abort --topic %s --partition %d --start-offset %d", admin.ShellWord(o.Topic), o.Partition, o.StartOffset)}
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

func (l *txnList) searched(ctx context.Context, c *cluster) (partitions []admin.TopicPartition, err error) {
	if l.topic != "" {
		_, partitions, err = c.Partitions(ctx, []string{l.topic}, l.partitions)
		return partitions, err
	}
	return c.EveryPartition(ctx)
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
