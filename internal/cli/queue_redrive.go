package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/internal/admin"
)

const (

	// redriveGroupPrefix and a queue's name make the consumer group that remembers
	// its progress. One for each queue lets several share a dead-letter topic.
	redriveGroupPrefix = "klamm-redrive-"
)

// redrive is one run of the command.
type redrive struct {
	topic               string
	count               int64
	dryRun, skipMissing bool

	queue   string
	cluster *cluster
	sender  *recordSender
	logs    *logReader
	notices io.Writer
	// sent counts the records for each partition that they came from.
	sent  map[admin.TopicPartition]int64
	total int64
}

// redriven is how many records went back to one partition.
type redriven struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	Records   int64  `json:"records"`
}

func newQueueRedriveCommand(flags *groupFlags) *cobra.Command {
	var r redrive
	cmd := &cobra.Command{
		Use:        "redrive QUEUE",
		SuggestFor: []string{"retry", "requeue"},
		Short:      "Send a queue's dead letters back to where they came from",
		Long: `Append each dead letter of a queue to the topic and partition that it came from,
as a new record with the same key, value and headers. Every other group and queue
that reads that topic sees the record again too.

The command reads the queue's dead-letter topic up to its end as it stood at launch,
and passes over the letters of other queues. Where a letter has no copy of its record,
it fetches the original. Its progress is kept in the consumer group
` + redriveGroupPrefix + `QUEUE, so the next run goes on from there.`,
		Example: `  klamm queue redrive mailer --dry-run
  klamm queue redrive mailer -n 1
  klamm queue redrive mailer --topic dlq.old --skip-missing`,
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) > 1 {
				return fmt.Errorf("name one queue, not also %q; --topic names the dead-letter topic", args[1])
			}
			return groupArgs(cmd, args)
		},
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if err := cmp.Or(notEmpty(cmd, "topic", r.topic), positive(cmd, "count", r.count)); err != nil {
				return err
			}
			r.queue, r.notices, r.sent = args[0], cmd.ErrOrStderr(), map[admin.TopicPartition]int64{}
			if r.cluster, err = flags.connect(cmd.Context()); err != nil {
				return err
			}
			defer r.cluster.close()
			if err = r.run(cmd.Context()); err != nil && len(r.sent) == 0 {
				return err
			}
			return cmp.Or(err, r.report(cmd.OutOrStdout(), flags.json))
		},
	}
	cmd.Flags().StringVarP(&r.topic, "topic", "t", "", "dead-letter `topic`, if not the one in the queue's settings")
	cmd.Flags().Int64VarP(&r.count, "count", "n", 0, "stop after this many records")
	cmd.Flags().BoolVar(&r.dryRun, "dry-run", false, "print what would be sent and change nothing")
	cmd.Flags().BoolVar(&r.skipMissing, "skip-missing", false, "pass over letters whose records no longer exist, instead of stopping")
	return cmd
}

func (r *redrive) run(ctx context.Context) error {
	spans, err := r.plan(ctx)
	if err != nil {
		return err
	}
	if r.sender, err = newRecordSender(r.cluster, "", nil); err != nil {
		return err
	}
	defer r.sender.close()
	r.logs = &logReader{cluster: r.cluster, topics: kadm.TopicDetails{}}
	for _, tp := range admin.SortedPartitions(spans) {
		// Even an empty span is committed, which keeps the offset from expiring.
		for s, first := spans[tp], true; first || s.next < s.end; first = false {
			s.next, err = r.step(ctx, tp, s)
			if err := errors.Join(err, r.commit(ctx, tp, s.next)); err != nil || r.hasEnough() {
				return err
			}
		}
	}
	return nil
}

func (r *redrive) hasEnough() bool { return r.count > 0 && r.total >= r.count }

// plan returns what is left to read of the dead-letter topic.
func (r *redrive) plan(ctx context.Context) (map[admin.TopicPartition]span, error) {
	c := r.cluster
	ctx, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	if r.topic == "" {
		settings, err := c.GroupSettings(ctx, r.queue)
		if err != nil {
			return nil, err
		}
		if r.topic = admin.DeadLetterTopicOf(settings); r.topic == "" {
			return nil, fmt.Errorf("queue %q has no %s; --topic names a topic that holds its dead letters", r.queue, admin.DeadLetterTopicKey)
		}
	}
	_, partitions, err := c.Partitions(ctx, []string{r.topic}, nil)
	if err != nil {
		return nil, err
	}
	committed, err := c.Committed(ctx, redriveGroupPrefix+r.queue)
	if _, isNew := errors.AsType[admin.MissingGroupError](err); err != nil && !isNew {
		return nil, err
	}
	spans, _, err := spansFrom(ctx, c, admin.Origin{Kind: admin.FromStart}, partitions, true)
	for tp, s := range spans {
		if next, has := committed[tp]; has && next < s.next {
			notef(r.notices, "klamm: offsets %d to %d of %s were deleted before they could be redriven", next, s.next-1, tp)
		} else if has {
			spans[tp] = span{next, s.end}
		}
	}
	return spans, err
}

// step redrives one fetch of letters, and returns the offset before which all are dealt with.
func (r *redrive) step(ctx context.Context, tp admin.TopicPartition, s span) (next int64, err error) {
	if s.next >= s.end {
		return s.next, ctx.Err()
	}
	letters, next, err := r.logs.read(ctx, tp, s.next, true)
	if err != nil {
		return s.next, err
	}
	next = min(next, s.end)
	var queued []numberedRecord
	for _, letter := range letters {
		if letter.Offset >= next || r.hasEnough() {
			next = min(next, letter.Offset)
			break
		}
		var record *kgo.Record
		if record, err = r.restore(ctx, letter); record != nil {
			queued, r.total = append(queued, numberedRecord{Record: record, line: letter.Offset}), r.total+1
			if !r.dryRun {
				err = r.sender.add(ctx, record, letter.Offset)
			}
		}
		if _, missing := errors.AsType[missingOriginalError](err); missing && r.skipMissing {
			notef(r.notices, "klamm: passed over the letter at offset %d of %s: %s", letter.Offset, tp, escape(err.Error()))
			err = nil
		} else if err != nil {
			if next = letter.Offset; missing {
				err = fmt.Errorf("%w; --skip-missing passes over such letters", err)
			}
			break
		}
	}
	err = cmp.Or(r.sender.flush(ctx), err) // A failure here is of an earlier letter.
	if failed, ok := errors.AsType[lineError](err); ok {
		next, err = failed.number, failed.cause
		if unknown, ok := errors.AsType[unansweredError](err); ok {
			err = fmt.Errorf("%w; it and some after it may have been sent, and the next run sends them again", unknown.cause)
		}
	}
	for _, record := range queued {
		if record.line < next {
			r.sent[admin.TopicPartition{Topic: record.Topic, Partition: record.Partition}]++
		}
	}
	if err != nil {
		err = fmt.Errorf("cannot redrive the letter at offset %d of %s: %w", next, tp, err)
	}
	return next, err
}

// commit records progress, even after a signal.
func (r *redrive) commit(ctx context.Context, tp admin.TopicPartition, next int64) error {
	if r.dryRun {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), r.cluster.timeout)
	defer cancel()
	var offsets kadm.Offsets
	offsets.AddOffset(tp.Topic, tp.Partition, next, -1)
	group := redriveGroupPrefix + r.queue
	return r.cluster.RetryCoordinator(ctx, func() error {
		responses, err := r.cluster.admin.CommitOffsets(ctx, group, offsets)
		if err = r.cluster.GroupError("commit the offsets of", group, cmp.Or(err, responses.Error()), ""); err != nil {
			return fmt.Errorf("%w; the next run may send the last records again", err)
		}
		return nil
	})
}

func (r *redrive) report(w io.Writer, asJSON bool) (err error) {
	rows, total := []redriven{}, 0
	t := newTable("TOPIC", "PARTITION", "RECORDS")
	for _, tp := range admin.SortedPartitions(r.sent) {
		row := redriven{tp.Topic, tp.Partition, r.sent[tp]}
		rows, total = append(rows, row), total+int(row.Records)
		t.row(row.Topic, optionalCell(&row.Partition), optionalCell(&row.Records))
	}
	if asJSON {
		err = writeJSON(w, rows)
	} else if total > 0 {
		err = t.write(w)
	}
	switch {
	case total == 0:
		notef(r.notices, "Topic %s has no dead letters of queue %s to redrive.", escape(r.topic), escape(r.queue))
	case r.dryRun:
		notef(r.notices, "Dry run: nothing was changed. %s would go back, and every group that reads these topics would see them again.", counted(total, "record"))
	default:
		notef(r.notices, "Sent %s back. Every group that reads these topics sees them again, not only %s.", counted(total, "record"), escape(r.queue))
	}
	return err
}
