package cli

import (
	"cmp"
	"context"
	"errors"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/klamm-io/klamm/internal/admin"
)

func newGroupDescribeCommand(flags *groupFlags) *cobra.Command {
	return &cobra.Command{
		Use:        "describe GROUP...",
		SuggestFor: []string{"lag", "show", "members", "offsets"},
		Short:      "Show the members, offsets and lag of groups",
		Long: `Show each member with its partitions, and for each partition the next offset
that the group will read (COMMITTED), the next that will be written (END), the
difference (LAG) and the member that reads it (OWNER).

More columns appear when a member has something to put in them:
  INSTANCE  the group.instance.id of a static member
  PROTOCOL  classic, for such a member of a group that has moved to the new protocol
  TARGET    the partitions that the member is moving to

A share group shows its start offsets and backlog, as in 'klamm queue describe'.`,
		Example: `  klamm group describe billing
  klamm group describe billing shipping --json`,
		Args: groupArgs,
		RunE: func(cmd *cobra.Command, names []string) error {
			return flags.use(cmd.Context(), func(ctx context.Context, c *cluster) error {
				var errs []error
				descriptions := slices.DeleteFunc(describeGroups(ctx, c, c.Groups(ctx, names...), cmd.ErrOrStderr()), func(d admin.GroupDescription) bool {
					errs = append(errs, d.Err)
					return d.Err != nil
				})
				return writeDescriptions(ctx, cmd.OutOrStdout(), descriptions, errors.Join(errs...), flags.json, groupTables)
			})
		},
	}
}

// writeDescriptions prints what could be described, and returns err, which says why not the rest.
func writeDescriptions[D any](ctx context.Context, w io.Writer, descriptions []D, err error, asJSON bool, tablesOf func(D) []*table) error {
	switch {
	case admin.IsCanceled(ctx):
		return ctx.Err()
	case len(descriptions) == 0:
		return err
	case asJSON:
		return cmp.Or(err, writeJSON(w, descriptions))
	}
	var tables []*table
	for _, d := range descriptions {
		tables = append(tables, tablesOf(d)...)
	}
	return cmp.Or(err, writeTables(w, tables...))
}

func groupTables(d admin.GroupDescription) []*table {
	heading := newTable()
	heading.row("Group:", d.Group)
	heading.row("Type:", groupTypeCell(d.Type, d.ProtocolType))
	heading.row("State:", d.State)
	heading.row("Assignor:", d.Assignor)
	heading.row("Coordinator:", optionalCell(&d.Coordinator))
	heading.row("Lag:", optionalCell(d.Lag))
	tables := []*table{heading}
	if len(d.Members) > 0 {
		tables = append(tables, membersTable(d.GroupView))
	}
	switch {
	case len(d.Partitions) == 0:
		return tables
	case d.Type == admin.ShareGroup:
		return append(tables, backlogTable(queuePartitions(d.Partitions)))
	}
	partitions := newTable("TOPIC", "PARTITION", "COMMITTED", "END", "LAG", "OWNER")
	for _, p := range d.Partitions {
		partitions.row(p.Topic, optionalCell(&p.Partition), optionalCell(p.Committed), optionalCell(p.End), optionalCell(p.Lag), optionalCell(p.Owner))
	}
	return append(tables, partitions)
}

func membersTable(g admin.GroupView) *table {
	t := newTable("MEMBER", "INSTANCE", "PROTOCOL", "CLIENT", "HOST", "ASSIGNMENT", "TARGET")
	for _, m := range g.Members {
		var protocol, target string
		if m.Protocol != g.Type {
			protocol = m.Protocol
		}
		if m.IsMoving() {
			target = cmp.Or(assignmentCell(m.Target), "none")
		}
		t.row(m.Member, optionalCell(m.Instance), protocol, m.Client, m.Host, assignmentCell(m.Assignment), target)
	}
	t.dropIfEmpty("INSTANCE", "PROTOCOL", "TARGET")
	return t
}

// assignmentCell writes partitions as in "orders:0,1 payments:2".
func assignmentCell(assignment map[string][]int32) string {
	var topics []string
	for _, topic := range slices.Sorted(maps.Keys(assignment)) {
		topics = append(topics, topic+":"+brokersCell(assignment[topic]))
	}
	return strings.Join(topics, " ")
}
