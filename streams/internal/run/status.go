package run

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"sync"

	"github.com/klamm-io/klamm/streams/internal/task"
)

// State is what an instance is doing.
type State string

// The states.
const (
	Starting    State = "starting"
	Rebalancing State = "rebalancing"
	Restoring   State = "restoring"
	Running     State = "running"
	Stopped     State = "stopped"
)

// Counts are the figures of streams.Metrics that are not sums over tasks.
type Counts struct {
	Processed, Skipped, DeadLetters, Restored int64
	Commits, Aborts, Rebalances               int64
	GlobalRemaining                           int64
	Dropped                                   map[task.Reason]int64
}

// TaskStatus is streams.TaskMetrics.
type TaskStatus struct {
	Part             int
	Partition        int32
	Standby, Running bool
	Lag              int64
}

// tally is what one worker counts in a round, without a lock.
type tally struct {
	processed, skipped, deadLetters, restored int64
	dropped                                   map[task.Reason]int64
}

func (t *tally) drop(why task.Reason) {
	if t.dropped == nil {
		t.dropped = map[task.Reason]int64{}
	}
	t.dropped[why]++
}

func (c *Counts) take(t *tally) {
	c.Processed += t.processed
	c.Skipped += t.skipped
	c.DeadLetters += t.deadLetters
	c.Restored += t.restored
	for reason, n := range t.dropped {
		c.Dropped[reason] += n
	}
	*t = tally{}
}

// status is what other goroutines may see of an instance.
type status struct {
	mu    sync.Mutex
	state State
	// changed is closed and replaced when state changes.
	changed chan struct{}
	// outcome is what Run returned.
	outcome error
	counts  Counts
	tasks   []TaskStatus
}

func (s *status) update(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	before := s.state
	if change(); s.state != before {
		close(s.changed)
		s.changed = make(chan struct{})
	}
}

// State returns what the instance is doing.
func (s *status) State() State {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.state
}

// Metrics returns copies.
func (s *status) Metrics() (Counts, []TaskStatus) {
	s.mu.Lock()
	defer s.mu.Unlock()
	counts := s.counts
	counts.Dropped = maps.Clone(counts.Dropped)
	return counts, slices.Clone(s.tasks)
}

// WaitRunning returns nil once the state is Running.
func (s *status) WaitRunning(ctx context.Context) error {
	for {
		s.mu.Lock()
		state, changed, outcome := s.state, s.changed, s.outcome
		s.mu.Unlock()
		switch state {
		case Running:
			return nil
		case Stopped:
			return cmp.Or(outcome, errors.New("the application has stopped"))
		default:
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
