package runner

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/klamm-io/klamm/connect"
	"github.com/klamm-io/klamm/connect/internal/catalog"
)

const (
	firstPause, longestPause = 100 * time.Millisecond, 5 * time.Second
	maxTraceBytes            = 16 << 10
	// farewell bounds what is only a courtesy, such as leaving a group.
	farewell = 2 * time.Second
)

// task is what sources and sinks share: their life, status and pauses.
type task struct {
	r      *Runner
	id     TaskID
	logger *slog.Logger
	bound  *catalog.Bound
	// wanted ends when the task is asked to stop, and alive when its time to do so is up.
	wanted, alive context.Context
	ask, kill     context.CancelFunc
	done          chan struct{}
	paused        atomic.Bool
	// nudged signals that there is something to look at, such as paused.
	nudged chan struct{}
	// used has the topics that were reported since usedSince.
	used      map[string]bool
	usedSince time.Time

	mu    sync.Mutex
	state State
	trace string
}

func newTask(r *Runner, id TaskID, paused bool) *task {
	t := &task{
		r: r, id: id, logger: r.logger.With("connector", id.Connector, "task", id.Task),
		done: make(chan struct{}), nudged: make(chan struct{}, 1), used: map[string]bool{},
	}
	t.alive, t.kill = context.WithCancel(context.Background())
	t.wanted, t.ask = context.WithCancel(t.alive)
	t.paused.Store(paused)
	return t
}

func (t *task) run(raw map[string]string) {
	defer close(t.done)
	defer t.kill()
	err := guarded(func() (err error) {
		if t.bound, err = t.r.catalog.Bind(raw); err != nil {
			return err
		}
		if t.bound.Source != nil {
			return t.runSource()
		}
		return t.runSink()
	})
	switch {
	case errors.Is(err, errFenced):
		t.logger.Info(errFenced.Error())
		t.report(Unassigned, errFenced.Error())
	case t.stopping() || err == nil:
		if err != nil && !errors.Is(err, context.Canceled) {
			t.logger.Warn("the task did not stop cleanly; records since its last commit will come again", "error", t.text(err))
		}
		t.report(Unassigned, "")
	default:
		t.logger.Error("the task failed", "error", t.text(err))
		t.report(Failed, t.text(err))
	}
}

// guarded turns a panic into an error.
func guarded(call func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v\n%s", cause, debug.Stack())
		}
	}()
	return call()
}

// release closes a source or sink. That decides nothing, so its error is only logged.
func (t *task) release(closeIt func() error) {
	if err := guarded(closeIt); err != nil {
		t.logger.Warn("closing the task failed", "error", t.text(err))
	}
}

func (t *task) stop() {
	t.ask()
	select {
	case <-t.done:
	case <-time.After(t.r.worker.ShutdownTimeout):
		t.logger.Warn("the task did not stop within task.shutdown.graceful.timeout.ms, and is cut off from the cluster")
		t.kill()
		t.report(Unassigned, "")
	}
}

func (t *task) stopping() bool { return t.wanted.Err() != nil }

func (t *task) nudge() {
	select {
	case t.nudged <- struct{}{}:
	default:
	}
}

// text is an error as others may see it.
func (t *task) text(err error) string {
	text := err.Error()
	if t.bound != nil {
		text = t.bound.Scrub(text)
	}
	return strings.ToValidUTF8(text[:min(len(text), maxTraceBytes)], "?")
}

// report passes on a change. Nothing follows a last state, since the task may have a successor by then.
func (t *task) report(state State, trace string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.state == Failed || t.state == Unassigned || t.state == state && t.trace == trace {
		return
	}
	t.state, t.trace = state, trace
	if t.r.hooks.Status != nil {
		t.r.hooks.Status(t.id, state, trace)
	}
}

func (t *task) use(topic string) {
	if !t.used[topic] {
		if t.used[topic] = true; t.r.hooks.TopicUsed != nil {
			t.r.hooks.TopicUsed(t.id.Connector, topic)
		}
	}
}

// tidy comes between polls. Topics are reported again now and then, since a user may have reset their list.
func (t *task) tidy(p *pipe) {
	if p.tellSkippedIfDue(); time.Since(t.usedSince) >= time.Second {
		t.usedSince = time.Now()
		clear(t.used)
	}
}

// backoff is the state of one run of failures.
type backoff struct{ last time.Duration }

// trouble shows a passing error, and returns the pause before the next try.
func (t *task) trouble(b *backoff, cause error) time.Duration {
	b.last = min(max(2*b.last, firstPause), longestPause)
	pause := b.last
	if retry, ok := errors.AsType[*connect.RetryError](cause); ok && retry.After > 0 {
		pause = retry.After
	}
	t.logger.Warn("the task is held up; trying again", "in", pause, "error", t.text(cause))
	t.report(Running, t.text(cause))
	return pause
}

// rest waits for a time, and for as long as the task is paused. It calls attend, if any, at first and after each
// nudge. It returns an error if the task is to stop.
func (t *task) rest(pause time.Duration, attend func() error) error {
	timer := time.NewTimer(pause)
	defer timer.Stop()
	for over := pause <= 0; ; {
		if attend != nil {
			if err := attend(); err != nil {
				return err
			}
		}
		switch {
		case t.stopping():
			return t.wanted.Err()
		case t.paused.Load():
			t.report(Paused, "")
		case over:
			return nil
		}
		select {
		case <-t.wanted.Done():
		case <-t.nudged:
		case <-timer.C:
			over = true
		}
	}
}

func isRetry(err error) bool {
	_, ok := errors.AsType[*connect.RetryError](err)
	return ok
}

// retry makes a call until its error is not marked with connect.Retry.
func (t *task) retry(attend, call func() error) error {
	var b backoff
	for {
		err := call()
		if !isRetry(err) {
			if err == nil && b.last > 0 {
				t.report(Running, "")
			}
			return err
		}
		if err := t.rest(t.trouble(&b, err), attend); err != nil {
			return err
		}
	}
}

// open calls a connector's Open until that works. A stop ends the context only during the
// call, so that what the connector has tied to it still works for the last commit.
func (t *task) open(call func(context.Context) error) error {
	return t.retry(nil, func() error {
		ctx, cancel := context.WithCancel(t.alive)
		defer context.AfterFunc(t.wanted, cancel)()
		err := call(ctx)
		if err != nil {
			cancel()
		}
		return err
	})
}
