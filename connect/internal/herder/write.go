package herder

import (
	"context"
	"errors"
	"maps"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/connect/internal/herder/assign"
	"github.com/klamm-io/klamm/connect/internal/herder/store"
)

var targets = map[Target]store.Target{"": store.Started, TargetRunning: store.Started, TargetPaused: store.Paused, TargetStopped: store.Stopped}

func unknown(name string) error { return refuse(ErrNotFound, "Connector %s not found", name) }

func unknownTarget(target Target) error {
	return refuse(ErrBadRequest, "A connector's state is RUNNING, PAUSED or STOPPED, and not %q", target)
}

// leading returns nil on the leader. A worker that is joining waits, for as long as the group may wait for a dead member.
func (h *Herder) leading(ctx context.Context) error {
	p, err := h.placed(ctx, h.worker.SessionTimeout+briefly)
	if err == nil && !p.leads {
		return &ForwardError{URL: p.LeaderURL}
	}
	return err
}

// claim shuts out any former leader, and reads what it wrote.
func (h *Herder) claim(ctx context.Context) error {
	if h.exclusive != nil {
		if err := h.exclusive.Claim(ctx); err != nil {
			return err
		}
	}
	return h.configLog.ReadToEnd(ctx)
}

// commit writes to the config topic and reads that back.
func (h *Herder) commit(ctx context.Context, records ...*kgo.Record) error {
	write := h.configLog.Write
	if h.exclusive != nil {
		write = h.exclusive.Write
	}
	if err := write(ctx, records...); errors.Is(err, store.ErrFenced) {
		return refuse(ErrRebalancing, "Nothing was stored, since %v. Try again", err)
	} else if err != nil {
		return err
	}
	return h.configLog.ReadToEnd(ctx)
}

// write stores what decide makes of the latest configs, with no other write in between.
func (h *Herder) write(ctx context.Context, decide func() ([]*kgo.Record, error)) error {
	ctx, cancel := h.bound(ctx, requestTimeout)
	defer cancel()
	if err := h.leading(ctx); err != nil {
		return err
	}
	select {
	case h.writing <- struct{}{}:
		defer func() { <-h.writing }()
	case <-ctx.Done():
		return ctx.Err()
	}
	if !h.where().leads {
		return refuse(ErrRebalancing, "The group's leader has changed. Try again")
	}
	if err := h.claim(ctx); err != nil {
		return err
	}
	records, err := decide()
	if err != nil || len(records) == 0 {
		return err
	}
	return h.commit(ctx, records...)
}

// amend is write for a connector that must exist.
func (h *Herder) amend(ctx context.Context, name string, decide func(store.Connector) ([]*kgo.Record, error)) error {
	return h.write(ctx, func() ([]*kgo.Record, error) {
		if c, found := h.configs.Get(name); found {
			return decide(c)
		}
		return nil, unknown(name)
	})
}

// latest returns a connector on the leader, for work that is too slow to hold up other writes.
func (h *Herder) latest(ctx context.Context, name string) (latest store.Connector, _ error) {
	err := h.amend(ctx, name, func(c store.Connector) ([]*kgo.Record, error) {
		latest = c
		return nil, nil
	})
	return latest, err
}

// Create adds a connector. Like Put and Patch, it sets the config's "name", and refuses one that differs.
func (h *Herder) Create(ctx context.Context, name string, config map[string]string, initial Target) (ConnectorInfo, error) {
	target, ok := targets[initial]
	if !ok {
		return ConnectorInfo{}, unknownTarget(initial)
	}
	config, err := h.validate(ctx, name, config)
	if err != nil {
		return ConnectorInfo{}, err
	}
	return h.info(name, store.Connector{Config: config}), h.write(ctx, func() ([]*kgo.Record, error) {
		if _, found := h.configs.Get(name); found {
			return nil, refuse(ErrConflict, "Connector %s already exists", name)
		}
		// The target goes first, so that no worker sees the connector without it.
		return []*kgo.Record{store.TargetRecord(name, target), store.ConfigRecord(name, config)}, nil
	})
}

// replace restarts only the connector if its config stays the same, since a new Version restarts its tasks too.
func replace(name string, old store.Connector, config map[string]string) []*kgo.Record {
	switch {
	case old.Config == nil:
		return []*kgo.Record{store.TargetRecord(name, store.Started), store.ConfigRecord(name, config)}
	case maps.Equal(old.Config, config):
		return []*kgo.Record{store.RestartRecord(store.Restart{Connector: name})}
	}
	return []*kgo.Record{store.ConfigRecord(name, config)}
}

// Put adds a connector or replaces its config.
func (h *Herder) Put(ctx context.Context, name string, config map[string]string) (info ConnectorInfo, created bool, err error) {
	if config, err = h.validate(ctx, name, config); err != nil {
		return info, false, err
	}
	err = h.write(ctx, func() ([]*kgo.Record, error) {
		old, found := h.configs.Get(name)
		info, created = h.info(name, store.Connector{Config: config, Tasks: old.Tasks}), !found
		return replace(name, old, config), nil
	})
	return info, created, err
}

// Patch changes some keys of a config, and removes those that are nil.
func (h *Herder) Patch(ctx context.Context, name string, patch map[string]*string) (ConnectorInfo, error) {
	for {
		old, err := h.latest(ctx, name)
		if err != nil {
			return ConnectorInfo{}, err
		}
		config := maps.Clone(old.Config)
		for key, value := range patch {
			if delete(config, key); value != nil {
				config[key] = *value
			}
		}
		if config, err = h.validate(ctx, name, config); err != nil {
			return ConnectorInfo{}, err
		}
		overtaken := false
		if err := h.amend(ctx, name, func(c store.Connector) ([]*kgo.Record, error) {
			if overtaken = c.Version != old.Version; overtaken {
				return nil, nil
			}
			return replace(name, c, config), nil
		}); err != nil || !overtaken {
			return h.info(name, store.Connector{Config: config, Tasks: old.Tasks}), err
		}
	}
}

// Delete removes a connector, but not its offsets.
func (h *Herder) Delete(ctx context.Context, name string) error {
	if err := h.amend(ctx, name, func(store.Connector) ([]*kgo.Record, error) { return store.DeleteRecords(name), nil }); err != nil {
		return err
	}
	// The sweep would do this too, but not ahead of a new connector of the same name.
	ctx, cancel := h.bound(ctx, briefly)
	defer cancel()
	stale := h.statuses.Tombstones(func(j assign.Job) bool { return j.Connector == name }, func(u store.Use) bool { return u.Connector == name })
	if err := h.record(ctx, stale); err != nil {
		h.logger.Warn("the statuses of a deleted connector remain for now", "connector", name, "error", err)
	}
	return nil
}

// SetTarget pauses, resumes or stops a connector.
func (h *Herder) SetTarget(ctx context.Context, name string, target Target) error {
	stored, ok := targets[target]
	if !ok {
		return unknownTarget(target)
	}
	return h.amend(ctx, name, func(c store.Connector) ([]*kgo.Record, error) {
		switch stored {
		case c.Target:
			return nil, nil
		case store.Stopped:
			return append(store.TaskRecords(name, nil), store.TargetRecord(name, stored)), nil
		default:
			return []*kgo.Record{store.TargetRecord(name, stored)}, nil
		}
	})
}

// PutTaskConfigs stores a new generation of a connector's tasks, for its owner.
func (h *Herder) PutTaskConfigs(ctx context.Context, name string, configs []map[string]string) error {
	if err := checkTasks(configs); err != nil {
		return err
	}
	return h.amend(ctx, name, func(c store.Connector) ([]*kgo.Record, error) {
		if c.Target == store.Stopped && len(configs) > 0 {
			return nil, refuse(ErrBadRequest, "Connector %s is stopped, so it can have no tasks", name)
		}
		return store.TaskRecords(name, configs), nil
	})
}
