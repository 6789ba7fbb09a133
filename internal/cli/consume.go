package cli

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"
)

type consumeFlags struct {
	cluster clusterFlags

	follow     bool
	from       string
	partitions []int32
	count      int64
	committed  bool

	json         bool
	meta         bool
	headers      bool
	keySeparator string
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

A terminal gets control characters escaped; a pipe gets the bytes as they are.
--json prints whole records, in the form that 'klamm produce --json' reads.`,
		Example: `  klamm consume orders
  klamm consume orders --from -10 --follow
  klamm consume orders -p 0 --from 42 -n 1 --meta --headers --key-separator '\t'
  klamm consume orders payments --from 15m --json`,
		Args: topicArgs,
		RunE: f.run,
	}
	f.cluster.register(cmd)
	flags := cmd.Flags()
	flags.BoolVarP(&f.follow, "follow", "f", false, "wait for new records instead of stopping at the end")
	flags.StringVar(&f.from, "from", "start", "`position` to begin at: start, end, OFFSET, -N, a time or an age")
	flags.Int32SliceVarP(&f.partitions, "partition", "p", nil, "read only these partitions, as `0,1,...`")
	flags.Lookup("partition").DefValue = "" // Or help shows "(default [])".
	flags.Int64VarP(&f.count, "count", "n", 0, "stop after this many records in all")
	flags.BoolVar(&f.committed, "committed", false, "leave out the records of open and aborted transactions")
	flags.BoolVar(&f.json, "json", false, "print each record as a line of JSON")
	flags.BoolVar(&f.meta, "meta", false, "begin each line with topic, partition, offset and time")
	flags.BoolVar(&f.headers, "headers", false, "print headers before the key and value")
	flags.StringVar(&f.keySeparator, "key-separator", "", "print the key and this `text` before each value; \\t is a tab")
	return cmd
}

func (f *consumeFlags) run(cmd *cobra.Command, topics []string) error {
	ctx := cmd.Context()
	printer, printerErr := f.printer(cmd)
	from, fromErr := parseOrigin(f.from, time.Now())
	if err := cmp.Or(printerErr, fromErr); err != nil {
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
	details, spans, err := f.plan(ctx, c, topics, from)
	if err != nil {
		return err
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

func (f *consumeFlags) printer(cmd *cobra.Command) (*recordPrinter, error) {
	separator, err := parseKeySeparator(cmd, f.keySeparator)
	err = cmp.Or(err, positive(cmd, "count", f.count), exclusive(cmd, "json", "meta", "headers", "key-separator"))
	if err != nil {
		return nil, err
	}
	return &recordPrinter{
		out:          bufio.NewWriterSize(cmd.OutOrStdout(), outputBufferBytes),
		limit:        f.count,
		json:         f.json,
		meta:         f.meta,
		headers:      f.headers,
		keySeparator: separator,
		terminal:     isTerminal(cmd.OutOrStdout()),
	}, nil
}

// plan decides what to read, before anything is printed.
func (f *consumeFlags) plan(ctx context.Context, c *cluster, topics []string, from origin) (kadm.TopicDetails, map[topicPartition]span, error) {
	ctx, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	details, err := c.topics(ctx, topics...)
	if err != nil {
		return nil, nil, err
	}
	var partitions []topicPartition
	for _, topic := range topics {
		count := len(details[topic].Partitions)
		if len(f.partitions) == 0 {
			partitions = append(partitions, partitionsOf(topic, count)...)
		}
		for _, partition := range slices.Compact(slices.Sorted(slices.Values(f.partitions))) {
			tp := topicPartition{topic, partition}
			if err := checkPartition(tp, count); err != nil {
				return nil, nil, err
			}
			partitions = append(partitions, tp)
		}
	}
	spans, err := from.spans(ctx, c, partitions, f.committed)
	return details, spans, err
}
