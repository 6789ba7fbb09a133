package herder

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/klamm-io/klamm/connect/internal/herder/assign"
	"github.com/klamm-io/klamm/connect/internal/herder/store"
	"github.com/klamm-io/klamm/connect/internal/runner"
)

// refresh reads a journal to its end, so that a read shows what other workers have written.
// While the cluster is away, when statuses matter most, reads go on from what is known.
func (h *Herder) refresh(ctx context.Context, journal store.Journal) {
	if until := h.staleUntil.Load(); until != nil && time.Now().Before(*until) {
		return
	}
	bounded, cancel := h.bound(ctx, briefly)
	defer cancel()
	if err := journal.ReadToEnd(bounded); err != nil && ctx.Err() == nil {
		h.logger.Warn("answering from what this worker last read", "error", err)
		h.staleUntil.Store(new(time.Now().Add(briefly)))
	}
}

func (h *Herder) connector(ctx context.Context, name string) (store.Connector, error) {
	h.refresh(ctx, h.configLog)
	c, found := h.configs.Get(name)
	if !found {
		return c, unknown(name)
	}
	return c, nil
}

// SessionKey is a secret that all workers of the group share, with which Peers can sign calls. It is nil until there is one, and when standalone.
func (h *Herder) SessionKey(ctx context.Context) []byte {
	h.refresh(ctx, h.configLog)
	return h.configs.SessionKey()
}

// Connectors returns their names, in order.
func (h *Herder) Connectors(ctx context.Context) []string {
	h.refresh(ctx, h.configLog)
	all, _ := h.configs.All()
	names := slices.AppendSeq([]string{}, maps.Keys(all))
	slices.Sort(names)
	return names
}

// Info returns a connector's config and tasks.
func (h *Herder) Info(ctx context.Context, name string) (ConnectorInfo, error) {
	c, err := h.connector(ctx, name)
	if err != nil {
		return ConnectorInfo{}, err
	}
	return h.info(name, c), nil
}

func (h *Herder) info(name string, c store.Connector) ConnectorInfo {
	info := ConnectorInfo{Name: name, Config: maps.Clone(c.Config), Tasks: make([]TaskID, len(c.Tasks)), Type: h.catalog.Kind(c.Config)}
	for i := range info.Tasks {
		info.Tasks[i] = TaskID{name, i}
	}
	return info
}

// TaskConfigs returns those of a connector.
func (h *Herder) TaskConfigs(ctx context.Context, name string) ([]TaskInfo, error) {
	c, err := h.connector(ctx, name)
	tasks := make([]TaskInfo, len(c.Tasks))
	for i, config := range c.Tasks {
		tasks[i] = TaskInfo{TaskID{name, i}, maps.Clone(config)}
	}
	return tasks, err
}

// Status returns how a connector and its tasks fare. What has not started yet is UNASSIGNED.
func (h *Herder) Status(ctx context.Context, name string) (ConnectorStatus, error) {
	// In this order, a connector that shows as RUNNING has its tasks listed.
	h.refresh(ctx, h.statusLog)
	c, err := h.connector(ctx, name)
	if err != nil {
		return ConnectorStatus{}, refuse(ErrNotFound, "No status found for connector %s", name)
	}
	return h.status(name, c), nil
}

func (h *Herder) status(name string, c store.Connector) ConnectorStatus {
	of := func(task int) Status {
		s, found := h.statuses.Get(assign.Job{Connector: name, Task: task})
		if !found {
			s.State = string(runner.Unassigned)
		}
		return Status{State: s.State, WorkerID: s.WorkerID, Version: s.Version, Trace: s.Trace}
	}
	status := ConnectorStatus{Name: name, Connector: of(assign.Itself), Tasks: make([]TaskStatus, len(c.Tasks)), Type: h.catalog.Kind(c.Config)}
	for i := range status.Tasks {
		status.Tasks[i] = TaskStatus{i, of(i)}
		status.Tasks[i].Version = status.Connector.Version
	}
	return status
}

// TaskStatus returns how one task fares.
func (h *Herder) TaskStatus(ctx context.Context, id TaskID) (TaskStatus, error) {
	status, err := h.Status(ctx, id.Connector)
	if err != nil || id.Task < 0 || id.Task >= len(status.Tasks) {
		return TaskStatus{}, refuse(ErrNotFound, "No status found for task %s-%d", id.Connector, id.Task)
	}
	return status.Tasks[id.Task], nil
}

// Topics returns those that a connector has used since it was created or they were reset. As in Kafka, an unknown connector has none.
func (h *Herder) Topics(ctx context.Context, name string) ([]string, error) {
	h.refresh(ctx, h.statusLog)
	return h.statuses.Topics(name), ctx.Err()
}

// ResetTopics forgets the topics that a connector has used.
func (h *Herder) ResetTopics(ctx context.Context, name string) error {
	ctx, cancel := h.bound(ctx, requestTimeout)
	defer cancel()
	if err := h.statusLog.ReadToEnd(ctx); err != nil {
		return err
	}
	return h.record(ctx, h.statuses.Tombstones(func(assign.Job) bool { return false }, func(u store.Use) bool { return u.Connector == name }))
}
