package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/internal/admin"
	"github.com/klamm-io/klamm/internal/partitioner"
)

type produceFlags struct {
	cluster  clusterFlags
	producer producerFlags
	txn      produceTxn

	key          string
	keySeparator string
	headers      []string
	partition    int32
	json         bool
	repartition  bool
}

func newProduceCommand() *cobra.Command {
	var f produceFlags
	cmd := &cobra.Command{
		Use:   "produce TOPIC",
		Short: "Write the lines of standard input to a topic",
		Long: `Write each line of standard input to a topic as one record. The topic is created
if the broker creates topics on first use.

A line ends with LF or CRLF, or with the input, and may be up to 64 MiB long. An
empty line is a record with an empty value, except with --key-separator or
--json, which skip it. For binary data or values with line breaks, use --json: it
reads what 'klamm consume --json' prints.

The first line that cannot be read or that the broker refuses ends the command,
after all lines before it have been written.

With --transactional-id, the whole input is one transaction. It is committed when
the input ends, and aborted by any error or by Ctrl-C. Another producer that uses
the same id is fenced.`,
		Example: `  echo hello | klamm produce greetings
  klamm produce orders --key-separator : -H source=import < orders.txt
  echo '{"key":"ada","value":null}' | klamm produce users --json
  klamm produce orders --transactional-id import --transaction-timeout 10m < orders.txt
  klamm consume orders --json | klamm produce orders -b other:9092 --json`,
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) > 1 {
				return errors.New("name one topic; the records come from standard input")
			}
			return topicArgs(cmd, args)
		},
		RunE: func(cmd *cobra.Command, args []string) error { return f.run(cmd, args[0]) },
	}
	f.cluster.register(cmd)
	f.producer.register(cmd)
	f.txn.register(cmd)
	flags := cmd.Flags()
	flags.StringVarP(&f.key, "key", "k", "", "give every record this key")
	flags.StringVar(&f.keySeparator, "key-separator", "", "split each line into key and value at the first `text`; \\t is a tab")
	flags.StringArrayVarP(&f.headers, "header", "H", nil, "add a header to every record, as `key=value`; repeat for more")
	flags.Int32VarP(&f.partition, "partition", "p", 0, "write to this partition (default: chosen by key)")
	flags.BoolVar(&f.json, "json", false, "read a JSON record from each line")
	flags.BoolVar(&f.repartition, "repartition", false, "with --json, ignore the partition that a line names")
	return cmd
}

func (f *produceFlags) run(cmd *cobra.Command, topic string) error {
	format, err := f.lineFormat(cmd, topic)
	if err != nil {
		return err
	}
	options, err := f.producer.options()
	if err := cmp.Or(err, f.txn.check(cmd, f.producer.acks)); err != nil {
		return err
	}
	c, err := f.cluster.connect(cmd.Context())
	if err != nil {
		return err
	}
	defer c.close()
	if format.partitions, err = prepareToProduce(cmd.Context(), c, topic); err != nil {
		return err
	}
	if cmd.Flags().Changed("partition") {
		if err := admin.CheckPartition(admin.TopicPartition{Topic: topic, Partition: f.partition}, format.partitions); err != nil {
			return err
		}
		format.partition = f.partition
	}
	sender, err := newRecordSender(c, topic, append(options, f.txn.options()...))
	if err != nil {
		return err
	}
	defer sender.close()

	typed := isTerminal(cmd.InOrStdin())
	write := func() error {
		if typed {
			notef(cmd.ErrOrStderr(), "Type one record a line. Ctrl-D ends.")
		}
		return produceLines(cmd.Context(), cmd.InOrStdin(), format, sender)
	}
	if f.txn.id != "" {
		return f.txn.run(cmd.Context(), c, sender.client, write)
	}
	err = write()
	if _, stopped := errors.AsType[interruptedError](err); stopped && typed {
		return nil // Someone who types has no unread input to lose.
	}
	return err
}

// prepareToProduce returns the topic's partition count once it exists.
func prepareToProduce(ctx context.Context, c *cluster, topic string) (int, error) {
	ctx, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	if err := c.checkAdvertised(ctx); err != nil {
		return 0, err
	}
	partitions, err := c.awaitTopic(ctx, topic, true)
	if _, missing := errors.AsType[admin.MissingTopicError](err); missing {
		return 0, fmt.Errorf("topic %q does not exist, and the broker did not create it; run 'klamm topic create %s'", topic, topic)
	}
	return partitions, err
}

// produceLines sends the input until it ends, a line fails or ctx is cancelled.
// In each case, what came before is written first.
func produceLines(ctx context.Context, input io.Reader, format lineFormat, sender *recordSender) error {
	ctx, stopReading := context.WithCancel(ctx)
	defer stopReading()
	lines := newLineReader(ctx, input, func() error { return sender.flush(ctx) })

	queueLine := func() error {
		line, err := lines.next(ctx)
		if err != nil || format.skips(line) {
			return err
		}
		record, err := format.parse(line)
		if err != nil {
			return lines.fail(err)
		}
		return sender.add(ctx, record, lines.number)
	}
	var err error
	for err == nil {
		err = queueLine()
	}

	// A failure here is of an earlier line, so it is the one to report.
	if err := sender.flush(ctx); err != nil {
		return err
	}
	_, lineFailed := errors.AsType[lineError](err)
	switch {
	case lineFailed:
		return err
	case errors.Is(err, io.EOF):
		return nil
	default:
		return interruptedError{fmt.Sprintf("; the input was written up to line %d", lines.number-1)}
	}
}

func (f *produceFlags) lineFormat(cmd *cobra.Command, topic string) (lineFormat, error) {
	separator, separatorErr := parseKeySeparator(cmd, f.keySeparator)
	headers, headersErr := parseKeyValues("header", f.headers)
	err := cmp.Or(separatorErr, headersErr,
		exclusive(cmd, "json", "key", "key-separator"),
		exclusive(cmd, "key", "key-separator"),
		exclusive(cmd, "repartition", "partition"))
	if err != nil {
		return lineFormat{}, err
	}
	if f.repartition && !f.json {
		return lineFormat{}, usagef("--repartition needs --json")
	}

	format := lineFormat{json: f.json, repartition: f.repartition, keySeparator: separator, partition: partitioner.Any, topic: topic}
	if cmd.Flags().Changed("key") {
		format.key = []byte(f.key)
	}
	for _, header := range headers {
		format.headers = append(format.headers, kgo.RecordHeader{Key: header.key, Value: []byte(header.value)})
	}
	return format, nil
}
