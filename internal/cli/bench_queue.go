package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/klamm-io/klamm/internal/admin"
	"github.com/klamm-io/klamm/internal/bench"
)

const (
	maxBenchConsumers    = 1024
	maxBenchQueueRecords = 1_000_000_000
	maxBenchFetch        = 1_000_000
	maxBenchWork         = 10 * time.Second
	// With --work a consumer takes few records, or some would hold all that a partition gives out and the rest none.
	workingMaxRecords = 10
)

type benchQueueFlags struct {
	cluster  clusterFlags
	shape    topicShape
	config   bench.QueueConfig
	settings []string
	json     bool
}

func newBenchQueueCommand() *cobra.Command {
	var f benchQueueFlags
	cmd := &cobra.Command{
		Use:   "queue",
		Short: "Measure how fast a share group works through a topic",
		Long: `Fill a new topic, and time a share group that accepts every record. The clock runs
from when all consumers have joined until the last acknowledgement is confirmed.
With --work, the rate is compared with that of consumers that never wait for the
broker. The run deletes its topic and its group.`,
		Example: `  klamm bench queue
  klamm bench queue --consumers 50 --work 10ms
  klamm bench queue --consumers 50 --work 10ms --key-count 10000 --order-by-key`,
		Args: noArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return f.run(cmd) },
	}
	f.cluster.register(cmd)
	f.shape.register(cmd, 1)
	flags := cmd.Flags()
	flags.IntVar(&f.config.RecordBytes, "size", 256, "size of each record in `bytes`")
	flags.Int64VarP(&f.config.Records, "count", "n", 0, "records to work through (default 1000000, or 10 seconds' worth with --work)")
	flags.IntVar(&f.config.Consumers, "consumers", 8, "members of the group")
	flags.DurationVar(&f.config.Work, "work", 0, "time that a consumer spends on each record")
	flags.Int64Var(&f.config.Keys, "key-count", 0, "number of keys that the records take in turn (default: no keys)")
	flags.BoolVar(&f.config.Ordered, "order-by-key", false, "have the group keep each key in order, and check that it does")
	flags.IntVar(&f.config.MaxRecords, "max-records", 0, "records that a consumer asks for at once (default 500, or 10 with --work)")
	flags.BoolVar(&f.config.Strict, "strict", false, "take no more than --max-records, even if that splits a batch (default with --work)")
	flags.StringArrayVar(&f.settings, "group-config", nil, "group setting as `key=value`; repeat for more")
	flags.BoolVar(&f.json, "json", false, "print JSON")
	return cmd
}

// parse checks the flags, fills in what they imply and returns the group's settings.
func (f *benchQueueFlags) parse(cmd *cobra.Command) ([]kadm.AlterConfig, error) {
	config := &f.config
	settings := append([]string{"share.auto.offset.reset=earliest"}, f.settings...)
	if config.Ordered {
		if settings = append(settings, "klamm.share.order.by.key=true"); config.Keys == 0 {
			return nil, usagef("--order-by-key needs --key-count")
		}
	}
	records, maxRecords := int64(defaultBenchRecords), 500
	if config.Work > 0 {
		records, maxRecords = min(records, int64(config.Consumers)*int64(defaultBenchDuration/config.Work)), workingMaxRecords
		config.Strict = config.Strict || !cmd.Flags().Changed("strict")
	}
	changes, err := parseConfigChanges(settings, nil)
	err = cmp.Or(err, f.shape.parse(cmd),
		positive(cmd, "count", config.Records), positive(cmd, "key-count", config.Keys), positive(cmd, "max-records", config.MaxRecords))
	config.Records, config.MaxRecords, config.Timeout = cmp.Or(config.Records, records), cmp.Or(config.MaxRecords, maxRecords), f.cluster.timeout
	return changes, cmp.Or(err,
		between("size", config.RecordBytes, bench.MinRecordBytes, maxLineBytes),
		between("consumers", config.Consumers, 1, maxBenchConsumers),
		between("work", config.Work, 0, maxBenchWork),
		between("count", config.Records, 1, maxBenchQueueRecords),
		between("max-records", config.MaxRecords, 1, maxBenchFetch))
}

func (f *benchQueueFlags) run(cmd *cobra.Command) error {
	ctx := cmd.Context()
	settings, err := f.parse(cmd)
	if err != nil {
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
	name, removeTopic, err := makeBenchTopic(cmd, c, &f.shape)
	if err != nil {
		return err
	}
	defer removeTopic()
	partitions, err := benchOffsets(ctx, c, name)
	if err == nil {
		err = configureBenchGroup(ctx, c, name, settings)
	}
	if err != nil {
		return err
	}
	defer func() {
		if err := removeBenchGroup(ctx, c, name, settings); err != nil {
			printError(cmd.ErrOrStderr(), fmt.Errorf("group %s is left behind: %w", name, err))
		}
	}()

	progress := newProgress(cmd.ErrOrStderr())
	f.config.Topic, f.config.Group = name, name
	f.config.NewClient, f.config.Progress = c.newClient, func(at bench.Progress) { showBenchProgress(progress, at) }
	result, err := bench.RunQueue(ctx, f.config)
	progress.clear()
	if err != nil {
		return explainBenchFailure(c, err)
	}
	return benchQueueReport{
		Partitions: len(partitions), Consumers: f.config.Consumers, WorkMs: f.config.Work.Seconds() * 1000, Keys: f.config.Keys,
		OrderByKey: f.config.Ordered, MaxRecords: f.config.MaxRecords, Strict: f.config.Strict, QueueResult: result,
	}.write(cmd.OutOrStdout(), f.json)
}

// configureBenchGroup runs to its end even if ctx is cancelled, so that its caller knows what to undo.
func configureBenchGroup(ctx context.Context, c *cluster, group string, changes []kadm.AlterConfig) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), c.timeout)
	defer cancel()
	err := alterGroupSettings(ctx, c, group, changes)
	if err == nil {
		c.Spread(ctx)
	}
	return err
}

// removeBenchGroup also deletes the group's settings, which would outlive it.
func removeBenchGroup(ctx context.Context, c *cluster, group string, settings []kadm.AlterConfig) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), c.timeout)
	defer cancel()
	err := c.DeleteGroup(ctx, group)
	if _, missing := errors.AsType[admin.MissingGroupError](err); missing {
		err = nil
	}
	undo := make([]kadm.AlterConfig, len(settings))
	for i, s := range settings {
		undo[i] = kadm.AlterConfig{Op: kadm.DeleteConfig, Name: s.Name}
	}
	return cmp.Or(err, alterGroupSettings(ctx, c, group, undo))
}

// benchQueueReport is a result with the settings that it depends on.
type benchQueueReport struct {
	Partitions int     `json:"partitions"`
	Consumers  int     `json:"consumers"`
	WorkMs     float64 `json:"work_ms"`
	Keys       int64   `json:"keys"`
	OrderByKey bool    `json:"order_by_key"`
	MaxRecords int     `json:"max_records"`
	Strict     bool    `json:"strict"`
	bench.QueueResult
}

func (r benchQueueReport) write(w io.Writer, asJSON bool) error {
	if asJSON {
		return writeJSON(w, r)
	}
	t := newTable()
	t.row("Records:", fmt.Sprintf("%d of %d bytes, %d redelivered", r.Records, r.RecordBytes, r.Redelivered))
	t.row("Settings:", fmt.Sprintf("partitions %d, consumers %d, work %g ms, keys %d, order by key %t, max records %d, strict %t",
		r.Partitions, r.Consumers, r.WorkMs, r.Keys, r.OrderByKey, r.MaxRecords, r.Strict))
	t.row("Rate:", fmt.Sprintf("%.0f records/s, %.2f MB/s, for %.2f seconds", r.Consume.RecordsPerSecond, r.Consume.MBPerSecond, r.Consume.Seconds))
	if r.IdealRate > 0 {
		t.row("Ideal:", fmt.Sprintf("%.0f records/s, of which the rate is %.1f%%", r.IdealRate, 100*r.ShareOfIdeal))
	}
	return t.write(w)
}
