package herder

import (
	"time"

	"github.com/klamm-io/klamm/connect/internal/herder/assign"
	"github.com/klamm-io/klamm/connect/internal/herder/store"
	"github.com/klamm-io/klamm/connect/internal/runner"
	"github.com/klamm-io/klamm/internal/sleep"
)

// reviveAfter gives the configs or the rebalance that may explain a task's fencing time to arrive.
const reviveAfter = time.Second

// taskChanged passes on what a task says of itself, unless it is about to be replaced.
func (h *Herder) taskChanged(id runner.TaskID, state runner.State, trace string) {
	j := assign.Job(id)
	c, _ := h.configs.Get(id.Connector)
	h.mu.Lock()
	defer h.mu.Unlock()
	if generation, runs := h.started[j]; !runs || generation != c.Generation {
		return
	}
	h.reporter.set(j, store.Status{State: string(state), Trace: trace})
	if state == runner.Unassigned {
		go h.revive(j)
	}
}

// revive restarts a task that has ended unasked. A former owner that woke up late has fenced it, and nobody else runs it.
func (h *Herder) revive(j assign.Job) {
	if sleep.For(h.alive, reviveAfter) {
		select {
		case h.taskRestarts <- taskRestart{job: j, only: runner.Unassigned, owned: make(chan bool, 1)}:
		case <-h.alive.Done():
		}
	}
}

func (h *Herder) topicUsed(connector, topic string) {
	if use := (store.Use{Connector: connector, Topic: topic}); h.worker.TopicTracking && !h.statuses.Has(use) {
		h.reporter.note(use)
	}
}
