package cli

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/admin"
)

type topicDescription struct {
	Topic      string                 `json:"topic"`
	ID         string                 `json:"id"`
	Internal   bool                   `json:"internal"`
	Partitions []partitionDescription `json:"partitions"`
	Configs    map[string]*string     `json:"configs"` // Nil for a value that the broker withholds.
	tiered     bool
}

// partitionDescription has nil where the cluster cannot say.
type partitionDescription struct {
	Partition   int32   `json:"partition"`
	Leader      *int32  `json:"leader"`
	Replicas    []int32 `json:"replicas"`
	ISR         []int32 `json:"isr"`
	Eligible    []int32 `json:"eligible"`
	LastKnown   []int32 `json:"last_known"`
	Offline     []int32 `json:"offline"`
	Adding      []int32 `json:"adding"`
	Removing    []int32 `json:"removing"`
	StartOffset *int64  `json:"start_offset"`
	EndOffset   *int64  `json:"end_offset"`
	// StableOffset is below the end while a transaction is open.
	StableOffset *int64 `json:"stable_offset"`
	// On a tiered topic, the leader's disk has the offsets from LocalStartOffset on, and the tier those below TierEndOffset.
	LocalStartOffset *int64 `json:"local_start_offset,omitempty"`
	TierEndOffset    *int64 `json:"tier_end_offset,omitempty"`
}

func newTopicDescribeCommand(flags *adminFlags) *cobra.Command {
	var allConfigs bool
	cmd := &cobra.Command{
		Use:   "describe TOPIC...",
		Short: "Show the partitions, offsets and settings of topics",
		Long: `Show each partition's leader, replicas, in-sync replicas (ISR), first offset
(START) and next offset (END), and the settings that the topic overrides.

More columns appear when a partition has something to put in them:
  ELIGIBLE          out of sync, but known to hold every committed record
  LAST-KNOWN        were in sync or eligible, but may have lost records since
  OFFLINE           on brokers that are down
  ADDING, REMOVING  what a reassignment has yet to finish
  STABLE            where an open transaction stops read_committed consumers
  TIERED, LOCAL     the offsets in the object store, and on the leader's disk`,
		Example: `  klamm topic describe orders
  klamm topic describe orders payments --all-configs --json`,
		Args: topicArgs,
		RunE: func(cmd *cobra.Command, names []string) error {
			return flags.use(cmd.Context(), func(ctx context.Context, c *cluster) error {
				descriptions, err := describeTopics(ctx, c, names, allConfigs, cmd.ErrOrStderr())
				if err != nil {
					return err
				}
				if flags.json {
					return writeJSON(cmd.OutOrStdout(), descriptions)
				}
				return writeTopicDescriptions(cmd.OutOrStdout(), descriptions)
			})
		},
	}
	cmd.Flags().BoolVar(&allConfigs, "all-configs", false, "show every setting in effect, not only the overrides")
	return cmd
}

func describeTopics(ctx context.Context, c *cluster, names []string, allConfigs bool, notices io.Writer) ([]topicDescription, error) {
	details, err := c.Topics(ctx, names...)
	if err != nil {
		return nil, err
	}
	configs, err := c.admin.DescribeTopicConfigs(ctx, names...)
	if err != nil {
		return nil, c.Explain(admin.FirstShardError(err))
	}
	descriptions := make([]topicDescription, len(names))
	for i, name := range names {
		resource, err := configs.On(name, nil)
		if err := admin.TopicError("describe", name, cmp.Or(err, resource.Err), resource.ErrMessage); err != nil {
			return nil, err
		}
		descriptions[i] = describeTopic(details[name])
		for _, config := range resource.Configs {
			if config.Key == "remote.storage.enable" {
				descriptions[i].tiered = strings.EqualFold(config.MaybeValue(), "true")
			}
			if allConfigs || config.Source == kmsg.ConfigSourceDynamicTopicConfig {
				descriptions[i].Configs[config.Key] = config.Value
			}
		}
	}
	addPartitionState(ctx, c, descriptions, notices)
	if errors.Is(ctx.Err(), context.Canceled) {
		return nil, ctx.Err()
	}
	return descriptions, nil
}

func describeTopic(topic kadm.TopicDetail) topicDescription {
	description := topicDescription{
		Topic:      topic.Topic,
		ID:         base64.RawURLEncoding.EncodeToString(topic.ID[:]), // As Kafka's tools spell it.
		Internal:   topic.IsInternal,
		Partitions: []partitionDescription{},
		Configs:    map[string]*string{},
	}
	for _, p := range topic.Partitions.Sorted() {
		partition := partitionDescription{
			Partition: p.Partition, Replicas: orEmpty(p.Replicas), ISR: orEmpty(p.ISR), Offline: orEmpty(p.OfflineReplicas),
		}
		if p.Leader >= 0 {
			partition.Leader = &p.Leader
		}
		description.Partitions = append(description.Partitions, partition)
	}
	return description
}

func writeTopicDescriptions(w io.Writer, descriptions []topicDescription) error {
	var tables []*table
	for _, d := range descriptions {
		heading := newTable()
		heading.row("Topic:", d.Topic)
		heading.row("ID:", d.ID)

		partitions := newTable("PARTITION", "LEADER", "REPLICAS", "ISR", "ELIGIBLE", "LAST-KNOWN", "OFFLINE", "ADDING", "REMOVING", "START", "STABLE", "END", "TIERED", "LOCAL")
		for _, p := range d.Partitions {
			var stable string
			if p.StableOffset != nil && *p.StableOffset < *p.EndOffset {
				stable = optionalCell(p.StableOffset)
			}
			partitions.row(optionalCell(&p.Partition), optionalCell(p.Leader), brokersCell(p.Replicas), brokersCell(p.ISR),
				brokersCell(p.Eligible), brokersCell(p.LastKnown), brokersCell(p.Offline), brokersCell(p.Adding), brokersCell(p.Removing),
				optionalCell(p.StartOffset), stable, optionalCell(p.EndOffset),
				rangeCell(p.StartOffset, p.TierEndOffset), rangeCell(p.LocalStartOffset, p.EndOffset))
		}
		partitions.dropIfEmpty("ELIGIBLE", "LAST-KNOWN", "OFFLINE", "ADDING", "REMOVING", "STABLE", "TIERED", "LOCAL")
		tables = append(tables, heading, partitions)

		if len(d.Configs) > 0 {
			configs := newTable("SETTING", "VALUE")
			for _, key := range slices.Sorted(maps.Keys(d.Configs)) {
				configs.row(key, optionalCell(d.Configs[key]))
			}
			tables = append(tables, configs)
		}
	}
	return writeTables(w, tables...)
}

func optionalCell[T int16 | int32 | int64 | string](value *T) string {
	if value == nil {
		return ""
	}
	return fmt.Sprint(*value)
}

// rangeCell shows the first and the last offset, if there are any.
func rangeCell(start, end *int64) string {
	if start == nil || end == nil || *start >= *end {
		return ""
	}
	return fmt.Sprintf("%d-%d", *start, *end-1)
}

func brokersCell(ids []int32) string {
	texts := make([]string, len(ids))
	for i, id := range ids {
		texts[i] = strconv.Itoa(int(id))
	}
	return strings.Join(texts, ",")
}
