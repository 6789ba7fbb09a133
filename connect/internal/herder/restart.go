package herder

import (
	"context"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/connect/internal/herder/assign"
	"github.com/klamm-io/klamm/connect/internal/herder/store"
	"github.com/klamm-io/klamm/connect/internal/runner"
)

// Restart has the workers restart a connector and perhaps its tasks. The status that it returns has those as RESTARTING.
func (h *Herder) Restart(ctx context.Context, name string, includeTasks, onlyFailed bool) (status ConnectorStatus, _ error) {
	request := store.Restart{Connector: name, IncludeTasks: includeTasks, OnlyFailed: onlyFailed}
	h.refresh(ctx, h.statusLog)
	err := h.amend(ctx, name, func(c store.Connector) ([]*kgo.Record, error) {
		status = h.status(name, c)
		mark := func(task int, s *Status) {
			if restarts(request, assign.Job{Connector: name, Task: task}, runner.State(s.State)) {
				s.State, s.Trace = string(runner.Restarting), ""
			}
		}
		mark(assign.Itself, &status.Connector)
		for i := range status.Tasks {
			mark(i, &status.Tasks[i].Status)
		}
		return []*kgo.Record{store.RestartRecord(request)}, nil
	})
	return status, err
}

// RestartTask restarts a task that runs here. For another's it returns a *ForwardError.
func (h *Herder) RestartTask(ctx context.Context, id TaskID) error {
	ctx, cancel := h.bound(ctx, requestTimeout)
	defer cancel()
	status, err := h.TaskStatus(ctx, id)
	if err != nil {
		return err
	}
	if url := h.where().URLs[status.WorkerID]; url != "" && status.WorkerID != h.id {
		return &ForwardError{URL: url}
	}
	request := taskRestart{job: assign.Job(id), owned: make(chan bool, 1)}
	select {
	case h.taskRestarts <- request:
		if <-request.owned {
			// The caller may look next, and must not find the failure that it has just dealt with.
			return h.reporter.flush(ctx)
		}
	case <-ctx.Done():
	}
	return refuse(ErrRebalancing, "Task %s-%d is between workers. Try again", id.Connector, id.Task)
}
