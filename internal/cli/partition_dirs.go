package cli

import (
	"context"
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/admin"
)

// dirMovesOf returns what the log_dirs of a plan ask for.
func dirMovesOf(moves []move) (wanted []dirMove) {
	for _, m := range moves {
		for i, dir := range m.LogDirs {
			if dir != anyLogDir {
				wanted = append(wanted, dirMove{Broker: m.To[i], Topic: m.Topic, Partition: m.Partition, To: dir})
			}
		}
	}
	return wanted
}

// announceDirs comes before a reassignment, so that new replicas are made in their
// directories. It starts nothing if a directory does not exist.
func (c *cluster) announceDirs(ctx context.Context, wanted []dirMove, rate int64) error {
	for _, broker := range brokersOf(wanted) {
		dirs, err := c.brokerDirs(ctx, broker)
		for i := 0; err == nil && i < len(wanted); i++ {
			if m := wanted[i]; m.Broker == broker && !slices.ContainsFunc(dirs, func(d dataDir) bool { return d.Path == m.To }) {
				err = m.refused(kerr.LogDirNotFound)
			}
		}
		if err != nil {
			return err
		}
	}
	if err := c.throttleDirs(ctx, wanted, rate); err != nil {
		return err
	}
	c.askDirMoves(ctx, wanted) // Each is asked again afterwards, and any refusal reported then.
	return nil
}

// cancelDirMoves leaves the replicas that a plan gives a directory where they are.
func (r *reassignment) cancelDirMoves(ctx context.Context, c *cluster) error {
	var planned []move
	for _, tp := range admin.SortedPartitions(r.logDirs) {
		planned = append(planned, move{Topic: tp.Topic, Partition: tp.Partition, To: r.fromFile[tp], LogDirs: r.logDirs[tp]})
	}
	wanted := dirMovesOf(planned)
	current, err := c.dirMoves(ctx, brokersOf(wanted))
	var running []dirMove
	for _, m := range wanted {
		if now := current[brokerReplica{m.Broker, m.key()}]; !now.stays() {
			running = append(running, now)
		}
	}
	canceled, refusals := c.startDirMoves(ctx, staying(running))
	if len(canceled) > 0 {
		notef(r.notices, "Canceled %s between directories.", counted(len(canceled), "move"))
	}
	return errors.Join(err, refusals)
}
