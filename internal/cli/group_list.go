package cli

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/klamm-io/klamm/internal/admin"
)

// groupSummary has nil for what the cluster cannot say.
type groupSummary struct {
	Group        string `json:"group"`
	Type         string `json:"type"`
	State        string `json:"state"`
	ProtocolType string `json:"protocol_type"`
	Members      *int32 `json:"members"`
	Lag          *int64 `json:"lag"`
}

// groupFilter admits a group that matches one entry of each list that has any.
type groupFilter struct{ states, types, topics []string }

func newGroupListCommand(flags *groupFlags) *cobra.Command {
	var filter groupFilter
	cmd := &cobra.Command{
		Use:        "list",
		SuggestFor: []string{"ls"},
		Short:      "List groups with their state and lag",
		Example: `  klamm group list
  klamm group list --state empty --type classic
  klamm group list --topic orders --json`,
		Args: noArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := filter.check(); err != nil {
				return err
			}
			return filter.show(cmd, flags, writeGroupSummaries)
		},
	}
	cmd.Flags().StringSliceVar(&filter.states, "state", nil, "only groups in these `states`, such as stable or empty")
	cmd.Flags().StringSliceVar(&filter.types, "type", nil, "only groups of these `types`: classic, consumer, share or streams")
	cmd.Flags().StringSliceVarP(&filter.topics, "topic", "t", nil, "only groups that read these `topics`, or have offsets in them")
	return cmd
}

func (f groupFilter) show(cmd *cobra.Command, flags *groupFlags, write func(w io.Writer, summaries []groupSummary, asJSON bool) error) error {
	return flags.use(cmd.Context(), func(ctx context.Context, c *cluster) error {
		summaries, err := f.list(ctx, c, cmd.ErrOrStderr())
		if admin.IsCanceled(ctx) {
			return ctx.Err()
		}
		if err != nil && len(summaries) == 0 {
			return err
		}
		return cmp.Or(err, write(cmd.OutOrStdout(), summaries, flags.json))
	})
}

// check catches a misspelling, which a broker answers with an empty list.
func (f groupFilter) check() error {
	return cmp.Or(
		oneOf("state", f.states, "Empty", "Stable", "PreparingRebalance", "CompletingRebalance", "Assigning", "Reconciling", "NotReady", "Dead"),
		oneOf("type", f.types, admin.ClassicGroup, admin.ConsumerGroup, admin.ShareGroup, admin.StreamsGroup),
	)
}

func oneOf(flag string, values []string, choices ...string) error {
	for _, value := range values {
		if !admits(choices, value) {
			return usagef("--%s takes one of %s, not %q", flag, strings.Join(choices, ", "), value)
		}
	}
	return nil
}

func admits(choices []string, value string) bool {
	return len(choices) == 0 || slices.ContainsFunc(choices, func(choice string) bool { return strings.EqualFold(choice, value) })
}

// list returns what it could find out, beside the error if that is not all.
func (f groupFilter) list(ctx context.Context, c *cluster, notices io.Writer) ([]groupSummary, error) {
	listed, listErr := c.ListGroups(ctx)
	errs := []error{listErr}
	var groups []kadm.ListedGroup
	var names []string
	for _, g := range listed.Sorted() {
		if !admits(f.states, g.State) || !admits(f.types, g.GroupType) {
			continue
		}
		if groups = append(groups, g); slices.Contains([]string{admin.ClassicGroup, admin.ConsumerGroup, admin.ShareGroup, admin.StreamsGroup}, g.GroupType) {
			names = append(names, g.Group)
		}
	}
	described := map[string]admin.GroupDescription{}
	for _, d := range describeGroups(ctx, c, c.Groups(ctx, names...), notices) {
		described[d.Group] = d
	}

	summaries := []groupSummary{}
	for _, g := range groups {
		summary := groupSummary{Group: g.Group, Type: g.GroupType, State: g.State, ProtocolType: g.ProtocolType}
		d, asked := described[g.Group]
		if _, deleted := errors.AsType[admin.MissingGroupError](d.Err); deleted {
			continue
		}
		if errs = append(errs, d.Err); asked && d.Err == nil {
			summary.Members, summary.Lag = new(int32(len(d.Members))), d.Lag //nolint:gosec // One response holds them.
		}
		if len(f.topics) == 0 || slices.ContainsFunc(d.Partitions, func(p admin.PartitionLag) bool { return slices.Contains(f.topics, p.Topic) }) {
			summaries = append(summaries, summary)
		}
	}
	return summaries, cmp.Or(errs...)
}

func writeGroupSummaries(w io.Writer, summaries []groupSummary, asJSON bool) error {
	if asJSON {
		return writeJSON(w, summaries)
	}
	t := newTable("GROUP", "TYPE", "STATE", "MEMBERS", "LAG")
	for _, s := range summaries {
		t.row(s.Group, groupTypeCell(s.Type, s.ProtocolType), s.State, optionalCell(s.Members), optionalCell(s.Lag))
	}
	return t.write(w)
}

// groupTypeCell points out a classic group whose members are not consumers.
func groupTypeCell(groupType, protocolType string) string {
	if groupType == admin.ClassicGroup && protocolType != "" && protocolType != "consumer" {
		return groupType + "/" + protocolType
	}
	return groupType
}
