package cli

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/internal/admin"
	"github.com/klamm-io/klamm/internal/bench"
)

const (
	defaultBenchRecords    = 1_000_000
	defaultBenchDuration   = 10 * time.Second
	defaultBenchPartitions = 3
	maxBenchProducers      = 1024
	maxBenchLinger         = time.Minute // The client library's limit.
)

type benchFlags struct {
	cluster  clusterFlags
	producer producerFlags
	shape    topicShape
	config   bench.Config
	linger   time.Duration
	json     bool
}

func newBenchCommand() *cobra.Command {
	var f benchFlags
	cmd := &cobra.Command{
		Use:   "bench",
		Short: "Measure the throughput and latency of a cluster",
		Long: `Measure any cluster that speaks the Kafka protocol. Producers write while a consumer
follows, which gives the write throughput and two latencies: until a record is
acknowledged, and until it is read. Then the records are read again, which gives
the read throughput. The run makes and deletes a topic, unless --topic names one.

At full speed, latency is mostly time spent in the producers' own queues. To
measure latency, set --rate: each record is then timed from when it was due.`,
		Example: `  klamm bench
  klamm bench --rate 5000 --duration 30s
  klamm bench -b kafka:9092 -n 2000000 --size 1024 -p 12 -r 3 --producers 4 --json`,
		Args: noArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return f.run(cmd) },
	}
	f.cluster.register(cmd)
	f.producer.register(cmd)
	f.shape.register(cmd, defaultBenchPartitions)
	flags := cmd.Flags()
	flags.StringVarP(&f.config.Topic, "topic", "t", "", "write to this existing `topic`, and leave the records in it")
	flags.IntVar(&f.config.RecordBytes, "size", 256, "size of each record in `bytes`")
	flags.Int64VarP(&f.config.Records, "count", "n", 0, "records to write (default 1000000 without --rate)")
	flags.DurationVarP(&f.config.Duration, "duration", "d", 0, "write for this long instead (default 10s with --rate)")
	flags.Int64Var(&f.config.Rate, "rate", 0, "records a second over all producers (default: as fast as possible)")
	flags.IntVar(&f.config.Producers, "producers", 1, "clients that write at once")
	flags.DurationVar(&f.linger, "linger", 0, "time that a producer waits to fill a batch")
	flags.BoolVar(&f.json, "json", false, "print JSON")
	cmd.AddCommand(newBenchQueueCommand())
	return cmd
}

// parse checks the flags and fills in what they imply.
func (f *benchFlags) parse(cmd *cobra.Command) error {
	config := &f.config
	var err error
	config.ProducerOptions, err = f.producer.options()
	err = cmp.Or(err, f.shape.parse(cmd),
		exclusive(cmd, "count", "duration"),
		exclusive(cmd, "topic", "partitions", "replicas", "config"),
		positive(cmd, "count", config.Records),
		positive(cmd, "duration", config.Duration),
		positive(cmd, "rate", config.Rate),
		between("size", config.RecordBytes, bench.MinRecordBytes, maxLineBytes),
		between("producers", config.Producers, 1, maxBenchProducers),
		between("linger", f.linger, 0, maxBenchLinger))
	if err != nil {
		return err
	}
	switch {
	case config.Records > 0 || config.Duration > 0:
	case config.Rate > 0:
		config.Duration = defaultBenchDuration
	default:
		config.Records = defaultBenchRecords
	}
	config.ProducerOptions = append(config.ProducerOptions, kgo.ProducerLinger(f.linger))
	config.Timeout = f.cluster.timeout + f.linger
	return nil
}

func (f *benchFlags) run(cmd *cobra.Command) error {
	ctx := cmd.Context()
	if err := f.parse(cmd); err != nil {
		return err
	}
	c, err := f.cluster.connect(ctx)
	if err != nil {
		return err
	}
	defer c.close()
	if err := c.checkAdvertised(ctx); err != nil {
		return err
	}

	if f.config.Topic == "" {
		var remove func()
		if f.config.Topic, remove, err = makeBenchTopic(cmd, c, &f.shape); err != nil {
			return err
		}
		defer remove()
	}
	if f.config.Offsets, err = benchOffsets(ctx, c, f.config.Topic); err != nil {
		return err
	}

	progress := newProgress(cmd.ErrOrStderr())
	f.config.NewClient, f.config.Progress = c.newClient, func(at bench.Progress) { showBenchProgress(progress, at) }
	result, err := bench.Run(ctx, f.config)
	progress.clear()
	if err != nil {
		return explainBenchFailure(c, err)
	}
	return f.report(result).write(cmd.OutOrStdout(), f.json)
}

// makeBenchTopic runs to its end even if the command is interrupted: a topic whose
// creation was abandoned might exist and never be deleted.
func makeBenchTopic(cmd *cobra.Command, c *cluster, shape *topicShape) (name string, remove func(), err error) {
	name, lasting := "klamm-bench-"+strings.ToLower(rand.Text()[:10]), context.WithoutCancel(cmd.Context())
	remove = func() {
		ctx, cancel := context.WithTimeout(lasting, c.timeout)
		defer cancel()
		verdicts, err := deleteTopics(ctx, c, name)
		if err = cmp.Or(err, errors.Join(verdicts...)); err != nil {
			printError(cmd.ErrOrStderr(), fmt.Errorf("topic %s is left behind: %w", name, err))
		}
	}
	ctx, cancel := context.WithTimeout(lasting, c.timeout)
	defer cancel()
	verdicts, err := shape.create(ctx, c, name)
	return name, remove, cmp.Or(err, errors.Join(verdicts...))
}

// benchOffsets returns the end of each partition, once all have leaders.
func benchOffsets(ctx context.Context, c *cluster, topic string) (map[int32]int64, error) {
	ctx, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	partitions, err := c.awaitTopic(ctx, topic, false)
	if err != nil {
		return nil, err
	}
	ends, err := c.Offsets(ctx, c.admin.ListEndOffsets, admin.PartitionsOf(topic, partitions))
	offsets := make(map[int32]int64, len(ends))
	for tp, end := range ends {
		offsets[tp.Partition] = end
	}
	return offsets, err
}

func explainBenchFailure(c *cluster, err error) error {
	switch unreachable := c.dials.Failure(); {
	case errors.Is(err, kerr.MessageTooLarge):
		return fmt.Errorf("%w; raise the topic's limit with --config max.message.bytes=BYTES", err)
	case errors.Is(err, kerr.OffsetOutOfRange):
		return fmt.Errorf("%w; the topic's retention must keep all records of a run", err)
	case errors.Is(err, bench.ErrStalled) && unreachable != nil:
		return fmt.Errorf("%w: %w", err, unreachable)
	default:
		return err
	}
}
