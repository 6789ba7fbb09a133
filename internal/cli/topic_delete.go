package cli

import (
	"cmp"
	"context"

	"github.com/spf13/cobra"

	"github.com/klamm-io/klamm/internal/admin"
)

func newTopicDeleteCommand(flags *adminFlags) *cobra.Command {
	var ifExists bool
	cmd := &cobra.Command{
		Use:        "delete TOPIC...",
		SuggestFor: []string{"rm", "remove"},
		Short:      "Delete topics and all their records",
		Example: `  klamm topic delete orders
  klamm topic delete orders payments --if-exists`,
		Args: topicArgs,
		RunE: func(cmd *cobra.Command, names []string) error {
			return flags.change(cmd.Context(), func(ctx context.Context, c *cluster) error {
				verdicts, err := deleteTopics(ctx, c, names...)
				if err != nil {
					return err
				}
				var outcomes topicOutcomes
				for i, name := range names {
					outcomes.addChange(name, topicDeleted, verdicts[i], ifExists)
				}
				return outcomes.report(cmd.OutOrStdout(), flags.json)
			})
		},
	}
	cmd.Flags().BoolVar(&ifExists, "if-exists", false, "succeed even if a topic does not exist")
	return cmd
}

// deleteTopics returns the broker's verdict on each topic, in the order of names.
func deleteTopics(ctx context.Context, c *cluster, names ...string) ([]error, error) {
	responses, err := c.admin.DeleteTopics(ctx, names...)
	if err != nil {
		return nil, c.Explain(err)
	}
	verdicts := make([]error, len(names))
	for i, name := range names {
		response, err := responses.On(name, nil)
		verdicts[i] = admin.TopicError("delete", name, cmp.Or(err, response.Err), response.ErrMessage)
	}
	return verdicts, nil
}
