package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
)

const resetPositionsHelp = `--to says where the group goes on in each partition:
  start                  the oldest record
  end                    the next record to arrive
  42                     this offset
  -10                    ten offsets before the end
  2026-01-31T09:30:00Z   the first record stamped at or after this time
  15m, 2h, 7d            the same, this long ago

An offset that a partition does not hold becomes its start or its end.`

// groupReset is one run of the command.
type groupReset struct {
	to         string
	shift      int64
	partitions []int32
	dryRun     bool

	group  string
	topics []string
	target *origin // Nil for a shift.
	queue  bool    // The group is a share group, or is to be one.
}

// offsetMove is what a reset does to one partition.
type offsetMove struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	Old       *int64 `json:"old"`
	New       int64  `json:"new"`
	Lag       int64  `json:"lag"`
	// Clamped is "start" or "end" if what was asked for lies beyond that.
	Clamped string `json:"clamped,omitempty"`
}

func newGroupResetCommand(flags *groupFlags) *cobra.Command {
	var r groupReset
	cmd := &cobra.Command{
		Use:        "reset GROUP [TOPIC...]",
		SuggestFor: []string{"seek", "reset-offsets"},
		Short:      "Move the offsets of a group that has no members",
		Long: `Move the offsets of a group that has no members, in the named topics or in all
that it has offsets in. Naming topics for a group that does not exist creates it.

` + resetPositionsHelp,
		Example: `  klamm group reset billing --to start --dry-run
  klamm group reset billing orders --to 2026-01-31T09:30:00Z
  klamm group reset billing orders -p 2 --shift 1`,
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) > 1 {
				return cmp.Or(groupArgs(cmd, args[:1]), topicArgs(cmd, args[1:]))
			}
			return groupArgs(cmd, args)
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := r.parse(cmd, args); err != nil {
				return err
			}
			return flags.use(cmd.Context(), func(ctx context.Context, c *cluster) error {
				return r.run(ctx, c, cmd, flags)
			})
		},
	}
	r.register(cmd, "")
	cmd.Flags().Int32SliceVarP(&r.partitions, "partition", "p", nil, "only these partitions of the named topics, as `0,1,...`")
	cmd.Flags().Lookup("partition").DefValue = "" // Or help shows "(default [])".
	cmd.Flags().BoolVar(&r.dryRun, "dry-run", false, "print the new offsets and change nothing")
	return cmd
}

// register declares the flags that say where to.
func (r *groupReset) register(cmd *cobra.Command, defaultTo string) {
	cmd.Flags().StringVar(&r.to, "to", defaultTo, "`position` to go on from: start, end, OFFSET, -N, a time or an age")
	cmd.Flags().Int64Var(&r.shift, "shift", 0, "move each offset forward by `N`, or back by -N")
}

func (r *groupReset) parse(cmd *cobra.Command, args []string) error {
	r.group, r.topics = args[0], args[1:]
	switch {
	case len(r.partitions) > 0 && len(r.topics) == 0:
		return usagef("--partition needs a topic, as in '%s %s orders -p 0'", cmd.CommandPath(), r.group)
	case cmd.Flags().Changed("shift"):
		return exclusive(cmd, "to", "shift")
	case !cmd.Flags().Changed("to") && r.to == "":
		return usagef("say where to: give --to or --shift")
	}
	target, err := parseOrigin("to", r.to, time.Now())
	r.target = &target
	return err
}

func (r *groupReset) run(ctx context.Context, c *cluster, cmd *cobra.Command, flags *groupFlags) error {
	view := flags.lookUp(ctx, c, r.group)
	r.queue = flags.queues || view.Type == shareGroup
	_, isNew := errors.AsType[missingGroupError](view.err)
	switch {
	case view.err != nil && (!isNew || len(r.topics) == 0 || r.target == nil):
		return view.err
	case len(view.Members) > 0 && !r.dryRun:
		return liveGroupError("reset", r.group)
	}
	moves, err := r.plan(ctx, c, cmd.ErrOrStderr())
	if err != nil {
		return err
	}
	if !r.dryRun {
		if err := r.commit(ctx, c, moves); err != nil {
			return err
		}
	}
	err = writeOffsetMoves(cmd.OutOrStdout(), moves, flags.json)
	switch notices := cmd.ErrOrStderr(); {
	case len(view.Members) > 0:
		notef(notices, "Dry run: nothing was changed. The group has %s, which must stop before a reset.", counted(len(view.Members), "member"))
	case r.dryRun && isNew:
		notef(notices, "Dry run: nothing was changed. The group does not exist, and would be created.")
	case r.dryRun:
		notef(notices, "Dry run: nothing was changed.")
	case isNew:
		notef(notices, "Created group %s.", escape(r.group))
	}
	return err
}

func (r *groupReset) plan(ctx context.Context, c *cluster, notices io.Writer) ([]offsetMove, error) {
	committed, err := r.current(ctx, c)
	if err != nil {
		return nil, err
	}
	partitions, err := r.choose(ctx, c, committed, notices)
	if err != nil {
		return nil, err
	}
	starts, startsErr := c.offsets(ctx, c.admin.ListStartOffsets, partitions)
	var timed map[topicPartition]int64
	if startsErr == nil && r.target != nil && r.target.kind == fromTime {
		timed, err = c.offsetsAt(ctx, r.target.value, partitions)
	}
	if err := cmp.Or(startsErr, err); err != nil {
		return nil, err
	}
	ends, err := c.offsets(ctx, c.admin.ListEndOffsets, partitions)
	if err != nil {
		return nil, err
	}

	moves := make([]offsetMove, len(partitions))
	for i, tp := range partitions {
		move := offsetMove{Topic: tp.topic, Partition: tp.partition}
		old, has := committed[tp]
		if has {
			move.Old = &old
		}
		switch {
		case r.target == nil:
			move.New = old + min(r.shift, math.MaxInt64-old)
		case r.target.kind == fromStart:
			move.New = starts[tp]
		case r.target.kind == fromOffset:
			move.New = r.target.value
		case r.target.kind == fromTail:
			move.New = ends[tp] - r.target.value
		default:
			move.New = timed[tp]
		}
		if move.New < starts[tp] {
			move.New, move.Clamped = starts[tp], "start"
		} else if move.New > ends[tp] {
			move.New, move.Clamped = ends[tp], "end"
		}
		move.Lag = ends[tp] - move.New
		moves[i] = move
	}
	return moves, nil
}

// current returns the offsets to move from. A queue also reads topics in which it has none yet.
func (r *groupReset) current(ctx context.Context, c *cluster) (map[topicPartition]int64, error) {
	if !r.queue {
		return c.committed(ctx, r.group)
	}
	places, err := c.queuePlaces(ctx, r.group)
	if len(r.topics) == 0 {
		r.topics = topicsOfPlaces(places)
	}
	return startsOf(places), err
}

// choose returns the partitions to move, of which there is at least one.
func (r *groupReset) choose(ctx context.Context, c *cluster, committed map[topicPartition]int64, notices io.Writer) ([]topicPartition, error) {
	topics := r.topics
	if len(topics) == 0 {
		for _, tp := range sortedPartitions(committed) {
			topics = append(topics, tp.topic)
		}
		if topics = slices.Compact(topics); len(topics) == 0 {
			return nil, fmt.Errorf("group %q has no offsets; name the topics to give it some with --to", r.group)
		}
	}
	_, partitions, err := c.partitions(ctx, topics, r.partitions)
	if err != nil || r.target != nil {
		return partitions, err
	}
	all := len(partitions)
	partitions = slices.DeleteFunc(partitions, func(tp topicPartition) bool { _, has := committed[tp]; return !has })
	if len(partitions) == 0 {
		return nil, fmt.Errorf("group %q has no offsets there to shift; --to gives it some", r.group)
	}
	if len(partitions) < all {
		notef(notices, "klamm: left out %s in which the group has no offset to shift", counted(all-len(partitions), "partition"))
	}
	return partitions, nil
}

// commit can be repeated, since it sends offsets and not the shift.
func (r *groupReset) commit(ctx context.Context, c *cluster, moves []offsetMove) error {
	var offsets kadm.Offsets
	for _, move := range moves {
		offsets.AddOffset(move.Topic, move.Partition, move.New, -1)
	}
	if r.queue {
		return c.setStarts(ctx, r.group, offsets)
	}
	return c.retryCoordinator(ctx, func() error {
		responses, err := c.admin.CommitOffsets(ctx, r.group, offsets)
		if err = cmp.Or(err, responses.Error()); errors.Is(err, kerr.UnknownMemberID) || errors.Is(err, kerr.RebalanceInProgress) {
			return liveGroupError("reset", r.group)
		}
		if err = c.groupError("reset", r.group, err, ""); err != nil {
			return fmt.Errorf("%w; some offsets may have moved, as 'klamm group describe %s' shows", err, r.group)
		}
		return nil
	})
}

func writeOffsetMoves(w io.Writer, moves []offsetMove, asJSON bool) error {
	if asJSON {
		return writeJSON(w, moves)
	}
	t := newTable("TOPIC", "PARTITION", "OLD", "NEW", "LAG", "NOTE")
	for _, move := range moves {
		var note string
		if move.Clamped != "" {
			note = "clamped to the " + move.Clamped + " of the log"
		}
		t.row(move.Topic, optionalCell(&move.Partition), optionalCell(move.Old), optionalCell(&move.New), optionalCell(&move.Lag), note)
	}
	t.dropIfEmpty("NOTE")
	return t.write(w)
}
