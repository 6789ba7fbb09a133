package cli

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kerr"
)

const txnTopic = "__transaction_state"

// The states of a transactional id, as the protocol spells them.
const (
	txnEmpty          = "Empty"
	txnOngoing        = "Ongoing"
	txnPrepareCommit  = "PrepareCommit"
	txnPrepareAbort   = "PrepareAbort"
	txnPrepareFence   = "PrepareEpochFence"
	txnCompleteCommit = "CompleteCommit"
	txnCompleteAbort  = "CompleteAbort"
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

type missingTxnError struct{ id string }

func (e missingTxnError) Error() string {
	return fmt.Sprintf("transactional id %q does not exist; 'klamm txn list' shows those that do", e.id)
}

// txnError says what could not be done to a transaction, and why. It returns nil
// if err is nil.
func (c *cluster) txnError(verb, id string, err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, kerr.TransactionalIDNotFound):
		return missingTxnError{id}
	default:
		return fmt.Errorf("cannot %s transaction %q: %w", verb, id, c.explainCoordinator(txnTopic, err, ""))
	}
}

// ifSet returns nil for a negative number, which the protocol sends for none.
func ifSet[N int32 | int64](n N) *N {
	if n < 0 {
		return nil
	}
	return &n
}

// millisSince is never negative, though the time comes from another clock.
func millisSince(unixMilli *int64) *int64 {
	if unixMilli == nil {
		return nil
	}
	return new(max(time.Now().UnixMilli()-*unixMilli, 0))
}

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

// shellWord quotes text, if a shell would not take it as one word.
func shellWord(text string) string {
	const plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-:,/"
	if text != "" && strings.Trim(text, plain) == "" {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
