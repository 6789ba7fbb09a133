package cli

import (
	"context"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/admin"
)

func newGroupConfigCommand(flags *groupFlags) *cobra.Command {
	var set, unset []string
	cmd := &cobra.Command{
		Use:        "config GROUP",
		SuggestFor: []string{"alter", "configs"},
		Short:      "Show or change the settings of a group",
		Long: `Show the settings of a group, after any changes. The group need not exist yet.
Members that speak the classic protocol bring their own settings, and ignore these.`,
		Example: `  klamm group config billing
  klamm group config billing -c consumer.session.timeout.ms=50000
  klamm group config billing --delete-config consumer.session.timeout.ms`,
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) > 1 {
				return fmt.Errorf("name one group, not also %q; -c key=value changes a setting", args[1])
			}
			return groupArgs(cmd, args)
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			changes, err := parseConfigChanges(set, unset)
			if err != nil {
				return err
			}
			for _, change := range changes {
				if flags.queues && !admin.IsQueueSetting(change.Name) {
					return usagef("queues have no setting %q; 'klamm queue config %s' shows those that they have", change.Name, args[0])
				}
			}
			return flags.use(cmd.Context(), func(ctx context.Context, c *cluster) error {
				if len(changes) > 0 {
					if err := alterGroupSettings(ctx, c, args[0], changes); err != nil {
						return err
					}
					c.Spread(ctx)
				}
				settings, err := c.GroupSettings(ctx, args[0])
				if err != nil {
					return err
				}
				warnOfDeadLetterTopic(ctx, c, args[0], settings, cmd.ErrOrStderr())
				if flags.queues {
					settings = slices.DeleteFunc(settings, func(s admin.GroupSetting) bool { return !admin.IsQueueSetting(s.Key) })
				}
				if flags.json {
					return writeJSON(cmd.OutOrStdout(), settings)
				}
				return settingsTable(settings).write(cmd.OutOrStdout())
			})
		},
	}
	cmd.Flags().StringArrayVarP(&set, "config", "c", nil, "group setting as `key=value`; repeat for more")
	cmd.Flags().StringSliceVar(&unset, "delete-config", nil, "return the setting `key` to the broker's default; repeat for more")
	return cmd
}

func settingsTable(settings []admin.GroupSetting) *table {
	t := newTable("SETTING", "VALUE", "SOURCE")
	for _, s := range settings {
		t.row(s.Key, optionalCell(s.Value), s.Source)
	}
	return t
}

func alterGroupSettings(ctx context.Context, c *cluster, group string, changes []kadm.AlterConfig) error {
	known, err := c.GroupSettings(ctx, group)
	if err != nil {
		return err
	}
	resource := kmsg.IncrementalAlterConfigsRequestResource{ResourceType: kmsg.ConfigResourceTypeGroupConfig, ResourceName: group}
	for _, change := range changes {
		config := kmsg.IncrementalAlterConfigsRequestResourceConfig{Name: change.Name, Op: kmsg.IncrementalAlterConfigOpSet, Value: change.Value}
		if change.Op == kadm.DeleteConfig {
			// A broker deletes a misspelt key with success.
			if !slices.ContainsFunc(known, func(s admin.GroupSetting) bool { return s.Key == change.Name }) {
				return fmt.Errorf("groups have no setting %q; 'klamm group config %s' shows those that they have", change.Name, group)
			}
			config.Op = kmsg.IncrementalAlterConfigOpDelete
		}
		resource.Configs = append(resource.Configs, config)
	}
	req := kmsg.NewPtrIncrementalAlterConfigsRequest()
	req.Resources = append(req.Resources, resource)
	resp, err := req.RequestWith(ctx, c.client)
	if err == nil && len(resp.Resources) > 0 {
		err = admin.Refused(resp.Resources[0].ErrorCode, resp.Resources[0].ErrorMessage)
	}
	if err != nil {
		return fmt.Errorf("cannot change the settings of group %q: %w", group, c.explainControl(err))
	}
	return nil
}
