package cli

import (
	"time"

	"github.com/spf13/cobra"
)

func newTxnCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:        "txn",
		SuggestFor: []string{"transaction", "transactions", "tx"},
		Short:      "List, describe and abort transactions",
		Example: `  klamm txn list --older-than 1m
  klamm txn describe billing-1
  klamm txn list --hanging`,
	}
	flags := &adminFlags{}
	flags.register(cmd)
	cmd.AddCommand(newTxnListCommand(flags), newTxnDescribeCommand(flags), newTxnAbortCommand(flags))
	return cmd
}

func txnArgs(args []string) error { return distinctNames("transactional id", "transactional id", args) }

func durationCell(millis *int64) string {
	if millis == nil {
		return ""
	}
	d := time.Duration(*millis) * time.Millisecond
	if d >= time.Minute {
		d = d.Round(time.Second)
	}
	return d.String()
}

func timeCell(unixMilli *int64) string {
	if unixMilli == nil {
		return ""
	}
	return dumpTime(*unixMilli)
}
