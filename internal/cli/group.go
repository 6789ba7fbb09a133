package cli

import (
	"github.com/spf13/cobra"
)

// groupFlags are the flags that all group subcommands share.
type groupFlags struct {
	adminFlags
	// queues is set under 'klamm queue', which deals only in share groups.
	queues bool
}

func newGroupCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:        "group",
		SuggestFor: []string{"groups", "consumer-groups", "lag"},
		Short:      "List, describe, reset, configure and delete consumer groups",
		Example: `  klamm group list
  klamm group describe billing
  klamm group reset billing --to 2h --dry-run`,
	}
	flags := &groupFlags{}
	flags.register(cmd)
	cmd.AddCommand(
		newGroupListCommand(flags),
		newGroupDescribeCommand(flags),
		newGroupResetCommand(flags),
		newGroupConfigCommand(flags),
		newGroupDeleteCommand(flags),
	)
	return cmd
}

// groupArgs accepts one or more different group names.
func groupArgs(_ *cobra.Command, args []string) error {
	return distinctNames("group", "group name", args)
}
