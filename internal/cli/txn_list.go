package cli

import (
	"cmp"
	"context"
	"io"
	"regexp"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/klamm-io/klamm/internal/admin"
)

// txnList is one run of the command.
type txnList struct {
	states    []string
	producers []int64
	pattern   string
	olderThan time.Duration

	hanging    bool
	topic      string
	partitions []int32
}

func newTxnListCommand(flags *adminFlags) *cobra.Command {
	var l txnList
	cmd := &cobra.Command{
		Use:        "list",
		SuggestFor: []string{"ls", "find-hanging", "hanging"},
		Short:      "List transactional ids, or find hanging transactions",
		Long: `List the transactional ids that the coordinators know, with the state of each
one's latest transaction and how long it has been open.

--hanging asks the partitions instead. It finds the transactions that are open
there but that no coordinator will end, and which therefore stop read_committed
consumers and compaction for good. It prints the command that aborts each.`,
		Example: `  klamm txn list
  klamm txn list --state ongoing --older-than 5m
  klamm txn list --match 'billing-.*' --json
  klamm txn list --hanging --topic orders`,
		Args: noArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			pattern, err := l.check(cmd)
			if err != nil {
				return err
			}
			return flags.use(cmd.Context(), func(ctx context.Context, c *cluster) error {
				if l.hanging {
					return l.runHanging(ctx, c, cmd, flags)
				}
				views, err := l.list(ctx, c, pattern)
				if admin.IsCanceled(ctx) {
					return ctx.Err()
				}
				if err != nil && len(views) == 0 {
					return err
				}
				return cmp.Or(err, writeTxnViews(cmd.OutOrStdout(), views, flags.json))
			})
		},
	}
	f := cmd.Flags()
	f.StringSliceVar(&l.states, "state", nil, "only ids in these `states`, such as ongoing or completeabort")
	f.Int64SliceVar(&l.producers, "producer-id", nil, "only the transactions of these producer `ids`")
	f.StringVar(&l.pattern, "match", "", "only ids that this `regexp` matches as a whole")
	f.DurationVar(&l.olderThan, "older-than", 0, "only transactions open for longer than this; with --hanging, last written to that long ago")
	f.BoolVar(&l.hanging, "hanging", false, "find the transactions that no coordinator will end")
	f.StringVarP(&l.topic, "topic", "t", "", "with --hanging, search only this `topic`")
	f.Int32SliceVarP(&l.partitions, "partition", "p", nil, "with --topic, only these partitions, as `0,1,...`")
	f.Lookup("producer-id").DefValue, f.Lookup("partition").DefValue = "", "" // Or help shows "(default [])".
	return cmd
}

// check returns the pattern, which matches everything unless one was given.
func (l *txnList) check(cmd *cobra.Command) (*regexp.Regexp, error) {
	err := cmp.Or(
		oneOf("state", l.states, admin.TxnEmpty, admin.TxnOngoing, admin.TxnPrepareCommit, admin.TxnPrepareAbort, admin.TxnCompleteCommit, admin.TxnCompleteAbort, admin.TxnPrepareFence),
		positive(cmd, "older-than", l.olderThan), notEmpty(cmd, "match", l.pattern), notEmpty(cmd, "topic", l.topic),
		exclusive(cmd, "hanging", "state", "match"), needs(cmd, "topic", "partition"), needs(cmd, "hanging", "topic"),
	)
	if err != nil {
		return nil, err
	}
	// Alone first, so that an error quotes what was typed.
	pattern, err := regexp.Compile(l.pattern)
	if err == nil && l.pattern != "" {
		pattern, err = regexp.Compile("^(?:" + l.pattern + ")$")
	}
	if err != nil {
		return nil, usagef("--match: %w", err)
	}
	return pattern, nil
}

// list filters by itself, since a broker that is too old for a filter ignores it,
// and Kafka's filter by age also admits transactions that ended long ago.
func (l *txnList) list(ctx context.Context, c *cluster, pattern *regexp.Regexp) ([]admin.Txn, error) {
	views, err := c.FindTxns(ctx, l.producers, func(t kadm.ListedTransaction) bool {
		return admits(l.states, t.State) && pattern.MatchString(t.TxnID)
	})
	// A state may have changed since it was listed.
	return slices.DeleteFunc(views, func(v admin.Txn) bool {
		return !admits(l.states, v.State) || l.olderThan > 0 && (v.OpenMs == nil || *v.OpenMs <= l.olderThan.Milliseconds())
	}), err
}

func writeTxnViews(w io.Writer, views []admin.Txn, asJSON bool) error {
	if asJSON {
		return writeJSON(w, orEmpty(views))
	}
	t := newTable("ID", "COORDINATOR", "PRODUCER", "EPOCH", "STATE", "OPEN-FOR")
	for _, v := range views {
		t.row(v.ID, optionalCell(&v.Coordinator), optionalCell(&v.ProducerID), optionalCell(&v.Epoch), v.State, durationCell(v.OpenMs))
	}
	return t.write(w)
}
