package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kerr"
)

// groupFlags are the flags that all group subcommands share.
type groupFlags struct {
	clusterFlags
	json bool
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
	cmd.PersistentFlags().BoolVar(&flags.json, "json", false, "print JSON")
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

type missingGroupError struct{ group string }

func (e missingGroupError) Error() string {
	return fmt.Sprintf("group %q does not exist; 'klamm group list' shows those that do", e.group)
}

// groupError says what could not be done to a group, and why. It returns nil if
// err is nil.
func (c *cluster) groupError(verb, group string, err error, message string) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, kerr.GroupIDNotFound):
		return missingGroupError{group}
	default:
		return fmt.Errorf("cannot %s group %q: %w", verb, group, c.explainCoordinator(offsetsTopic, err, message))
	}
}

// liveGroupError refuses what only a group without members allows.
func liveGroupError(verb, group string) error {
	return fmt.Errorf("cannot %s group %q while it has members; stop them first ('klamm group describe %s' lists them, "+
		"and one that was killed stays until its session times out)", verb, group, group)
}
