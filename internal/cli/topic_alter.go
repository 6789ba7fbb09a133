package cli

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/klamm-io/klamm/internal/admin"
)

// topicChange is what alter does to each topic.
type topicChange struct {
	partitions int32 // Zero leaves the count alone.
	configs    []kadm.AlterConfig
}

func newTopicAlterCommand(flags *adminFlags) *cobra.Command {
	var (
		change     topicChange
		set, unset []string
		ifExists   bool
	)
	cmd := &cobra.Command{
		Use:        "alter TOPIC...",
		SuggestFor: []string{"config", "set", "update"},
		Short:      "Change the settings of topics or add partitions",
		Long: `Change the settings of topics or add partitions. Settings that are not named stay
as they are. Adding partitions changes where keys go, and cannot be undone.`,
		Example: `  klamm topic alter orders -p 12
  klamm topic alter orders -c retention.ms=3600000 --delete-config segment.bytes`,
		Args: topicArgs,
		RunE: func(cmd *cobra.Command, names []string) (err error) {
			change.configs, err = parseConfigChanges(set, unset)
			if err := cmp.Or(err, positive(cmd, "partitions", change.partitions)); err != nil {
				return err
			}
			if change.partitions == 0 && len(change.configs) == 0 {
				return usagef("nothing to change: give --partitions, --config or --delete-config")
			}
			return flags.change(cmd.Context(), func(ctx context.Context, c *cluster) error {
				var outcomes topicOutcomes
				for _, name := range names {
					outcomes.addChange(name, topicAltered, change.apply(ctx, c, name), ifExists)
				}
				return outcomes.report(cmd.OutOrStdout(), flags.json)
			})
		},
	}
	cmd.Flags().Int32VarP(&change.partitions, "partitions", "p", 0, "new total of partitions, which can only grow")
	cmd.Flags().StringArrayVarP(&set, "config", "c", nil, "topic setting as `key=value`; repeat for more")
	cmd.Flags().StringSliceVar(&unset, "delete-config", nil, "return the setting `key` to the broker's default; repeat for more")
	cmd.Flags().BoolVar(&ifExists, "if-exists", false, "succeed even if a topic does not exist")
	return cmd
}

func parseConfigChanges(set, unset []string) ([]kadm.AlterConfig, error) {
	configs, err := parseTopicConfigs(set)
	if err != nil {
		return nil, err
	}
	var changes []kadm.AlterConfig
	for _, key := range slices.Sorted(maps.Keys(configs)) {
		changes = append(changes, kadm.AlterConfig{Op: kadm.SetConfig, Name: key, Value: configs[key]})
	}
	for _, key := range slices.Compact(slices.Sorted(slices.Values(unset))) {
		if _, both := configs[key]; both {
			return nil, usagef("%q is given to both --config and --delete-config", key)
		}
		changes = append(changes, kadm.AlterConfig{Op: kadm.DeleteConfig, Name: key})
	}
	return changes, nil
}

// apply makes the change to one topic. It takes two requests, so the broker
// vets the new count before the settings change: a refusal of either leaves
// the topic as it was.
func (t topicChange) apply(ctx context.Context, c *cluster, name string) error {
	details, err := c.Topics(ctx, name)
	if err != nil {
		return err
	}
	if err := t.checkDeletions(ctx, c, name); err != nil {
		return err
	}
	// Asking for the present count is no error, so that a script can run twice.
	resize := t.partitions != 0 && int(t.partitions) != len(details[name].Partitions)
	if resize {
		if err := t.resize(ctx, c, name, c.admin.ValidateUpdatePartitions); err != nil {
			return err
		}
	}
	if len(t.configs) > 0 {
		responses, err := c.admin.AlterTopicConfigs(ctx, t.configs, name)
		if err != nil {
			return c.Explain(admin.FirstShardError(err))
		}
		response, err := responses.On(name, nil)
		if err := admin.TopicError("alter", name, cmp.Or(err, response.Err), response.ErrMessage); err != nil {
			return err
		}
	}
	if resize {
		return t.resize(ctx, c, name, c.admin.UpdatePartitions)
	}
	return nil
}

// checkDeletions catches a misspelt key, which a broker deletes with success.
func (t topicChange) checkDeletions(ctx context.Context, c *cluster, name string) error {
	if !slices.ContainsFunc(t.configs, func(change kadm.AlterConfig) bool { return change.Op == kadm.DeleteConfig }) {
		return nil
	}
	resources, err := c.admin.DescribeTopicConfigs(ctx, name)
	if err != nil {
		return c.Explain(admin.FirstShardError(err))
	}
	resource, err := resources.On(name, nil)
	if err := admin.TopicError("describe", name, cmp.Or(err, resource.Err), resource.ErrMessage); err != nil {
		return err
	}
	for _, change := range t.configs {
		known := slices.ContainsFunc(resource.Configs, func(config kadm.Config) bool { return config.Key == change.Name })
		if change.Op == kadm.DeleteConfig && !known {
			return fmt.Errorf("topic %q has no setting %q; 'klamm topic describe %s' shows its overrides", name, change.Name, name)
		}
	}
	return nil
}

// partitionsRequest is kadm's request to set a partition count, or its dry run.
type partitionsRequest func(ctx context.Context, count int, topics ...string) (kadm.CreatePartitionsResponses, error)

func (t topicChange) resize(ctx context.Context, c *cluster, name string, request partitionsRequest) error {
	responses, err := request(ctx, int(t.partitions), name)
	if err != nil {
		return c.Explain(err)
	}
	response, err := responses.On(name, nil)
	return admin.TopicError("alter", name, cmp.Or(err, response.Err), response.ErrMessage)
}
