package cli

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// groupFlags are the flags that all group subcommands share.
type groupFlags struct {
	clusterFlags
	json bool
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
	if len(args) == 0 {
		return errors.New("name a group")
	}
	for i, name := range args {
		if name == "" {
			return errors.New("a group name is empty")
		}
		if slices.Contains(args[:i], name) {
			return fmt.Errorf("group %q is named twice", name)
		}
	}
	return nil
}

type missingGroupError struct{ group string }

func (e missingGroupError) Error() string {
	return fmt.Sprintf("group %q does not exist; 'klamm group list' shows those that do", e.group)
}

// lostCoordinatorError is worth a retry: for a moment after a coordinator has
// died, the other brokers still name it.
type lostCoordinatorError struct{ error }

func (lostCoordinatorError) Unwrap() error { return kerr.BrokerNotAvailable }

// retryGroup is retry for requests to coordinators.
func (c *cluster) retryGroup(ctx context.Context, attempt func() error) error {
	return retry(ctx, func() error {
		err := attempt()
		if _, lost := errors.AsType[lostCoordinatorError](err); lost {
			// The client forgets what a broker coordinates only when it fails to
			// reach it with a request of this kind.
			for _, id := range c.dials.failing() {
				once, cancel := context.WithTimeout(ctx, retryPause)
				_, _ = c.client.Broker(int(id)).RetriableRequest(once, kmsg.NewPtrApiVersionsRequest())
				cancel()
			}
		}
		return err
	})
}

// groupError says what could not be done to a group, and why. It returns nil if
// err is nil.
func (c *cluster) groupError(verb, group string, err error, message string) error {
	_, coded := errors.AsType[*kerr.Error](err)
	_, network := errors.AsType[*net.OpError](err)
	switch {
	case err == nil:
		return nil
	case errors.Is(err, kerr.GroupIDNotFound):
		return missingGroupError{group}
	case errors.Is(err, kerr.CoordinatorNotAvailable):
		return fmt.Errorf("cannot %s group %q: %w; 'klamm topic describe %s' shows whether its partitions have leaders and enough replicas in sync",
			verb, group, withMessage(err, message), offsetsTopic)
	case coded:
		return fmt.Errorf("cannot %s group %q: %w", verb, group, withMessage(err, message))
	case network:
		return fmt.Errorf("cannot %s group %q: %w", verb, group, lostCoordinatorError{c.explain(err)})
	default:
		return fmt.Errorf("cannot %s group %q: %w", verb, group, c.explain(err))
	}
}

// liveGroupError refuses what only a group without members allows.
func liveGroupError(verb, group string) error {
	return fmt.Errorf("cannot %s group %q while it has members; stop them first ('klamm group describe %s' lists them, "+
		"and one that was killed stays until its session times out)", verb, group, group)
}
