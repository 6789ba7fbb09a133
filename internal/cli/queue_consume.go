package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/admin"
	"github.com/klamm-io/klamm/internal/sleep"
)

// queueFetchRecords bounds what is printed between two acknowledgements, and so
// what a kill or a closed pipe costs a delivery.
const queueFetchRecords = 500

// queueConsume is one run of the command.
type queueConsume struct {
	printerFlags
	follow, release, reject bool
	from                    string

	member  *queueMember
	printer *recordPrinter
}

func newQueueConsumeCommand(flags *groupFlags) *cobra.Command {
	var q queueConsume
	cmd := &cobra.Command{
		Use:   "consume QUEUE TOPIC...",
		Short: "Take records from a queue and print them",
		Long: `Join a queue, print records, and accept each once its line has been written out.
The command ends when the queue has nothing for it. With -n it takes no more than
that from the queue. A pipe takes more than its reader may read: use -n, not head.

--release looks without consuming: the records are held until the command ends,
and then go back. That uses up one of each record's deliveries.

A new queue begins at the end of each partition, unless its settings say otherwise.
--from takes the positions of 'klamm consume'. It applies only where the queue has
no start offset yet, and then the queue must have no other members.`,
		Example: `  klamm queue consume mailer emails --from start
  klamm queue consume mailer emails --follow --json
  klamm queue consume mailer emails -n 5 --release --meta
  klamm queue consume mailer emails -n 1 --reject`,
		Args: func(cmd *cobra.Command, args []string) error {
			return cmp.Or(groupArgs(cmd, args[:min(1, len(args))]), topicArgs(cmd, args[min(1, len(args)):]))
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			q.json = flags.json
			return q.run(cmd, &flags.clusterFlags, args[0], args[1:])
		},
	}
	q.register(cmd)
	cmd.Flags().BoolVarP(&q.follow, "follow", "f", false, "wait for records instead of stopping when there are none")
	cmd.Flags().StringVar(&q.from, "from", "", "`position` at which a new queue begins: start, end, OFFSET, -N, a time or an age")
	cmd.Flags().BoolVar(&q.release, "release", false, "give the records back at the end instead of accepting them")
	cmd.Flags().BoolVar(&q.reject, "reject", false, "reject the records instead of accepting them")
	return cmd
}

func (q *queueConsume) run(cmd *cobra.Command, flags *clusterFlags, queue string, topics []string) (err error) {
	ctx, notices := cmd.Context(), cmd.ErrOrStderr()
	var from *admin.Origin
	if cmd.Flags().Changed("from") {
		from = new(admin.Origin)
		if *from, err = parseOrigin("from", q.from, time.Now()); err != nil {
			return err
		}
	}
	q.printer, err = q.newPrinter(cmd)
	// Following would see the held records expire and return until they had no deliveries left.
	if err := cmp.Or(err, exclusive(cmd, "release", "reject", "follow")); err != nil {
		return err
	}
	c, err := flags.connect(ctx)
	if err != nil {
		return err
	}
	defer c.close()
	if err := prepareQueue(ctx, c, queue, topics, from, notices); err != nil {
		return err
	}
	q.member = newQueueMember(c, queue, topics)
	defer q.member.leave(ctx)
	err = q.read(ctx, notices)
	if errors.Is(err, errEnough) || q.follow && errors.Is(err, context.Canceled) {
		return nil
	}
	return err
}

// prepareQueue checks the names, and sets the start offsets that are missing if from is not nil.
func prepareQueue(ctx context.Context, c *cluster, queue string, topics []string, from *admin.Origin, notices io.Writer) error {
	ctx, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	if c.Lacks(ctx, kmsg.ShareFetch) {
		return errors.New("the cluster does not offer share groups")
	}
	_, partitions, err := c.Partitions(ctx, topics, nil)
	if err != nil {
		return err
	}
	var places []admin.PartitionLag
	if err = c.Queues(ctx, queue)[0].Err; err == nil {
		places, err = c.QueuePlaces(ctx, queue)
	}
	_, isNew := errors.AsType[admin.MissingGroupError](err)
	if err != nil && !isNew {
		return err
	}
	if from == nil {
		if isNew {
			notef(notices, "klamm: queue %q is new, and begins where its share.auto.offset.reset says, by default at the end; 'klamm queue reset' moves it", queue)
		}
		return nil
	}
	starts, all := admin.StartsOf(places), len(partitions)
	partitions = slices.DeleteFunc(partitions, func(tp admin.TopicPartition) bool { _, begun := starts[tp]; return begun })
	if begun := all - len(partitions); begun > 0 {
		notef(notices, "klamm: --from does not apply to the %s in which the queue has a start offset; 'klamm queue reset' moves those", counted(begun, "partition"))
	}
	if len(partitions) == 0 {
		return nil
	}
	spans, _, err := spansFrom(ctx, c, *from, partitions, false)
	if err != nil {
		return err
	}
	var offsets kadm.Offsets
	for tp, s := range spans {
		offsets.AddOffset(tp.Topic, tp.Partition, s.next, -1)
	}
	return c.SetStarts(ctx, queue, offsets)
}

// read takes rounds until one that waited has brought nothing.
func (q *queueConsume) read(ctx context.Context, notices io.Writer) error {
	var wait time.Duration // None while records keep coming, so that an idle broker holds up no other.
	var lastNotice string
	for lastGood := time.Now(); ctx.Err() == nil; {
		before := q.printer.count
		conclusive, err := q.round(ctx, wait, notices)
		moved := q.printer.count > before
		setback, passes := errors.AsType[queueSetbackError](err)
		switch {
		case err != nil && !passes:
			return err
		case err == nil && !moved && conclusive && wait > 0 && !q.follow:
			return ctx.Err()
		case err == nil || moved:
			lastGood, lastNotice = time.Now(), ""
		case !q.follow && time.Since(lastGood) >= q.member.cluster.timeout:
			return fmt.Errorf("gave up after %s: %w", q.member.cluster.timeout, setback.error)
		default:
			if notice := escape(err.Error()); q.follow && notice != lastNotice && time.Since(lastGood) >= admin.ReachTimeout {
				lastNotice = notice
				notef(notices, "klamm: %s; still trying", notice)
			}
			sleep.For(ctx, admin.RetryPause/2)
		}
		if wait = fetchWait; moved {
			wait = 0
		}
	}
	return ctx.Err()
}

// round fetches once from each leader, for wait in all. A session's first fetch is not
// conclusive: Kafka may answer it with nothing while it loads the partition.
func (q *queueConsume) round(ctx context.Context, wait time.Duration, notices io.Writer) (conclusive bool, err error) {
	leaders, setback := q.member.route(ctx)
	conclusive = true
	for _, s := range leaders {
		most, patience := int64(queueFetchRecords), wait/time.Duration(len(leaders))
		if q.count > 0 {
			most = min(most, q.count-q.printer.count)
		}
		if ctx.Err() != nil {
			return false, ctx.Err()
		}
		if s.epoch == 0 {
			conclusive, patience = false, 0
		}
		taken, fetchErr := q.member.fetch(ctx, s, int32(most), patience)
		printErr := q.print(taken)
		if err := q.settle(ctx, s, taken); err != nil {
			if !q.follow || printErr != nil {
				return false, err
			}
			notef(notices, "klamm: %s", escape(err.Error()))
		}
		if _, passes := errors.AsType[queueSetbackError](fetchErr); printErr != nil || fetchErr != nil && !passes {
			return false, cmp.Or(printErr, fetchErr)
		}
		setback = cmp.Or(setback, fetchErr)
	}
	return conclusive, setback
}

// settle leaves what is to be released to the end of the session.
func (q *queueConsume) settle(ctx context.Context, s *shareSession, taken []acquisition) error {
	switch {
	case q.release:
		return nil
	case q.reject:
		return q.member.acknowledge(ctx, s, taken, kgo.AckReject)
	default:
		return q.member.acknowledge(ctx, s, taken, kgo.AckAccept)
	}
}

// print notes in each of taken how many of its records have wholly left the process.
func (q *queueConsume) print(taken []acquisition) (err error) {
	var ends []int64
	for _, a := range taken {
		for i := 0; err == nil && i < len(a.records); i++ {
			err = q.printer.print(a.records[i])
			ends = append(ends, q.printer.printedBytes)
		}
	}
	err = cmp.Or(q.printer.out.Flush(), err)
	written, _ := slices.BinarySearch(ends, q.printer.sink.bytes+1)
	for i := range taken {
		taken[i].done = min(written, len(taken[i].records))
		written -= taken[i].done
	}
	return err
}
