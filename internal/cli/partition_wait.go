package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/klamm-io/klamm/internal/admin"
	"github.com/klamm-io/klamm/internal/sleep"
)

const (
	// The protocol has no way to wait for a move. Looks at it grow rarer as it lasts.
	firstMovePause = 25 * time.Millisecond
	lastMovePause  = time.Second
	// maxBurstBytes is what a throttled follower may fetch at once, and then sit out.
	maxBurstBytes = 10 << 20
	resumeAdvice  = "the moves and any throttle go on: 'klamm partition reassign --wait' follows them and removes the throttle, and --cancel ends them"
)

// moveProgress is how far moves have come.
type moveProgress struct {
	left                    []move
	copiedBytes, totalBytes int64
}

// awaitMoves waits until none of the moves is under way. strayed names those
// that did not end where they were headed.
func awaitMoves(ctx context.Context, c *cluster, moves []move, rate int64, notices io.Writer) (strayed, err error) {
	if len(moves) == 0 {
		return nil, nil
	}
	patience := c.timeout
	if rate > 0 {
		patience += time.Duration(maxBurstBytes/rate) * time.Second
	}
	bar := newProgress(notices)
	defer bar.clear()
	last, advanced := moveProgress{left: moves}, time.Now()
	for wait := firstMovePause; ; wait = min(2*wait, lastMovePause) {
		if !sleep.For(ctx, wait) {
			return nil, interruptedError{"; " + resumeAdvice}
		}
		now, err := measureMoves(ctx, c, moves)
		switch {
		case ctx.Err() != nil:
			continue
		case err != nil:
			return nil, fmt.Errorf("%w; %s", err, resumeAdvice)
		case len(now.left) == 0:
			bar.clear()
			return checkArrival(ctx, c, moves, notices), nil
		case len(now.left) != len(last.left) || now.copiedBytes != last.copiedBytes:
			advanced = time.Now()
		case time.Since(advanced) > patience:
			m := now.left[0]
			return nil, fmt.Errorf("no progress in %s (--timeout), with %s left: %s still lacks in-sync replicas among %s; 'klamm cluster status' may show why\n%s",
				patience, counted(len(now.left), "partition"), m.key(), brokersCell(m.To), resumeAdvice)
		}
		last = now
		done := len(moves) - len(now.left)
		fraction := float64(done) + float64(len(now.left))*float64(now.copiedBytes)/float64(max(now.totalBytes, 1))
		bar.show(fraction/float64(len(moves)), fmt.Sprintf("%d of %s moved, %s left to copy",
			done, counted(len(moves), "partition"), admin.Bytes(now.totalBytes-now.copiedBytes)))
	}
}

func measureMoves(ctx context.Context, c *cluster, moves []move) (p moveProgress, err error) {
	ctx, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	moving, err := c.moves(ctx)
	if err != nil {
		return p, err
	}
	partitions := kadm.TopicsSet{}
	for _, m := range moves {
		if m, ok := moving[m.key()]; ok {
			p.left = append(p.left, m)
			partitions.Add(m.Topic, m.Partition)
		}
	}
	if len(p.left) == 0 {
		return p, nil
	}
	ctx, cancel = context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	dirs, _ := c.admin.DescribeAllLogDirs(ctx, partitions) // A broker that does not answer has copied nothing that we know of.
	size := func(m move, broker int32) int64 {
		replica, _ := dirs[broker].LookupPartition(m.Topic, m.Partition)
		return replica.Size
	}
	for _, m := range p.left {
		var whole int64
		for _, id := range m.From {
			whole = max(whole, size(m, id))
		}
		for _, id := range m.Adding {
			p.totalBytes += whole
			p.copiedBytes += min(size(m, id), whole)
		}
	}
	return p, nil
}

// checkArrival tells a move that finished from one that someone canceled or redirected.
func checkArrival(ctx context.Context, c *cluster, moves []move, notices io.Writer) error {
	ctx, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	var faults []error
	settle(ctx, func() bool {
		current, err := c.placements(ctx, topicsOf(keysOf(moves)))
		if faults = nil; err != nil {
			faults = append(faults, err)
			return errors.Is(err, context.Canceled)
		}
		for _, m := range moves {
			if replicas := current[m.key()].Replicas; !slices.Equal(replicas, m.To) {
				faults = append(faults, fmt.Errorf("%s is on %s, not %s: its move was canceled or replaced", m.key(), brokersCell(replicas), brokersCell(m.To)))
			}
		}
		return len(faults) == 0
	})
	if len(faults) == 0 {
		notef(notices, "Moved %s.", counted(len(moves), "partition"))
	}
	return joinFaults(faults)
}
