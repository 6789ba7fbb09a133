package cli

import (
	"context"
	"strconv"

	"github.com/spf13/cobra"
)

type topicSummary struct {
	Topic      string `json:"topic"`
	Partitions int    `json:"partitions"`
	Replicas   int    `json:"replicas"`
	Internal   bool   `json:"internal"`
}

func newTopicListCommand(flags *adminFlags) *cobra.Command {
	var internal bool
	cmd := &cobra.Command{
		Use:        "list",
		SuggestFor: []string{"ls"},
		Short:      "List topics",
		Example: `  klamm topic list
  klamm topic list --internal --json`,
		Args: noArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return flags.use(cmd.Context(), func(ctx context.Context, c *cluster) error {
				details, err := c.Topics(ctx)
				if err != nil {
					return err
				}
				if !internal {
					details.FilterInternal()
				}
				summaries := []topicSummary{}
				for _, topic := range details.Sorted() {
					summaries = append(summaries, topicSummary{
						Topic:      topic.Topic,
						Partitions: len(topic.Partitions),
						Replicas:   topic.Partitions.NumReplicas(),
						Internal:   topic.IsInternal,
					})
				}
				if flags.json {
					return writeJSON(cmd.OutOrStdout(), summaries)
				}
				t := newTable("TOPIC", "PARTITIONS", "REPLICAS")
				for _, summary := range summaries {
					t.row(summary.Topic, strconv.Itoa(summary.Partitions), strconv.Itoa(summary.Replicas))
				}
				return t.write(cmd.OutOrStdout())
			})
		},
	}
	cmd.Flags().BoolVar(&internal, "internal", false, "include the cluster's own topics")
	return cmd
}
