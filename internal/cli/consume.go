package cli

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/admin"
)

// The isolation levels, as Kafka's isolation.level names them.
const (
	readCommitted   = "read_committed"
	readUncommitted = "read_uncommitted"
)

type consumeFlags struct {
	cluster clusterFlags
	printerFlags

	follow     bool
	from       string
	partitions []int32
	isolation  string
	committed  bool

	group         string
	groupProtocol string
}

func newConsumeCommand() *cobra.Command {
	var f consumeFlags
	cmd := &cobra.Command{
		Use:   "consume TOPIC...",
		Short: "Print the records of topics",
		Long: `Print the records of topics, one value a line, up to the end as it stood at launch.
Records keep their order within a partition, but not between partitions.

--from says where to begin in each partition:
  start                  the oldest record
  end                    only new records, with --follow
  42                     this offset, which must be in range
  -10                    ten offsets before the end
  2026-01-31T09:30:00Z   the first record stamped at or after this time
  15m, 2h, 7d            the same, this long ago

With --group, the command joins that group, goes on from its offsets, and commits
what it has written to its output. --from then applies only where the group has
no offset yet. A pipe takes more than its reader may read: use -n instead of head.

With --isolation read_committed, aborted records are left out, and a partition
ends where its oldest open transaction begins.

A terminal gets control characters escaped; a pipe gets the bytes as they are.
--json prints whole records, in the form that 'klamm produce --json' reads.`,
		Example: `  klamm consume orders
  klamm consume orders --from -10 --follow
  klamm consume orders --group billing -n 100
  klamm consume orders --isolation read_committed
  klamm consume orders -p 0 --from 42 -n 1 --meta --headers --key-separator '\t'
  klamm consume orders payments --from 15m --json`,
		Args: topicArgs,
		RunE: f.run,
	}
	f.cluster.register(cmd)
	f.register(cmd)
	flags := cmd.Flags()
	flags.BoolVarP(&f.follow, "follow", "f", false, "wait for new records instead of stopping at the end")
	flags.StringVar(&f.from, "from", "start", "`position` to begin at: start, end, OFFSET, -N, a time or an age")
	flags.Int32SliceVarP(&f.partitions, "partition", "p", nil, "read only these partitions, as `0,1,...`")
	flags.Lookup("partition").DefValue = "" // Or help shows "(default [])".
	flags.StringVar(&f.isolation, "isolation", readUncommitted, "`level`: read_uncommitted, or read_committed to leave out open and aborted transactions")
	flags.BoolVar(&f.committed, "committed", false, "short for --isolation read_committed")
	flags.StringVarP(&f.group, "group", "g", "", "read as a member of this `group`, and commit what was printed")
	flags.StringVar(&f.groupProtocol, "group-protocol", admin.ClassicGroup, "`protocol` to join the group with: classic or consumer")
	flags.BoolVar(&f.json, "json", false, "print each record as a line of JSON")
	return cmd
}

func (f *consumeFlags) run(cmd *cobra.Command, topics []string) error {
	ctx := cmd.Context()
	printer, printerErr := f.newPrinter(cmd)
	from, fromErr := parseOrigin("from", f.from, time.Now())
	if err := cmp.Or(printerErr, fromErr, f.checkGroup(cmd), f.parseIsolation(cmd)); err != nil {
		return err
	}
	if f.from == "end" && !f.follow {
		return usagef("--from end prints nothing without --follow; for the last records, use --from -10")
	}

	c, err := f.cluster.connect(ctx)
	if err != nil {
		return err
	}
	defer c.close()
	details, spans, err := f.plan(cmd, c, topics, from)
	if err != nil {
		return err
	}
	if f.group != "" {
		return f.readAsMember(ctx, c, details, spans, printer, cmd.ErrOrStderr())
	}
	reader, err := newTopicReader(c, details, spans, f.committed, printer)
	if err != nil {
		return err
	}
	defer reader.close()

	if f.follow {
		err = reader.follow(ctx, len(f.partitions) == 0, cmd.ErrOrStderr())
	} else {
		err = reader.readToEnd(ctx)
	}
	if errors.Is(err, errEnough) {
		err = nil
	}
	// What was read before a failure is good, and shows where the failure is.
	return cmp.Or(err, printer.out.Flush())
}

func (f *consumeFlags) parseIsolation(cmd *cobra.Command) error {
	if f.isolation != readCommitted && f.isolation != readUncommitted {
		return usagef("--isolation takes %s or %s, not %q", readCommitted, readUncommitted, f.isolation)
	}
	f.committed = f.committed || f.isolation == readCommitted
	return exclusive(cmd, "isolation", "committed")
}

func (f *consumeFlags) checkGroup(cmd *cobra.Command) error {
	switch {
	case cmd.Flags().Changed("group") && f.group == "":
		return usagef("--group is empty")
	case f.group == "" && cmd.Flags().Changed("group-protocol"):
		return usagef("--group-protocol needs --group")
	case f.groupProtocol != admin.ClassicGroup && f.groupProtocol != admin.ConsumerGroup:
		return usagef("--group-protocol takes classic or consumer, not %q", f.groupProtocol)
	case f.group != "" && len(f.partitions) > 0:
		return usagef("--group and --partition cannot be used together: the group decides which partitions a member reads")
	}
	return nil
}

// plan decides what to read, before anything is printed.
func (f *consumeFlags) plan(cmd *cobra.Command, c *cluster, topics []string, from admin.Origin) (kadm.TopicDetails, map[admin.TopicPartition]span, error) {
	ctx, cancel := context.WithTimeout(cmd.Context(), c.timeout)
	defer cancel()
	details, partitions, err := c.Partitions(ctx, topics, f.partitions)
	if err != nil {
		return nil, nil, err
	}
	// The client would fall back to the classic protocol without a word.
	if f.groupProtocol == admin.ConsumerGroup && c.Lacks(ctx, kmsg.ConsumerGroupHeartbeat) {
		return nil, nil, errors.New("the cluster does not offer the consumer protocol; leave out --group-protocol")
	}
	if f.group != "" {
		resumed, err := c.checkCommitted(ctx, f.group, partitions)
		if err != nil {
			return nil, nil, err
		}
		if resumed > 0 && cmd.Flags().Changed("from") {
			notef(cmd.ErrOrStderr(), "klamm: --from does not apply to the %s in which the group has an offset; 'klamm group reset' moves those", counted(resumed, "partition"))
		}
	}
	spans, held, err := spansFrom(ctx, c, from, partitions, f.committed)
	if len(held) > 0 && !f.follow {
		notef(cmd.ErrOrStderr(), "klamm: open transactions hold back the end of %s; 'klamm txn describe --topic %s' shows them",
			counted(len(held), "partition"), held[0].Topic)
	}
	return details, spans, err
}
