package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/klamm-io/klamm/internal/admin"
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
	admin.Reset
	to     string
	dryRun bool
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
	cmd.Flags().Int32SliceVarP(&r.Partitions, "partition", "p", nil, "only these partitions of the named topics, as `0,1,...`")
	cmd.Flags().Lookup("partition").DefValue = "" // Or help shows "(default [])".
	cmd.Flags().BoolVar(&r.dryRun, "dry-run", false, "print the new offsets and change nothing")
	return cmd
}

// register declares the flags that say where to.
func (r *groupReset) register(cmd *cobra.Command, defaultTo string) {
	cmd.Flags().StringVar(&r.to, "to", defaultTo, "`position` to go on from: start, end, OFFSET, -N, a time or an age")
	cmd.Flags().Int64Var(&r.Shift, "shift", 0, "move each offset forward by `N`, or back by -N")
}

func (r *groupReset) parse(cmd *cobra.Command, args []string) error {
	r.Group, r.Topics = args[0], args[1:]
	switch {
	case len(r.Partitions) > 0 && len(r.Topics) == 0:
		return usagef("--partition needs a topic, as in '%s %s orders -p 0'", cmd.CommandPath(), r.Group)
	case cmd.Flags().Changed("shift"):
		return exclusive(cmd, "to", "shift")
	case !cmd.Flags().Changed("to") && r.to == "":
		return usagef("say where to: give --to or --shift")
	}
	target, err := parseOrigin("to", r.to, time.Now())
	r.Target = &target
	return err
}

func (r *groupReset) run(ctx context.Context, c *cluster, cmd *cobra.Command, flags *groupFlags) error {
	view := flags.lookUp(ctx, c, r.Group)
	r.Queue = flags.queues || view.Type == admin.ShareGroup
	_, isNew := errors.AsType[admin.MissingGroupError](view.Err)
	switch {
	case view.Err != nil && (!isNew || len(r.Topics) == 0 || r.Target == nil):
		return view.Err
	case len(view.Members) > 0 && !r.dryRun:
		return admin.LiveGroupError("reset", r.Group)
	}
	moves, err := r.plan(ctx, c, cmd.ErrOrStderr())
	if err != nil {
		return err
	}
	if !r.dryRun {
		if err := c.ApplyReset(ctx, r.Group, r.Queue, moves); err != nil {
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
		notef(notices, "Created group %s.", escape(r.Group))
	}
	return err
}

func (r *groupReset) plan(ctx context.Context, c *cluster, notices io.Writer) ([]admin.OffsetMove, error) {
	moves, leftOut, err := c.PlanReset(ctx, r.Reset)
	switch none, ok := errors.AsType[admin.NoOffsetsError](err); {
	case ok && none.ToShift:
		return nil, fmt.Errorf("%w; --to gives it some", err)
	case ok:
		return nil, fmt.Errorf("%w; name the topics to give it some with --to", err)
	case leftOut > 0:
		notef(notices, "klamm: left out %s in which the group has no offset to shift", counted(leftOut, "partition"))
	}
	return moves, err
}

func writeOffsetMoves(w io.Writer, moves []admin.OffsetMove, asJSON bool) error {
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
