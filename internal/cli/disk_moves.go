package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/admin"
	"github.com/klamm-io/klamm/internal/sleep"
)

const (
	dirRateKey      = "replica.alter.log.dirs.io.max.bytes.per.second"
	dirResumeAdvice = "the moves between directories and any throttle go on: the same command follows them and removes the throttle, and --cancel ends them"
)

// dirMove takes a replica to a directory of its broker.
type dirMove struct {
	Broker      int32  `json:"broker"`
	Topic       string `json:"topic"`
	Partition   int32  `json:"partition"`
	From        string `json:"from"`
	To          string `json:"to"`
	SizeBytes   int64  `json:"size_bytes"`
	copiedBytes int64
}

func (m dirMove) key() admin.TopicPartition {
	return admin.TopicPartition{Topic: m.Topic, Partition: m.Partition}
}
func (m dirMove) stays() bool { return m.From == m.To }

// staying returns the moves that cancel some others.
func staying(moves []dirMove) []dirMove {
	moves = slices.Clone(moves)
	for i := range moves {
		moves[i].To = moves[i].From
	}
	return moves
}

func brokersOf(moves []dirMove) (ids []int32) {
	for _, m := range moves {
		ids = append(ids, m.Broker)
	}
	slices.Sort(ids)
	return slices.Compact(ids)
}

// askDirMoves returns the brokers' verdict on each move.
func (c *cluster) askDirMoves(ctx context.Context, moves []dirMove) []error {
	verdicts := make([]error, len(moves))
	for _, broker := range brokersOf(moves) {
		req, places := kmsg.NewPtrAlterReplicaLogDirsRequest(), map[admin.TopicPartition]int{}
		for i, m := range moves {
			if m.Broker != broker {
				continue
			}
			at := slices.IndexFunc(req.Dirs, func(d kmsg.AlterReplicaLogDirsRequestDir) bool { return d.Dir == m.To })
			if places[m.key()] = i; at < 0 {
				at, req.Dirs = len(req.Dirs), append(req.Dirs, kmsg.AlterReplicaLogDirsRequestDir{Dir: m.To})
			}
			dir := &req.Dirs[at]
			if n := len(dir.Topics); n == 0 || dir.Topics[n-1].Topic != m.Topic {
				dir.Topics = append(dir.Topics, kmsg.AlterReplicaLogDirsRequestDirTopic{Topic: m.Topic})
			}
			topic := &dir.Topics[len(dir.Topics)-1]
			topic.Partitions = append(topic.Partitions, m.Partition)
		}
		resp, err := req.RequestWith(ctx, c.client.Broker(int(broker)))
		if err != nil {
			for _, i := range places {
				verdicts[i] = c.Explain(err)
			}
			continue
		}
		for _, topic := range resp.Topics {
			for _, p := range topic.Partitions {
				if i, asked := places[admin.TopicPartition{Topic: topic.Topic, Partition: p.Partition}]; asked {
					verdicts[i] = kerr.ErrorForCode(p.ErrorCode)
				}
			}
		}
	}
	return verdicts
}

// startDirMoves asks again for the replicas that have yet to arrive. It returns the moves that were accepted, with an error for the others.
func (c *cluster) startDirMoves(ctx context.Context, moves []dirMove) (started []dirMove, _ error) {
	ctx, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	var faults []error
	for len(moves) > 0 {
		var again []dirMove
		for i, err := range c.askDirMoves(ctx, moves) {
			switch m := moves[i]; {
			case err == nil:
				started = append(started, m)
			case errors.Is(err, kerr.ReplicaNotAvailable):
				again = append(again, m)
			default:
				faults = append(faults, m.refused(err))
			}
		}
		if moves = again; len(moves) > 0 && !sleep.For(ctx, admin.RetryPause/4) {
			faults = append(faults, moves[0].refused(errors.New("the replica has not arrived on that broker")))
			break
		}
	}
	return started, joinFaults(faults)
}

func (m dirMove) refused(err error) error {
	return fmt.Errorf("cannot move %s to %s of broker %d: %w", m.key(), m.To, m.Broker, explainDirRefusal(err))
}

// throttleDirs sets the rate of the moves' brokers, unless it is 0.
func (c *cluster) throttleDirs(ctx context.Context, moves []dirMove, rate int64) error {
	if rate == 0 {
		return nil
	}
	return c.storeDirRate(ctx, moves, kadm.AlterConfig{Op: kadm.SetConfig, Name: dirRateKey, Value: new(strconv.FormatInt(rate, 10))})
}

func (c *cluster) storeDirRate(ctx context.Context, moves []dirMove, edit kadm.AlterConfig) error {
	ctx, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	for _, id := range brokersOf(moves) {
		if err := c.alterError(c.admin.AlterBrokerConfigs(ctx, []kadm.AlterConfig{edit}, id)); err != nil {
			return fmt.Errorf("cannot change %s of broker %d: %w", dirRateKey, id, err)
		}
	}
	if len(moves) > 0 {
		c.Spread(ctx)
	}
	return nil
}

// finishDirMoves waits for the moves that started, and then removes the throttle that was set for those asked.
func (c *cluster) finishDirMoves(ctx context.Context, asked, started []dirMove, rate int64, notices io.Writer) error {
	strayed, err := c.awaitDirMoves(ctx, started, rate, notices)
	if err != nil || rate == 0 {
		return errors.Join(strayed, err)
	}
	return errors.Join(strayed, c.storeDirRate(ctx, asked, kadm.AlterConfig{Op: kadm.DeleteConfig, Name: dirRateKey}))
}

// awaitDirMoves is awaitMoves for moves between directories.
func (c *cluster) awaitDirMoves(ctx context.Context, moves []dirMove, rate int64, notices io.Writer) (strayed, err error) {
	if len(moves) == 0 {
		return nil, nil
	}
	patience := c.timeout
	if rate > 0 {
		patience += time.Duration(maxBurstBytes/rate) * time.Second
	}
	bar := newProgress(notices)
	defer bar.clear()
	var last dirProgress
	for wait, advanced := firstMovePause, time.Now(); ; wait = min(2*wait, lastMovePause) {
		if !sleep.For(ctx, wait) {
			return nil, interruptedError{"; " + dirResumeAdvice}
		}
		now, err := c.measureDirMoves(ctx, moves)
		switch {
		case ctx.Err() != nil:
			continue
		case err != nil:
			return nil, fmt.Errorf("%w; %s", err, dirResumeAdvice)
		case now.left == 0:
			if bar.clear(); len(now.strayed) == 0 {
				notef(notices, "Put %s in place.", counted(len(moves), "replica"))
			}
			return joinFaults(now.strayed), nil
		case now.left != last.left || now.activity != last.activity:
			advanced = time.Now()
		case time.Since(advanced) > patience:
			return nil, fmt.Errorf("no progress in %s (--timeout), with %s left; %s", patience, counted(now.left, "replica"), dirResumeAdvice)
		}
		last = now
		bar.show(1-float64(now.leftBytes)/float64(max(now.totalBytes, 1)), fmt.Sprintf("%d of %s moved, %s left to copy",
			len(moves)-now.left, counted(len(moves), "replica"), admin.Bytes(now.leftBytes)))
	}
}

type dirProgress struct {
	left                  int
	leftBytes, totalBytes int64
	// activity counts the bytes of others' moves too, which these may be waiting behind.
	activity int64
	strayed  []error
}

func (c *cluster) measureDirMoves(ctx context.Context, moves []dirMove) (p dirProgress, _ error) {
	current, err := c.dirMoves(ctx, brokersOf(moves))
	for _, m := range current {
		p.activity += m.copiedBytes
	}
	for _, m := range moves {
		now, found := current[brokerReplica{m.Broker, m.key()}]
		switch p.totalBytes += now.SizeBytes; {
		case !found:
			p.strayed = append(p.strayed, fmt.Errorf("%s has left broker %d, or its directory is offline", m.key(), m.Broker))
		case now.To != m.To:
			p.strayed = append(p.strayed, fmt.Errorf("%s is in %s, not %s: its move failed or was canceled; the log of broker %d says why", m.key(), now.From, m.To, m.Broker))
		case !now.stays():
			p.left, p.leftBytes = p.left+1, p.leftBytes+max(now.SizeBytes-now.copiedBytes, 0)
		}
	}
	return p, err
}

type brokerReplica struct {
	broker int32
	admin.TopicPartition
}

// dirMoves is underWay for some brokers.
func (c *cluster) dirMoves(ctx context.Context, brokers []int32) (map[brokerReplica]dirMove, error) {
	ctx, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	current := map[brokerReplica]dirMove{}
	for _, id := range brokers {
		dirs, err := c.dataDirs(ctx, id)
		if err != nil {
			return nil, err
		}
		for _, m := range underWay(dirs) {
			current[brokerReplica{id, m.key()}] = m
		}
	}
	return current, nil
}

func writeDirMoves(w io.Writer, moves []dirMove, asJSON bool) error {
	if asJSON {
		return writeJSON(w, orEmpty(moves))
	}
	if len(moves) == 0 {
		return nil
	}
	t := newTable("TOPIC", "PARTITION", "SIZE", "FROM", "TO")
	for _, m := range moves {
		t.row(m.Topic, optionalCell(&m.Partition), admin.Bytes(m.SizeBytes), m.From, m.To)
	}
	return t.write(w)
}
