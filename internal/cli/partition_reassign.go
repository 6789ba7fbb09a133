package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"

	"github.com/spf13/cobra"

	"github.com/klamm-io/klamm/internal/admin"
)

// reassignment is one run of "partition reassign".
type reassignment struct {
	*adminFlags
	partitions, replicas []int32
	file, rateText       string
	drain                int32
	list, cancel, all    bool
	wait, dryRun         bool

	topic        []string // Empty, or the one that was named.
	draining     bool
	rate         int64
	fromFile     map[admin.TopicPartition][]int32
	logDirs      map[admin.TopicPartition][]string
	out, notices io.Writer
}

func newReassignCommand(flags *adminFlags) *cobra.Command {
	r := &reassignment{adminFlags: flags}
	cmd := &cobra.Command{
		Use:        "reassign [TOPIC]",
		SuggestFor: []string{"move", "drain"},
		Short:      "Move replicas between brokers",
		Long: `Move replicas between brokers, or change how many there are. New replicas catch
up before old ones go, and clients carry on meanwhile. Say what to move with
--to, --file or --drain. A file has the format of Kafka's own tool:

  ` + planExample + `

Its "log_dirs" may name each replica's directory, or "any".

The cluster does the moving, so ending this command stops nothing; --cancel does.
--throttle waits, so that it can remove the throttle afterwards. Alone, --wait
and --throttle apply to the moves that are under way, and remove the throttles
that finished ones have left.`,
		Example: `  klamm partition reassign orders -p 0 --to 2,3,4 --wait
  klamm partition reassign --file plan.json --throttle 50MB
  klamm partition reassign --drain 1 --dry-run
  klamm partition reassign --list
  klamm partition reassign orders --cancel`,
		Args: optionalTopicArg,
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := r.parse(cmd, args); err != nil {
				return err
			}
			c, err := flags.connect(cmd.Context())
			if err != nil {
				return err
			}
			defer c.close()
			return r.run(cmd.Context(), c)
		},
	}
	f := cmd.Flags()
	numbersFlag(cmd, &r.partitions, "partition", "p", "only these partitions of the topic, as `0,1,...`")
	numbersFlag(cmd, &r.replicas, "to", "", "brokers that are to hold the partitions, preferred leader first, as `1,2,3`")
	f.StringVar(&r.file, "file", "", "read the plan from this `file`, or - for standard input")
	f.Int32Var(&r.drain, "drain", 0, "move every replica off the broker with this `id`")
	f.StringVar(&r.rateText, "throttle", "", "limit each broker's copying to this `rate` a second, such as 50MB, and wait")
	f.BoolVar(&r.wait, "wait", false, "show progress until the moves have finished")
	f.BoolVar(&r.dryRun, "dry-run", false, "print the plan and change nothing; with --json, --file reads it")
	f.BoolVar(&r.list, "list", false, "list the moves that are under way")
	f.BoolVar(&r.cancel, "cancel", false, "cancel the moves of the topic, of --file or of --all, and put the replicas back")
	f.BoolVar(&r.all, "all", false, "with --cancel, every move")
	return cmd
}

func (r *reassignment) parse(cmd *cobra.Command, args []string) (err error) {
	given := cmd.Flags().Changed
	r.topic, r.draining, r.out, r.notices = args, given("drain"), cmd.OutOrStdout(), cmd.ErrOrStderr()
	if err := cmp.Or(
		exclusive(cmd, "list", "to", "file", "drain", "cancel", "throttle", "wait", "dry-run"),
		exclusive(cmd, "cancel", "to", "drain", "throttle", "wait"),
		exclusive(cmd, "file", "to", "drain", "all"),
		exclusive(cmd, "drain", "to"),
	); err != nil {
		return err
	}
	named, planned := len(args) > 0, given("to") || given("file") || r.draining
	switch {
	case r.all && !r.cancel:
		return usagef("--all goes only with --cancel")
	case named && (given("file") || r.draining || r.all):
		return usagef("--file, --drain and --all take no topic, but got %q", args[0])
	case !named && (given("to") || given("partition")):
		return usagef("--to and --partition need a topic")
	case r.cancel && !named && !r.all && !given("file"):
		return usagef("say what to cancel: a topic, --file or --all")
	case !planned && !r.list && !r.cancel && (r.dryRun || !r.wait && !given("throttle")):
		return usagef("say what to move with --to, --file or --drain; --list shows what is moving")
	case given("file") && r.file == "":
		return usagef("--file is empty")
	}
	if err := checkReplicaList(r.replicas); err != nil {
		return usagef("--to: %w", err)
	}
	if given("throttle") {
		if r.rate, err = parseRate(r.rateText); err != nil {
			return err
		}
		r.wait = true
	}
	if r.file == "" {
		return nil
	}
	plan, err := readPlanFile(r.file, cmd.InOrStdin())
	if err == nil {
		r.fromFile, r.logDirs = plan.replicas, plan.logDirs
	}
	return err
}

func (r *reassignment) planned() bool { return r.replicas != nil || r.fromFile != nil || r.draining }

func (r *reassignment) run(ctx context.Context, c *cluster) error {
	short, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	moving, err := c.moves(short)
	if err != nil {
		return err
	}
	var moves []move
	if r.planned() && !r.cancel {
		moves, err = r.plan(short, c, moving)
	} else {
		moves, err = r.choose(short, c, moving)
	}
	if err != nil {
		return err
	}
	switch {
	case len(moves) > 0:
	case len(moving) == 0 && (r.cancel || !r.planned()):
		notef(r.notices, "No partition is moving.")
	case r.cancel || !r.planned():
		notef(r.notices, "None of those partitions is moving.")
	default:
		notef(r.notices, "Nothing needs to move.")
	}
	if !r.list && !r.dryRun {
		defer c.Spread(ctx)
	}
	switch {
	case r.list:
		return writeMoves(r.out, moves, r.json)
	case r.dryRun:
		defer notef(r.notices, "This was a dry run: nothing was changed.")
		return writeMoves(r.out, moves, r.json)
	case r.cancel:
		return errors.Join(r.cancelDirMoves(short, c), r.cancelMoves(short, c, moves))
	}
	return r.carryOut(ctx, c, moves)
}

func (r *reassignment) carryOut(ctx context.Context, c *cluster, moves []move) error {
	short, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	wantedDirs := dirMovesOf(moves)
	if err := c.announceDirs(short, wantedDirs, r.rate); err != nil {
		return err
	}
	started, refusals := r.start(short, c, moves)
	c.Spread(short)
	if refusals != nil && len(started) == 0 {
		return errors.Join(refusals, r.releaseIfThrottled(ctx, c, moves), c.finishDirMoves(ctx, wantedDirs, nil, r.rate, r.notices))
	}
	startedDirs, dirRefusals := c.startDirMoves(ctx, dirMovesOf(started))
	refusals = errors.Join(refusals, dirRefusals)
	// A reader that has left must not keep the throttle from being removed.
	printErr := writeMoves(r.out, started, r.json)
	if !r.wait {
		if len(started) > 0 {
			notef(r.notices, "Started moving %s. 'klamm partition reassign --wait' follows the progress.", counted(len(started), "partition"))
		}
		return cmp.Or(refusals, printErr)
	}
	refusals = errors.Join(refusals, c.finishDirMoves(ctx, wantedDirs, startedDirs, r.rate, r.notices))
	strayed, err := awaitMoves(ctx, c, started, r.rate, r.notices)
	if err != nil {
		return errors.Join(refusals, err)
	}
	return cmp.Or(errors.Join(refusals, strayed, r.release(ctx, c, moves)), printErr)
}

// choose picks among the moves that are under way.
func (r *reassignment) choose(ctx context.Context, c *cluster, moving map[admin.TopicPartition]move) ([]move, error) {
	var chosen placements
	var err error
	switch {
	case len(r.fromFile) > 0:
		chosen, err = c.placementsOf(ctx, admin.SortedPartitions(r.fromFile))
	case len(r.topic) > 0:
		chosen, err = c.selected(ctx, r.topic, r.partitions)
	case r.fromFile == nil:
		return sortedMoves(moving), nil
	}
	moving = maps.Clone(moving)
	maps.DeleteFunc(moving, func(tp admin.TopicPartition, _ move) bool {
		_, ok := chosen[tp]
		return !ok
	})
	return sortedMoves(moving), err
}

func (r *reassignment) start(ctx context.Context, c *cluster, moves []move) ([]move, error) {
	if r.rate > 0 && len(moves) > 0 {
		if err := c.throttle(ctx, moves, r.rate); err != nil {
			return nil, err
		}
		notef(r.notices, "Throttled to %s a second for each broker.", admin.Bytes(r.rate))
	}
	if !r.planned() || len(moves) == 0 {
		return moves, nil
	}
	return c.alterMoves(ctx, moves, false)
}

func (r *reassignment) cancelMoves(ctx context.Context, c *cluster, moves []move) (err error) {
	var canceled []move
	if len(moves) > 0 {
		canceled, err = c.alterMoves(ctx, moves, true)
	}
	printErr := writeMoves(r.out, canceled, r.json)
	if len(canceled) == 0 {
		return cmp.Or(err, printErr)
	}
	notef(r.notices, "Canceled %s. The replicas stay where FROM says.", counted(len(canceled), "move"))
	c.Spread(ctx)
	return cmp.Or(errors.Join(err, r.release(ctx, c, canceled)), printErr)
}

func (r *reassignment) releaseIfThrottled(ctx context.Context, c *cluster, moves []move) error {
	if r.rate == 0 {
		return nil
	}
	return r.release(ctx, c, moves)
}

// release removes the throttle of moves that are over. With neither a plan nor a
// topic, it removes those of earlier moves too.
func (r *reassignment) release(ctx context.Context, c *cluster, moves []move) error {
	ctx, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	partitions := keysOf(moves)
	if !r.planned() && !r.cancel && len(r.topic) == 0 {
		partitions = nil
	}
	removed, err := c.unthrottle(ctx, partitions)
	if err != nil {
		return fmt.Errorf("%w; a throttle may be left, which 'klamm partition reassign --wait' removes", err)
	}
	if removed {
		notef(r.notices, "Removed the throttle.")
	}
	return nil
}
