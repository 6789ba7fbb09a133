package run

import (
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/streams/internal/assign"
	"github.com/klamm-io/klamm/streams/internal/cluster"
	"github.com/klamm-io/klamm/streams/internal/graph"
	"github.com/klamm-io/klamm/streams/internal/state"
	"github.com/klamm-io/klamm/streams/internal/task"
)

// maxStride is the most records that are processed between looks at the clock.
const maxStride = 256

// unit is a task that this instance was given. Once prepared it follows its
// changelogs, and at their end it starts its task, unless it is a standby.
type unit struct {
	s                 *session
	id                assign.TaskID
	part              *graph.Part
	standby, prepared bool
	// warm is set on a standby that had caught up when the group last heard of it.
	warm bool
	// followers and tables are indexed as part.Stores is, and so are stores once the task runs.
	followers []*follower
	tables    []state.Table
	stores    []*store
	inputs    []*input
	// streamTime is the committed one, with which the task starts.
	streamTime int64

	task *task.Task
	// worked and sent are what the task has done since the last commit.
	worked, sent bool
	stride       int
	lastRound    int64
	tally        tally
}

// input is a source partition of an active task.
type input struct {
	*cluster.Cursor
	internal bool
	// committed is -1 if the group has no valid offset.
	committed int64
	purged    int64
	// floor is where the records in the task's queue begin.
	floor int64
	// idleSince is when the task began to wait for this input, which had nothing to read.
	idleSince time.Time
	awaited   bool
}

// store is one of a running task's.
type store struct {
	*state.Store
	changelog cluster.Partition
	at        state.Checkpoint
	// last is the last record for the changelog in the commit that is under way.
	last *kgo.Record
}

// restored reports whether the task is yet to start, and can.
func (u *unit) restored() bool {
	return u.prepared && !u.standby && u.task == nil && u.lag() == 0
}

func (u *unit) start() (err error) {
	s, stores := u.s, map[*graph.Store]*state.Store{}
	for i, f := range u.followers {
		s.fetcher.Remove(f.Cursor)
		f.report(&s.cfg)
		u.stores = append(u.stores, &store{Store: state.NewStore(u.tables[i]), changelog: f.Partition, at: f.at})
		stores[u.part.Stores[i]] = u.stores[i].Store
	}
	u.followers, u.stride, u.worked = nil, 1, true
	for _, in := range u.inputs {
		s.fetcher.Add(in.Cursor)
	}
	u.task, err = task.New(task.Config{
		Program: s.program, Part: u.part, Partition: u.id.Partition, App: s.cfg.ID, Context: s.ctx, Stores: stores,
		Global: s.globalReader, Partitions: func(topic string) int32 { return s.topics.Count(topic) },
		Send: u.send, OnFault: u.onFault, OnDrop: func(_ *graph.Node, why task.Reason) { u.tally.drop(why) },
		Now: time.Now, Cache: s.cfg.Cache, MaxRecordBytes: s.producer.maxRecordBytes(), StreamTime: u.streamTime,
	})
	return ofTask(err)
}

func (u *unit) send(r *kgo.Record) error {
	u.sent = true
	return u.s.producer.send(u.s.ctx, r)
}

// feed fills the task's empty queues, and tells it which inputs to wait for.
func (u *unit) feed(now time.Time) error {
	if u.task == nil {
		return nil
	}
	for _, in := range u.inputs {
		if in.Ready() && u.task.Queued(in.Topic) == 0 {
			in.floor = in.Next
			records, err := in.Take()
			if err != nil {
				return err
			}
			u.task.Add(in.Topic, records)
		}
	}
	maxIdle, queued := u.s.cfg.MaxIdle, u.queued()
	for _, in := range u.inputs {
		if u.task.Queued(in.Topic) > 0 {
			in.idleSince = time.Time{}
		} else if queued && in.idleSince.IsZero() {
			in.idleSince = now
		}
		in.awaited = maxIdle >= 0 && in.Behind() || maxIdle > 0 && (in.idleSince.IsZero() || now.Sub(in.idleSince) < maxIdle)
		u.task.Await(in.Topic, in.awaited)
	}
	return nil
}

func (u *unit) queued() bool {
	return slices.ContainsFunc(u.inputs, func(in *input) bool { return u.task.Queued(in.Topic) > 0 })
}

// due reports whether a turn would do anything.
func (u *unit) due(now time.Time) bool {
	if u.task == nil {
		return slices.ContainsFunc(u.followers, (*follower).Ready)
	}
	if dueMs, scheduled := u.task.NextTick(); scheduled && dueMs <= now.UnixMilli() {
		return true
	}
	return u.queued() && !slices.ContainsFunc(u.inputs, func(in *input) bool { return in.awaited && u.task.Queued(in.Topic) == 0 })
}

// turn works for about as long as it is given. It runs beside other units' turns.
func (u *unit) turn(length time.Duration) error {
	if u.task == nil {
		return advance(u.followers, &u.tally)
	}
	u.worked = true
	if err := u.task.Tick(); err != nil {
		return ofTask(err)
	}
	start := time.Now()
	for before := time.Duration(0); before < length; {
		n, err := u.task.Run(u.stride)
		if u.tally.processed += int64(n); err != nil {
			return ofTask(err)
		}
		elapsed, exhausted := time.Since(start), n < u.stride
		if u.s.pace.ran(elapsed - before); elapsed-before > length || u.s.pace.singly.Load() {
			u.stride = 1
		} else if !exhausted && elapsed-before < length/8 {
			u.stride = min(2*u.stride, maxStride)
		}
		if before = elapsed; exhausted || u.task.DirtyBytes() > u.s.pace.dirtyLimit {
			break
		}
	}
	return nil
}

// position is where a running task would go on reading an input.
func (u *unit) position(in *input) int64 {
	if u.task.Queued(in.Topic) == 0 {
		return in.Next
	}
	return max(in.floor, u.task.Position(in.Topic).Offset)
}

func (u *unit) uncommitted() bool {
	return u.task != nil && (u.worked || u.moved())
}

func (u *unit) moved() bool {
	return slices.ContainsFunc(u.inputs, func(in *input) bool { return u.position(in) != in.committed })
}

// lag is that of the inputs if the task runs, and otherwise of the changelogs.
func (u *unit) lag() (lag int64) {
	for _, f := range u.followers {
		lag += f.remaining()
	}
	if u.task != nil {
		for _, in := range u.inputs {
			lag += max(in.Stable-u.position(in), 0)
		}
	}
	return lag
}

// close leaves the tables as they were last committed.
func (u *unit) close() {
	for _, f := range u.followers {
		u.s.fetcher.Remove(f.Cursor)
	}
	for _, in := range u.inputs {
		u.s.fetcher.Remove(in.Cursor)
	}
	if u.task == nil {
		return
	}
	if err := u.task.Close(); err != nil {
		u.s.cfg.Logger.Error("closing a task failed", "part", u.id.Part, "partition", u.id.Partition, "error", err)
	}
}
