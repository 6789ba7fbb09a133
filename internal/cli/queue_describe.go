package cli

import (
	"context"
	"errors"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"github.com/klamm-io/klamm/internal/admin"
)

// queueSummary has nil for what the cluster cannot say.
type queueSummary struct {
	Queue   string `json:"queue"`
	State   string `json:"state"`
	Members *int32 `json:"members"`
	Backlog *int64 `json:"backlog"`
}

func newQueueListCommand(flags *groupFlags) *cobra.Command {
	filter := groupFilter{types: []string{admin.ShareGroup}}
	cmd := &cobra.Command{
		Use:        "list",
		SuggestFor: []string{"ls"},
		Short:      "List queues with their state and backlog",
		Example: `  klamm queue list
  klamm queue list --state empty --topic emails --json`,
		Args: noArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := oneOf("state", filter.states, "Empty", "Stable", "Dead"); err != nil {
				return err
			}
			return filter.show(cmd, flags, writeQueueSummaries)
		},
	}
	cmd.Flags().StringSliceVar(&filter.states, "state", nil, "only queues in these `states`: stable or empty")
	cmd.Flags().StringSliceVarP(&filter.topics, "topic", "t", nil, "only queues that read these `topics`")
	return cmd
}

func writeQueueSummaries(w io.Writer, groups []groupSummary, asJSON bool) error {
	summaries := make([]queueSummary, len(groups))
	t := newTable("QUEUE", "STATE", "MEMBERS", "BACKLOG")
	for i, g := range groups {
		summaries[i] = queueSummary{g.Group, g.State, g.Members, g.Lag}
		t.row(g.Group, g.State, optionalCell(g.Members), optionalCell(g.Lag))
	}
	if asJSON {
		return writeJSON(w, summaries)
	}
	return t.write(w)
}

// queueDescription has nil for what does not exist, or the cluster cannot say.
type queueDescription struct {
	Queue       string               `json:"queue"`
	State       string               `json:"state"`
	Coordinator int32                `json:"coordinator"`
	Backlog     *int64               `json:"backlog"`
	Settings    []admin.GroupSetting `json:"settings"`
	Members     []admin.Member       `json:"members"`
	Partitions  []queuePartition     `json:"partitions"`
}

type queuePartition struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	Start     *int64 `json:"start"`
	End       *int64 `json:"end"`
	Backlog   *int64 `json:"backlog"`
}

func newQueueDescribeCommand(flags *groupFlags) *cobra.Command {
	return &cobra.Command{
		Use:   "describe QUEUE...",
		Short: "Show the settings, members and backlog of queues",
		Long: `Show a queue's main settings and any others that it sets, and each member with its
partitions. For each partition, show the offset before which every record is
settled (START), the next that will be written (END), and how many between them
are still to be settled (BACKLOG). That includes those which members hold.`,
		Example: `  klamm queue describe mailer
  klamm queue describe mailer resizer --json`,
		Args: groupArgs,
		RunE: func(cmd *cobra.Command, names []string) error {
			return flags.use(cmd.Context(), func(ctx context.Context, c *cluster) error {
				var errs []error
				var descriptions []queueDescription
				for _, d := range describeGroups(ctx, c, c.Queues(ctx, names...), cmd.ErrOrStderr()) {
					if errs = append(errs, d.Err); d.Err == nil {
						descriptions = append(descriptions, describeQueue(ctx, c, d, cmd.ErrOrStderr()))
					}
				}
				return writeDescriptions(ctx, cmd.OutOrStdout(), descriptions, errors.Join(errs...), flags.json, queueDescription.tables)
			})
		},
	}
}

// describeQueue does without the settings if it must: they need an ACL of their own.
func describeQueue(ctx context.Context, c *cluster, g admin.GroupDescription, notices io.Writer) queueDescription {
	settings, err := c.GroupSettings(ctx, g.Group)
	if err != nil && !admin.IsCanceled(ctx) {
		notef(notices, "klamm: %s", escape(err.Error()))
	}
	warnOfDeadLetterTopic(ctx, c, g.Group, settings, notices)
	main := []string{
		"share.auto.offset.reset", "share.record.lock.duration.ms", "share.delivery.count.limit",
		"klamm.share.backoff.ms", "klamm.share.order.by.key", admin.DeadLetterTopicKey,
	}
	return queueDescription{
		Queue: g.Group, State: g.State, Coordinator: g.Coordinator, Backlog: g.Lag, Members: g.Members, Partitions: queuePartitions(g.Partitions),
		Settings: slices.DeleteFunc(settings, func(s admin.GroupSetting) bool {
			return !slices.Contains(main, s.Key) && (s.Source != "group" || !admin.IsQueueSetting(s.Key))
		}),
	}
}

func queuePartitions(places []admin.PartitionLag) []queuePartition {
	partitions := make([]queuePartition, len(places))
	for i, p := range places {
		partitions[i] = queuePartition{p.Topic, p.Partition, p.Committed, p.End, p.Lag}
	}
	return partitions
}

func (d queueDescription) tables() []*table {
	heading := newTable()
	heading.row("Queue:", d.Queue)
	heading.row("State:", d.State)
	heading.row("Coordinator:", optionalCell(&d.Coordinator))
	heading.row("Backlog:", optionalCell(d.Backlog))
	tables := []*table{heading}
	if len(d.Settings) > 0 {
		tables = append(tables, settingsTable(d.Settings))
	}
	if len(d.Members) > 0 {
		tables = append(tables, membersTable(admin.GroupView{Type: admin.ShareGroup, Members: d.Members}))
	}
	if len(d.Partitions) > 0 {
		tables = append(tables, backlogTable(d.Partitions))
	}
	return tables
}

func backlogTable(partitions []queuePartition) *table {
	t := newTable("TOPIC", "PARTITION", "START", "END", "BACKLOG")
	for _, p := range partitions {
		t.row(p.Topic, optionalCell(&p.Partition), optionalCell(p.Start), optionalCell(p.End), optionalCell(p.Backlog))
	}
	return t
}
