package herder

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/klamm-io/klamm/connect/internal/herder/assign"
	"github.com/klamm-io/klamm/connect/internal/herder/store"
	"github.com/klamm-io/klamm/connect/internal/runner"
)

// loop joins the group and keeps what runs here in line with the assignment and the configs. One goroutine owns it.
type loop struct {
	h      *Herder
	leader leader
	joins  int
	// due says that a join is.
	due      bool
	assigned map[assign.Job]bool
	// needs is the leader's config offset. Nothing starts until this worker has read as far.
	needs       int64
	running     map[assign.Job]*instance
	supervisors sync.WaitGroup
}

// instance is a job that runs here.
type instance struct {
	// version is a connector's Version, or a task's Generation.
	version int64
	target  store.Target
	// cancel stops a connector.
	cancel  context.CancelFunc
	restart bool
}

type taskRestart struct {
	job assign.Job
	// only, if set, is the state that the task must be in.
	only runner.State
	// owned gets whether the task runs here, once it has been restarted.
	owned chan bool
}

func newLoop(h *Herder) *loop {
	return &loop{h: h, leader: leader{h: h}, due: true, running: map[assign.Job]*instance{}}
}

func (l *loop) run(ctx context.Context) error {
	h := l.h
	defer l.finish()
	for ctx.Err() == nil {
		changed := h.configs.Changed()
		if h.group.Lost() {
			l.lose()
		}
		l.reconcile(ctx)
		if l.due {
			if err := l.join(ctx); err != nil {
				return err
			}
			l.catchUp(ctx)
			continue
		}
		var again, retry <-chan time.Time
		if !l.leader.again.IsZero() {
			again = time.After(time.Until(l.leader.again))
		}
		if l.needs > 0 {
			retry = time.After(backoff(2))
		}
		select {
		case <-ctx.Done():
		case <-changed:
		case <-retry:
			l.catchUp(ctx)
		case <-h.group.Due():
			l.due = true
		case <-again:
			l.due = true
		case r := <-h.taskRestarts:
			in := l.running[r.job]
			if in != nil && (r.only == "" || r.only == h.reporter.state(r.job)) {
				in.restart = true
				l.reconcile(ctx)
			}
			r.owned <- in != nil
		}
	}
	return nil
}

// catchUp does not wait for the offset itself, since compaction may have taken the record before it.
func (l *loop) catchUp(ctx context.Context) {
	if _, offset := l.h.configs.All(); offset < l.needs {
		ctx, cancel := context.WithTimeout(ctx, l.h.worker.SessionTimeout/2)
		defer cancel()
		if err := l.h.configLog.ReadToEnd(ctx); err != nil {
			l.h.logger.Warn("this worker starts nothing until it has caught up with its leader", "error", err)
			return
		}
	}
	l.needs = 0
}

// claims are the jobs that run here, or may start without another assignment.
func (l *loop) claims() []assign.Job {
	connectors, _ := l.h.configs.All()
	return slices.DeleteFunc(slices.SortedFunc(maps.Keys(l.assigned), assign.Compare), func(j assign.Job) bool {
		return l.running[j] == nil && !exists(j, connectors)
	})
}

// lose gives up everything, since it may be someone else's by now.
func (l *loop) lose() {
	l.assigned, l.needs, l.due, l.leader = nil, 0, true, leader{h: l.h}
	nothing := func(assign.Job) bool { return false }
	l.stop(slices.Collect(maps.Keys(l.running)), nothing)
	l.h.reporter.retain(nothing)
	l.h.moveTo(place{})
}

func (l *loop) finish() {
	l.lose()
	done := make(chan struct{})
	go func() { l.supervisors.Wait(); close(done) }()
	select {
	case <-done:
	case <-time.After(l.h.worker.ShutdownTimeout):
		l.h.logger.Warn("a connector has not stopped within task.shutdown.graceful.timeout.ms")
	}
}

func versionOf(j assign.Job, c store.Connector) int64 {
	if j.Task == assign.Itself {
		return c.Version
	}
	return c.Generation
}

func (l *loop) reconcile(ctx context.Context) {
	h := l.h
	l.markRestarts()
	connectors, _ := h.configs.All()
	wanted := func(j assign.Job) bool { return l.assigned[j] && exists(j, connectors) }
	var stale []assign.Job
	for j, in := range l.running {
		c := connectors[j.Connector]
		switch {
		case !wanted(j), in.restart, in.version != versionOf(j, c), j.Task == assign.Itself && in.target != c.Target:
			stale = append(stale, j)
		case in.target != c.Target:
			in.target = c.Target
			h.runner.SetPaused(runner.TaskID(j), c.Target == store.Paused)
		}
	}
	l.stop(stale, wanted)
	// Stopping takes time, in which the session may have ended.
	if l.needs == 0 && ctx.Err() == nil && !h.group.Lost() {
		for j := range l.assigned {
			if l.running[j] == nil && wanted(j) {
				l.start(ctx, j, connectors[j.Connector])
			}
		}
	}
	h.reporter.retain(wanted)
	if h.where().leads && !slices.Equal(l.leader.jobs, jobsOf(connectors)) {
		l.due = true
	}
}

func (l *loop) markRestarts() {
	for _, r := range l.h.configs.TakeRestarts() {
		for j, in := range l.running {
			in.restart = in.restart || restarts(r, j, l.h.reporter.state(j))
		}
	}
}

// restarts reports whether a request covers a job that is in the given state.
func restarts(r store.Restart, j assign.Job, state runner.State) bool {
	return j.Connector == r.Connector && (r.IncludeTasks || j.Task == assign.Itself) && (!r.OnlyFailed || state == runner.Failed)
}

func (l *loop) start(ctx context.Context, j assign.Job, c store.Connector) {
	h := l.h
	in := &instance{version: versionOf(j, c), target: c.Target}
	l.running[j] = in
	h.reporter.own(j)
	if j.Task == assign.Itself {
		var supervised context.Context
		supervised, in.cancel = context.WithCancel(ctx)
		l.supervisors.Go(func() { supervisor{h: h, job: j, Connector: c}.run(supervised) })
		return
	}
	h.mu.Lock()
	h.started[j] = c.Generation
	h.mu.Unlock()
	h.runner.Start(runner.TaskID(j), c.Tasks[j.Task], c.Target == store.Paused)
}

// stop returns once the tasks among jobs have stopped. Those that are still wanted show as RESTARTING.
func (l *loop) stop(jobs []assign.Job, wanted func(assign.Job) bool) {
	h := l.h
	var tasks []runner.TaskID
	for _, j := range jobs {
		h.mu.Lock()
		if in := l.running[j]; in.cancel != nil {
			in.cancel()
		} else {
			tasks = append(tasks, runner.TaskID(j))
			delete(h.started, j)
		}
		h.mu.Unlock()
		if wanted(j) && (j.Task != assign.Itself || l.running[j].restart) {
			h.reporter.set(j, store.Status{State: string(runner.Restarting)})
		}
		delete(l.running, j)
	}
	if len(tasks) > 0 {
		h.runner.Stop(tasks...)
	}
}
