package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/admin"
)

// trim is what becomes of the start of one partition.
type trim struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	OldStart  int64  `json:"old_start"`
	// NewStart is null beside an Error, since a request that failed may yet have taken effect.
	NewStart *int64 `json:"new_start"`
	End      int64  `json:"end"`
	Error    string `json:"error,omitempty"`
}

func newTopicTrimCommand(flags *adminFlags) *cobra.Command {
	var before string
	var first admin.Origin
	var chosen []int32
	var dryRun bool
	cmd := &cobra.Command{
		Use:        "trim TOPIC --before POSITION",
		SuggestFor: []string{"delete-records", "purge", "truncate"},
		Short:      "Delete the oldest records of a topic",
		Long: `Delete the records before a position, for good. The others keep their offsets.

--before says which record is the first to stay in each partition:
  end                    none that is there now
  42                     the one at this offset, which the partition must have reached
  -10                    the one ten offsets before the end
  2026-01-31T09:30:00Z   the first stamped at or after this time
  15m, 2h, 7d            the same, this long ago

The topic's cleanup.policy must include delete.`,
		Example: `  klamm topic trim orders --before 7d --dry-run
  klamm topic trim orders -p 2 --before 1042
  klamm topic trim orders --before end`,
		Args: cobra.MatchAll(topicArgs, atMost(1)),
		// A wrong position is refused before anyone is asked to confirm it.
		PreRunE: func(*cobra.Command, []string) (err error) {
			if before == "" {
				return usagef("say how much to delete: give --before")
			}
			first, err = parseOrigin("before", before, time.Now())
			return err
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			return flags.use(cmd.Context(), func(ctx context.Context, c *cluster) error {
				trims, err := planTrim(ctx, c, args[0], chosen, first)
				if err != nil {
					return err
				}
				if dryRun {
					defer notef(cmd.ErrOrStderr(), "Dry run: nothing was changed.")
				} else {
					err = applyTrim(ctx, c, trims)
				}
				return cmp.Or(err, flags.show(cmd, trims, trimTable(trims)))
			})
		},
	}
	cmd.Flags().StringVar(&before, "before", "", "`position` of the first record to keep: end, OFFSET, -N, a time or an age")
	cmd.Flags().Int32SliceVarP(&chosen, "partition", "p", nil, "only these partitions, as `0,1,...`")
	cmd.Flags().Lookup("partition").DefValue = "" // Or help shows "(default [])".
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "print where the partitions would start, and change nothing")
	return cmd
}

// planTrim fixes the new starts as offsets, so that a retry deletes nothing that has arrived since.
func planTrim(ctx context.Context, c *cluster, topic string, chosen []int32, first admin.Origin) ([]trim, error) {
	details, partitions, err := c.Partitions(ctx, []string{topic}, chosen)
	if err != nil {
		return nil, err
	}
	if details[topic].IsInternal {
		return nil, fmt.Errorf("topic %q is internal, and only its coordinators remove its records", topic)
	}
	for _, tp := range partitions {
		if details[topic].Partitions[tp.Partition].Leader < 0 {
			return nil, fmt.Errorf("%s has no leader, so nothing was deleted; bring its broker back, or choose the others with --partition", tp)
		}
	}
	starts, err := c.Offsets(ctx, c.admin.ListStartOffsets, partitions)
	if err != nil {
		return nil, err
	}
	ends, err := c.Offsets(ctx, c.admin.ListEndOffsets, partitions)
	if err != nil {
		return nil, err
	}
	wanted := starts
	if first.Kind == admin.FromTime {
		if wanted, err = c.OffsetsAt(ctx, first.Value, partitions); err != nil {
			return nil, err
		}
	}
	trims := make([]trim, len(partitions))
	for i, tp := range partitions {
		start := wanted[tp]
		switch first.Kind {
		case admin.FromStart, admin.FromTime:
			// If every record is older, the search gives the end as it is a moment later, past records that it has not seen.
			start = min(start, ends[tp])
		case admin.FromTail:
			start = ends[tp] - first.Value
		case admin.FromOffset:
			// To take it for the end would empty a partition over a slip of the finger.
			if start = first.Value; start > ends[tp] {
				return nil, fmt.Errorf("%s ends at %d, short of offset %d, so nothing was deleted; "+
					"each partition has its own offsets, and --before end deletes all records", tp, ends[tp], start)
			}
		}
		trims[i] = trim{Topic: topic, Partition: tp.Partition, OldStart: starts[tp], NewStart: new(max(start, starts[tp])), End: ends[tp]}
	}
	return trims, nil
}

// applyTrim gives each trim its outcome, and returns the first failure.
func applyTrim(ctx context.Context, c *cluster, trims []trim) (first error) {
	var offsets kadm.Offsets
	for _, t := range trims {
		offsets.AddOffset(t.Topic, t.Partition, *t.NewStart, -1)
	}
	failures := make([]error, len(trims))
	_ = admin.Retry(ctx, func() error { // Each partition's last error is kept.
		deleter := kadm.NewClient(c.client)
		deleter.SetTimeoutMillis(timeoutMillis(ctx))
		responses, err := deleter.DeleteRecords(ctx, offsets)
		for i, t := range trims {
			if _, pending := offsets.Lookup(t.Topic, t.Partition); !pending {
				continue
			}
			response, answered := responses.Lookup(t.Topic, t.Partition)
			if !answered {
				response.Err = c.Explain(admin.Unanswered(err))
			}
			if failures[i] = response.Err; response.Err == nil {
				*t.NewStart = response.LowWatermark
			}
			if !kerr.IsRetriable(response.Err) {
				offsets.Delete(t.Topic, t.Partition)
			}
		}
		if i := slices.IndexFunc(failures, kerr.IsRetriable); i >= 0 {
			return failures[i]
		}
		return nil
	})
	for i, err := range failures {
		if err != nil {
			err = explainTrim(err)
			trims[i].NewStart, trims[i].Error = nil, err.Error()
			first = cmp.Or(first, fmt.Errorf("cannot trim %s: %w", admin.TopicPartition{Topic: trims[i].Topic, Partition: trims[i].Partition}, err))
		}
	}
	return first
}

// explainTrim says what the response has no room for.
func explainTrim(err error) error {
	switch {
	case errors.Is(err, kerr.PolicyViolation):
		return admin.WithMessage(err, "the topic's cleanup.policy does not include delete")
	case errors.Is(err, kerr.RequestTimedOut):
		return admin.WithMessage(err, "not every replica confirmed it in time, though the records may be gone")
	default:
		return admin.WithMessage(err, "")
	}
}

func trimTable(trims []trim) *table {
	t := newTable("TOPIC", "PARTITION", "OLD-START", "NEW-START", "END", "ERROR")
	for _, p := range trims {
		t.row(p.Topic, optionalCell(&p.Partition), optionalCell(&p.OldStart), optionalCell(p.NewStart), optionalCell(&p.End), p.Error)
	}
	t.dropIfEmpty("ERROR")
	return t
}
