package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/klamm-io/klamm/internal/admin"
)

func newQueueCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:        "queue",
		SuggestFor: []string{"queues", "share", "share-groups"},
		Short:      "Inspect, configure and consume queues, and redrive dead letters",
		Long: `A queue is a share group: its members take the records of topics one by one, and
accept, release or reject each. It comes to exist when its first member joins.`,
		Example: `  klamm queue list
  klamm queue describe mailer
  klamm queue consume mailer emails -n 10
  klamm queue redrive mailer --dry-run`,
	}
	flags := &groupFlags{queues: true}
	flags.register(cmd)
	cmd.AddCommand(
		newQueueListCommand(flags),
		newQueueDescribeCommand(flags),
		newQueueResetCommand(flags),
		newQueueConfigCommand(flags),
		newQueueDeleteCommand(flags),
		newQueueConsumeCommand(flags),
		newQueueRedriveCommand(flags),
	)
	return cmd
}

func newQueueResetCommand(flags *groupFlags) *cobra.Command {
	cmd := newGroupResetCommand(flags)
	cmd.Use, cmd.Short = "reset QUEUE [TOPIC...]", "Move the start offsets of a queue that has no members"
	cmd.Long = `Move the start offsets of a queue that has no members, in the named topics or in
all that it reads. Naming topics for a queue that does not exist creates it.

The queue forgets what it knew of single records: all from the new offset on are
delivered, with a count of 1, even those that were accepted before.

` + resetPositionsHelp
	cmd.Example = `  klamm queue reset mailer --to start --dry-run
  klamm queue reset mailer emails --to 2h
  klamm queue reset mailer emails -p 2 --shift 1`
	return cmd
}

func newQueueConfigCommand(flags *groupFlags) *cobra.Command {
	cmd := newGroupConfigCommand(flags)
	cmd.Use, cmd.Short = "config QUEUE", "Show or change the settings of a queue"
	cmd.Long = "Show the settings of a queue, after any changes. The queue need not exist yet."
	cmd.Example = `  klamm queue config mailer
  klamm queue config mailer -c share.auto.offset.reset=earliest -c klamm.share.backoff.ms=1000
  klamm queue config mailer --delete-config klamm.share.backoff.ms`
	return cmd
}

func newQueueDeleteCommand(flags *groupFlags) *cobra.Command {
	cmd := newGroupDeleteCommand(flags)
	cmd.Use, cmd.Short = "delete QUEUE...", "Delete queues, or their state in one topic"
	cmd.Long = `Delete queues that have no members. With --topic, delete only their state in that
topic. The records stay in their topics, and the queues' settings stay too.`
	cmd.Example = `  klamm queue delete mailer
  klamm queue delete mailer --topic emails --if-exists`
	return cmd
}

// lookUp describes one group, which under 'klamm queue' must be a queue.
func (f *groupFlags) lookUp(ctx context.Context, c *cluster, name string) admin.GroupView {
	if f.queues {
		return c.Queues(ctx, name)[0]
	}
	return c.Groups(ctx, name)[0]
}
