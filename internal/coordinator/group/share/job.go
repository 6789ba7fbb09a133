package share

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/coordinator"
	"github.com/klamm-io/klamm/internal/coordinator/group/assign"
	state "github.com/klamm-io/klamm/internal/coordinator/share"
	"github.com/klamm-io/klamm/internal/kafkaerr"
	"github.com/klamm-io/klamm/internal/metadata"
)

const (
	// noStart leaves the start to the partition's leader, which goes by share.auto.offset.reset.
	noStart = -1
	// firstPause follows a job that has failed. It doubles up to group.share.initialize.retry.interval.ms.
	firstPause = 100 * time.Millisecond
)

var errBusy = kafkaerr.New(kerr.CoordinatorLoadInProgress, "the group's share state is being changed")

// Store is the share coordinator. Each result is for the key at the same position.
type Store interface {
	Initialize(ctx context.Context, keys []state.Key, stateEpoch int32, starts []int64) []error
	Delete(ctx context.Context, keys []state.Key, stateEpoch int32) []error
	Summaries(context.Context, []state.Key) ([]state.Summary, []error)
}

// Job is one round of calls to the share coordinator, which are made off the shard.
type Job struct {
	// Group is its id, and Life is that of the shard that asked.
	Group string
	Life  context.Context

	epoch        int32
	drop, create []state.Key
	starts       []int64
	// exclusive keeps members out. final has the group deleted if the job succeeds.
	exclusive, final bool

	// refusal is why the ledger may not have committed, so that no call may be made.
	refusal error
	// faults has the keys that failed, and first is one of their errors.
	faults map[state.Key]error
	first  error
	// fence is the highest state epoch that stood in the way. repeated is set once the job has begun again above it.
	fence    int32
	repeated bool
	// running keeps a repeated report of the first run from ending the second.
	running atomic.Bool
	// done is closed once the step that took the results has ended, with unrecorded if it may not have committed.
	done       chan struct{}
	unrecorded error
}

// Run makes the job's calls. It must be followed by the group's Finish, which may have it run once more.
func (j *Job) Run(store Store) {
	defer j.running.Store(false)
	if j.refusal != nil {
		keys := slices.Concat(j.drop, j.create)
		j.note(keys, slices.Repeat([]error{j.refusal}, len(keys)))
		return
	}
	if len(j.drop) > 0 {
		j.note(j.drop, store.Delete(j.Life, j.drop, j.epoch))
	}
	// A deletion that has failed is made again at a higher epoch, and would take the new state with it.
	if j.first != nil {
		j.note(j.create, slices.Repeat([]error{j.first}, len(j.create)))
	} else if len(j.create) > 0 {
		j.note(j.create, store.Initialize(j.Life, j.create, j.epoch, j.starts))
	}
	// An earlier group of the same id may have left a higher epoch behind.
	fenced := slices.DeleteFunc(slices.Concat(j.drop, j.create), func(k state.Key) bool { return !errors.Is(j.faults[k], kerr.FencedStateEpoch) })
	if len(fenced) > 0 {
		summaries, _ := store.Summaries(j.Life, fenced)
		for _, summary := range summaries {
			j.fence = max(j.fence, summary.StateEpoch)
		}
	}
}

func (j *Job) note(keys []state.Key, errs []error) {
	for i, err := range errs {
		if err != nil {
			j.faults[keys[i]], j.first = err, cmp.Or(j.first, err)
		}
	}
}

// Wait returns nil once the job's results are recorded, whatever they are. Only then may they be read.
func (j *Job) Wait(ctx context.Context) error {
	select {
	case <-j.done:
		return j.unrecorded
	case <-j.Life.Done():
		return kerr.NotCoordinator
	case <-ctx.Done():
		return kafkaerr.New(kerr.CoordinatorNotAvailable, "the share coordinator has not answered in time")
	}
}

// Err returns nil if the job has done all of its work. The job may be nil.
func (j *Job) Err() error {
	if j == nil {
		return nil
	}
	return forClient(j.first)
}

// forClient hides the share coordinator's code, which a client would take to be about the group's.
func forClient(err error) error {
	if err == nil {
		return nil
	}
	return kafkaerr.New(kerr.CoordinatorNotAvailable, "the share coordinator has failed: %v", err.Error())
}

// start runs a job once the step has committed.
func (g *Group) start(s *coordinator.Step, j *Job) *Job {
	j.Group, j.Life, j.done = g.id, s.Life, make(chan struct{})
	g.job = j
	g.launch(s, j)
	return j
}

// launch writes the job's epoch, which a coordinator that has been replaced cannot commit.
func (g *Group) launch(s *coordinator.Step, j *Job) {
	j.epoch, j.faults, j.first = g.beginEpoch(s, j.fence), map[state.Key]error{}, nil
	j.running.Store(true)
	s.Then(func(err error) {
		j.refusal = err
		g.run(j)
	})
}

// resumeWork starts a job for what the ledger has pending. If that has to wait, it returns until when.
func (g *Group) resumeWork(s *coordinator.Step) time.Time {
	switch {
	case g.job != nil || len(g.ledger.initializing)+len(g.ledger.deleting) == 0:
	case g.retryAt.After(s.Now):
		return g.retryAt
	default:
		create := keysOf(g.id, g.ledger.initializing)
		g.start(s, &Job{drop: g.allKeys(s, g.ledger.deleting.Topics()), create: create, starts: slices.Repeat([]int64{noStart}, len(create))})
	}
	return time.Time{}
}

func keysOf(group string, partitions assign.Assignment) (keys []state.Key) {
	for _, id := range partitions.Topics() {
		for _, index := range partitions[id] {
			keys = append(keys, state.Key{Group: group, Topic: id, Partition: index})
		}
	}
	return keys
}

// allKeys leaves out the topics that have been deleted.
func (g *Group) allKeys(s *coordinator.Step, topics []metadata.ID) []state.Key {
	all := assign.Assignment{}
	for _, id := range topics {
		if topic := s.Image.TopicByID(id); topic != nil {
			all[id] = partitionsOf(topic)
		}
	}
	return keysOf(g.id, all)
}

// Finish records the results of a job that has run, and ignores any but the
// group's own. It reports whether the group is to be deleted in this step.
func (g *Group) Finish(s *coordinator.Step, j *Job) (doomed bool) {
	if g.job != j || j.running.Load() {
		return false
	}
	if j.fence > j.epoch && !j.repeated {
		j.repeated = true
		g.launch(s, j)
		return false
	}
	g.job = nil
	s.Then(func(err error) {
		j.unrecorded = err
		close(j.done)
	})
	if j.final && j.first == nil {
		return true
	}
	g.record(s, g.ledger.after(j))
	if j.first == nil {
		g.pause = 0
	} else {
		g.pause = min(max(2*g.pause, firstPause), s.Settings.Broker().Shares.InitializeRetry)
		s.Logger.Warn("a share group's state could not be changed", "group", g.id, "partitions", len(j.faults), "err", j.first)
	}
	if g.retryAt = s.Now.Add(g.pause); j.fence > g.epoch.number {
		g.beginEpoch(s, j.fence)
	}
	// Partitions that have just become ready are not held back by the assignment interval.
	gained := g.look(s).hash != g.epoch.extra
	if g.advance(s, false); gained && g.isTargetDue() {
		g.computeTarget(s)
		g.advance(s, false)
	}
	return false
}

// after returns the ledger with what a job has achieved.
func (l ledger) after(j *Job) ledger {
	l.deleting = clone(l.deleting)
	for _, k := range j.drop {
		delete(l.deleting, k.Topic)
	}
	for _, k := range j.drop {
		if j.faults[k] != nil {
			l.deleting[k.Topic] = nil
		}
	}
	made := assign.Assignment{}
	for _, k := range j.create {
		if j.faults[k] == nil {
			made[k.Topic] = append(made[k.Topic], k.Partition)
		}
	}
	l.initialized = with(l.initialized, made)
	l.initializing = without(l.initializing, l.initialized)
	return l
}
