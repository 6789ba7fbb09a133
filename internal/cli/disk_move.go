package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"github.com/klamm-io/klamm/internal/admin"
)

// relocation is one run of "disk move" or "disk drain".
type relocation struct {
	*adminFlags
	partitions           []int32
	to, rateText         string
	wait, dryRun, cancel bool

	broker       int32
	out, notices io.Writer
	// drained is the directory to cordon.
	drained *dataDir
}

func newDiskMoveCommand(flags *adminFlags) *cobra.Command {
	r := &relocation{adminFlags: flags}
	cmd := &cobra.Command{
		Use:   "move BROKER TOPIC",
		Short: "Move replicas to another directory of their broker",
		Long: `Move a broker's replicas of a topic to another of its directories. Clients carry
on meanwhile. The broker does the moving, so ending this command stops nothing;
--cancel does, and so does a restart of the broker.`,
		Example: `  klamm disk move 1 orders --to /mnt/b
  klamm disk move 1 orders -p 0,3 --to /mnt/b --throttle 100MB
  klamm disk move 1 orders --cancel`,
		Args: brokerAndArg("a topic"),
		RunE: func(cmd *cobra.Command, args []string) error {
			if r.to == "" && !r.cancel {
				return usagef("say where to with --to")
			}
			return r.run(cmd, args, r.planMove)
		},
	}
	numbersFlag(cmd, &r.partitions, "partition", "p", "only these partitions of the topic, as `0,1,...`")
	r.register(cmd, "the `directory` to move to")
	return cmd
}

func newDiskDrainCommand(flags *adminFlags) *cobra.Command {
	r := &relocation{adminFlags: flags}
	cmd := &cobra.Command{
		Use:   "drain BROKER DIRECTORY",
		Short: "Cordon a directory, and move its replicas to the broker's others",
		Long: `Cordon a directory, and move each of its replicas to the broker's directory that
then has the most free space. Clients carry on meanwhile. The broker does the
moving, so ending this command stops nothing; --cancel does, and so does a restart
of the broker. The directory stays cordoned until 'klamm disk uncordon'.`,
		Example: `  klamm disk drain 1 /mnt/a --dry-run
  klamm disk drain 1 /mnt/a --wait`,
		Args: brokerAndArg("one of its directories"),
		RunE: func(cmd *cobra.Command, args []string) error { return r.run(cmd, args, r.planDrain) },
	}
	r.register(cmd, "move everything to this `directory`")
	return cmd
}

func (r *relocation) register(cmd *cobra.Command, toUsage string) {
	f := cmd.Flags()
	f.StringVar(&r.to, "to", "", toUsage)
	f.StringVar(&r.rateText, "throttle", "", "limit the broker's copying to this `rate` a second, such as 50MB, and wait")
	f.BoolVar(&r.wait, "wait", false, "show progress until the moves have finished")
	f.BoolVar(&r.dryRun, "dry-run", false, "print the moves and change nothing")
	f.BoolVar(&r.cancel, "cancel", false, "cancel the moves of these replicas")
}

func (r *relocation) run(cmd *cobra.Command, args []string, plan func(dirs []dataDir, arg string) ([]dirMove, error)) (err error) {
	r.broker, _ = parseNodeID(args[0]) // Args has checked it.
	r.out, r.notices = cmd.OutOrStdout(), cmd.ErrOrStderr()
	if err := exclusive(cmd, "cancel", "to", "throttle", "wait"); err != nil {
		return err
	}
	var rate int64
	if cmd.Flags().Changed("throttle") {
		if rate, err = parseRate(r.rateText); err != nil {
			return err
		}
		r.wait = true
	}
	c, err := r.connect(cmd.Context())
	if err != nil {
		return err
	}
	defer c.close()
	short, cancel := context.WithTimeout(cmd.Context(), c.timeout)
	defer cancel()
	dirs, err := c.brokerDirs(short, r.broker)
	if err != nil {
		return err
	}
	moves, err := plan(dirs, args[1])
	if err != nil {
		return err
	}
	if r.dryRun {
		defer notef(r.notices, "This was a dry run: nothing was changed.")
		return writeDirMoves(r.out, moves, r.json)
	}
	if d := r.drained; d != nil && d.State == dirOnline {
		if err := c.cordon(short, dirs, *d, true); err != nil {
			return err
		}
		notef(r.notices, "Cordoned %s.", escape(d.Path))
	}
	return r.carryOut(cmd.Context(), c, moves, rate)
}

func (r *relocation) carryOut(ctx context.Context, c *cluster, moves []dirMove, rate int64) error {
	if len(moves) == 0 {
		notef(r.notices, "Nothing needs to change.")
		return writeDirMoves(r.out, moves, r.json)
	}
	if r.cancel {
		canceled, err := c.startDirMoves(ctx, staying(moves))
		notef(r.notices, "Canceled %s.", counted(len(canceled), "move"))
		return cmp.Or(err, writeDirMoves(r.out, moves, r.json))
	}
	if err := c.throttleDirs(ctx, moves, rate); err != nil {
		return err
	}
	started, refusals := c.startDirMoves(ctx, moves)
	printErr := writeDirMoves(r.out, started, r.json)
	if r.wait {
		return cmp.Or(errors.Join(refusals, c.finishDirMoves(ctx, moves, started, rate, r.notices)), printErr)
	}
	if len(started) > 0 {
		notef(r.notices, "Started moving %s. The same command with --wait follows the progress.", counted(len(started), "replica"))
	}
	return cmp.Or(refusals, printErr)
}

// underWay returns a broker's replicas in order, each with the directory that it is moving to, or else its own.
func underWay(dirs []dataDir) (moves []dirMove) {
	futures := map[admin.TopicPartition]dirMove{}
	for _, d := range dirs {
		for _, r := range d.Replicas {
			if r.Future {
				futures[r.key()] = dirMove{To: d.Path, copiedBytes: r.SizeBytes}
			} else {
				moves = append(moves, dirMove{Broker: d.Broker, Topic: r.Topic, Partition: r.Partition, From: d.Path, To: d.Path, SizeBytes: r.SizeBytes})
			}
		}
	}
	for i, m := range moves {
		if future, ok := futures[m.key()]; ok {
			moves[i].To, moves[i].copiedBytes = future.To, future.copiedBytes
		}
	}
	slices.SortFunc(moves, func(a, b dirMove) int { return admin.ComparePartitions(a.key(), b.key()) })
	return moves
}

func (r *relocation) planMove(dirs []dataDir, topic string) ([]dirMove, error) {
	moves := slices.DeleteFunc(underWay(dirs), func(m dirMove) bool {
		return m.Topic != topic || len(r.partitions) > 0 && !slices.Contains(r.partitions, m.Partition)
	})
	for _, partition := range r.partitions {
		if !slices.ContainsFunc(moves, func(m dirMove) bool { return m.Partition == partition }) {
			return nil, fmt.Errorf("broker %d has no replica of %s in a directory that works", r.broker, admin.TopicPartition{Topic: topic, Partition: partition})
		}
	}
	if len(moves) == 0 {
		return nil, fmt.Errorf("broker %d has no replica of topic %q in a directory that works", r.broker, topic)
	}
	if r.cancel {
		return slices.DeleteFunc(moves, dirMove.stays), nil
	}
	to, err := findDir(dirs, r.broker, r.to)
	moves = slices.DeleteFunc(moves, func(m dirMove) bool { return m.stays() && m.From == to.Path })
	for i := range moves {
		moves[i].To = to.Path
	}
	return moves, err
}

// planDrain places the largest replica first. Moves out of the directory that are under way keep their way.
func (r *relocation) planDrain(dirs []dataDir, path string) ([]dirMove, error) {
	drained, err := findDir(dirs, r.broker, path)
	if err != nil {
		return nil, err
	} else if drained.State == dirOffline {
		return nil, fmt.Errorf("%s of broker %d is offline, so nothing can be copied from it", drained.Path, r.broker)
	}
	all := underWay(dirs)
	if r.cancel {
		return slices.DeleteFunc(all, func(m dirMove) bool { return m.From != drained.Path || m.stays() }), nil
	}
	if r.to != "" {
		to, err := findDir(dirs, r.broker, r.to)
		if err != nil {
			return nil, err
		}
		dirs = []dataDir{to}
	}
	others := slices.DeleteFunc(slices.Clone(dirs), func(d dataDir) bool { return d.Path == drained.Path || d.State != dirOnline })
	if len(others) == 0 {
		return nil, fmt.Errorf("cannot drain %s: that takes another directory of broker %d which is neither offline nor cordoned", drained.Path, r.broker)
	}
	slices.SortStableFunc(all, func(a, b dirMove) int { return cmp.Compare(b.SizeBytes, a.SizeBytes) })
	var moves []dirMove
	for _, m := range all {
		to := slices.IndexFunc(others, func(d dataDir) bool { return d.Path == m.To })
		if m.From != drained.Path {
			if m.To == drained.Path {
				moves = append(moves, staying([]dirMove{m})...)
			}
			continue
		}
		if to < 0 {
			roomiest := slices.MaxFunc(others, func(a, b dataDir) int { return cmp.Compare(a.FreeBytes, b.FreeBytes) })
			to, m.copiedBytes = slices.IndexFunc(others, func(d dataDir) bool { return d.Path == roomiest.Path }), 0
		}
		// Even an empty replica counts, so that many of them are spread.
		m.To, others[to].FreeBytes = others[to].Path, others[to].FreeBytes-max(m.SizeBytes-m.copiedBytes, 1)
		if others[to].FreeBytes < 0 && others[to].TotalBytes > 0 {
			return nil, fmt.Errorf("cannot drain %s: there would be no room left for %s, of %s", drained.Path, m.key(), admin.Bytes(m.SizeBytes))
		}
		moves = append(moves, m)
	}
	slices.SortFunc(moves, func(a, b dirMove) int { return admin.ComparePartitions(a.key(), b.key()) })
	r.drained = &drained
	return moves, nil
}
