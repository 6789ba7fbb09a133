package streams

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/klamm-io/klamm/streams/internal/graph"
	"github.com/klamm-io/klamm/streams/internal/task"
)

// Clock is what a processor's schedule follows.
type Clock int

const (
	// StreamTime is the greatest event time that a task has seen. It moves only with records. A schedule
	// on it is first due after the task's next record, and then at multiples of its interval since 1970.
	StreamTime = Clock(task.OnStreamTime)
	// WallTime is the machine's time. A schedule on it is first due one interval after it is started.
	WallTime = Clock(task.OnWallTime)
)

// AnyTask is a *Task or *ValueTask of any types.
type AnyTask interface{ processorScope() *scope }

// scope is what Task and ValueTask have in common.
type scope struct {
	task  *task.Task
	node  *graph.Node
	uses  []storeUse
	cause cause
	// err is a misuse, which has failed the task.
	err error
}

// cause is the record or the schedule's turn that a processor is working on.
type cause struct {
	running, isRecord bool
	ms                int64
	headers           []Header
}

func (s *scope) processorScope() *scope { return s }

func (s *scope) rest() { s.cause = cause{} }

// fail is for faults of the program, which skipping a record would not mend.
func (s *scope) fail(err error) { s.err = s.task.Fail(fmt.Errorf("%s: %w", s.node, err)) }

// has fails the task unless the store was given to the processor.
func (s *scope) has(store Store) bool {
	want := store.use()
	if slices.ContainsFunc(s.uses, func(u storeUse) bool { return u.parent == want.parent && u.store == want.store }) {
		return true
	}
	name := "a table"
	if want.store != nil {
		name = "the store " + want.store.Name
	}
	s.fail(fmt.Errorf("it opens %s, which it was not given; add that to the arguments of Process", name))
	return false
}

func (s *scope) mayEmit() error {
	if s.err == nil && !s.cause.running {
		s.fail(errors.New("it may emit only while its processor or one of its schedules runs"))
	}
	return s.err
}

func (s *scope) timeOr(at time.Time) int64 {
	if at.IsZero() {
		return s.cause.ms
	}
	return at.UnixMilli()
}

// Every calls run at intervals of a millisecond or more, between records, with the clock's time, until
// the task closes or cancel is called. Turns that the clock has passed over are skipped. An
// error of run is handled as a faulty record's is.
func (s *scope) Every(interval time.Duration, clock Clock, run func(context.Context, time.Time) error) (cancel func()) {
	if interval < time.Millisecond || clock != StreamTime && clock != WallTime || run == nil {
		s.fail(fmt.Errorf("a schedule needs an interval of 1ms or more (it has %v), StreamTime or WallTime, and a function", interval))
		return func() {}
	}
	return s.task.Every(task.Clock(clock), interval.Milliseconds(), func(ms int64) error {
		s.cause = cause{running: true, ms: ms}
		defer s.rest()
		return run(s.task.Context(), time.UnixMilli(ms))
	}).Cancel
}

// StreamTime returns the greatest event time that the task has begun to process, or the zero time before its first record.
func (s *scope) StreamTime() time.Time {
	if s.task.StreamTime() == task.NoTime {
		return time.Time{}
	}
	return time.UnixMilli(s.task.StreamTime())
}

// Now returns the wall time, which a test controls.
func (s *scope) Now() time.Time { return s.task.Now() }

// Partition returns the one that the task reads of each of its topics.
func (s *scope) Partition() int32 { return s.task.Partition() }

// Source returns the topic and offset of the input record that has led to this call. There is
// none in a schedule, or for an update that a table's cache has held.
func (s *scope) Source() (topic string, offset int64, ok bool) {
	if r := s.task.Current(); r != nil {
		return r.Topic, r.Offset, true
	}
	return "", -1, false
}

// OnClose has a function run when the task stops on this instance, to free what build has
// taken. It runs after the last commit, so it must neither emit nor use a store.
func (s *scope) OnClose(run func()) { s.task.OnClose(run) }
