package herder

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/klamm-io/klamm/connect"
	"github.com/klamm-io/klamm/connect/internal/catalog"
	"github.com/klamm-io/klamm/connect/internal/herder/assign"
	"github.com/klamm-io/klamm/connect/internal/herder/store"
	"github.com/klamm-io/klamm/connect/internal/runner"
	"github.com/klamm-io/klamm/internal/sleep"
)

// quietFailures is how often handing over task configs may fail before the status says so. A change of leader causes a few.
const quietFailures = 4

// supervisor is a connector that is assigned here, for as long as its config and target stay the same. It makes the task configs.
type supervisor struct {
	store.Connector
	h       *Herder
	job     assign.Job
	version string
}

func (s supervisor) report(ctx context.Context, state runner.State, trace string) {
	// The loop cancels ctx under this lock, so nothing is reported after that.
	s.h.mu.Lock()
	defer s.h.mu.Unlock()
	if ctx.Err() == nil {
		s.h.reporter.set(s.job, store.Status{State: string(state), Trace: trace, Version: s.version})
	}
}

func (s supervisor) fail(ctx context.Context, cause string) {
	if ctx.Err() == nil {
		s.h.logger.Error("a connector has failed", "connector", s.job.Connector, "error", cause)
	}
	s.report(ctx, runner.Failed, cause)
}

// well is the state of a connector that has not failed.
func (s supervisor) well() runner.State {
	if s.Target == store.Paused {
		return runner.Paused
	}
	return runner.Running
}

func (s supervisor) run(ctx context.Context) {
	if s.Target == store.Stopped {
		s.report(ctx, runner.Stopped, "")
		return
	}
	bound, err := s.h.catalog.Bind(s.Config)
	if err != nil {
		s.fail(ctx, err.Error())
		return
	}
	if bound.Source != nil {
		s.version = bound.Source.Version
	} else {
		s.version = bound.Sink.Version
	}
	refresh := bound.Refresh()
	if s.Target == store.Paused {
		// A paused connector leaves its system alone, unless its tasks need a new config.
		if refresh = 0; len(s.Tasks) == 0 || s.Current() {
			s.report(ctx, runner.Paused, "")
			return
		}
	}
	for ctx.Err() == nil {
		tasks, err := s.split(ctx, bound)
		var next <-chan time.Time
		if refresh > 0 {
			next = time.After(refresh)
		}
		if err == nil {
			s.maintain(ctx, tasks, next)
			continue
		}
		s.fail(ctx, err.Error())
		select {
		case <-ctx.Done():
		case <-next:
		}
	}
}

func (s supervisor) split(ctx context.Context, bound *catalog.Bound) ([]map[string]string, error) {
	for failures := 1; ; failures++ {
		tasks, err := bound.Split(ctx)
		if err == nil {
			return tasks, checkTasks(tasks)
		}
		retry, passing := errors.AsType[*connect.RetryError](err)
		if !passing || ctx.Err() != nil {
			return nil, err
		}
		cause, wait := err.Error(), retry.After
		if wait <= 0 {
			wait = backoff(failures)
		}
		s.h.logger.Warn("a connector cannot make its tasks yet; trying again", "connector", s.job.Connector, "error", cause)
		s.report(ctx, s.well(), cause)
		if !sleep.For(ctx, wait) {
			return nil, ctx.Err()
		}
	}
}

// maintain sees to it that tasks are the stored ones until next fires, even if a former owner's arrive late.
func (s supervisor) maintain(ctx context.Context, tasks []map[string]string, next <-chan time.Time) {
	for failures := 0; ctx.Err() == nil; {
		changed := s.h.configs.Changed()
		var retry <-chan time.Time
		if err := s.publish(ctx, tasks); err == nil {
			failures = 0
			s.report(ctx, s.well(), "")
		} else {
			failures++
			if changed, retry = nil, time.After(backoff(failures)); failures > quietFailures && ctx.Err() == nil {
				s.h.logger.Warn("storing task configs failed; trying again", "connector", s.job.Connector, "error", err)
				s.report(ctx, s.well(), "storing the task configs: "+err.Error())
			}
		}
		select {
		case <-ctx.Done():
		case <-changed:
		case <-retry:
		case <-next:
			return
		}
	}
}

func (s supervisor) publish(ctx context.Context, tasks []map[string]string) error {
	h, name := s.h, s.job.Connector
	needless := func() bool {
		c, found := h.configs.Get(name)
		return !found || c.Version != s.Version || c.Target == store.Stopped || c.Current() && slices.EqualFunc(c.Tasks, tasks, maps.Equal)
	}
	if needless() {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	// Each write restarts the tasks, so it must not be one that is there already.
	if err := h.configLog.ReadToEnd(ctx); err != nil || needless() {
		return err
	}
	err := h.PutTaskConfigs(ctx, name, tasks)
	if forward, ok := errors.AsType[*ForwardError](err); ok {
		if err = h.peers.PutTaskConfigs(ctx, forward.URL, name, tasks); err != nil {
			return fmt.Errorf("calling the leader at %s: %w", forward.URL, err)
		}
	}
	return err
}
