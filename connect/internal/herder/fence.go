package herder

import (
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/connect"
	"github.com/klamm-io/klamm/connect/internal/herder/assign"
	"github.com/klamm-io/klamm/connect/internal/herder/store"
	"github.com/klamm-io/klamm/connect/internal/runner"
)

var errSuperseded = errors.New("the task has newer configs, or another owner")

// Fence has the leader fence the producers of a source's earlier tasks, and then store how many tasks there are now.
// No task of a generation writes before that, so records cannot come twice when work moves between tasks.
func (h *Herder) Fence(ctx context.Context, name string) error {
	if h.exclusive == nil {
		return refuse(ErrBadRequest, "exactly.once.source.support is disabled on the worker at %s; set it to preparing on all workers before enabling it on any", h.url)
	}
	// All the tasks of a generation ask at once. The round outlives the one that began it, for the sake of the others.
	select {
	case result := <-h.fencing.DoChan(name, func() (any, error) { return nil, h.fence(context.WithoutCancel(ctx), name) }):
		return result.Err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (h *Herder) fence(ctx context.Context, name string) error {
	ctx, cancel := h.bound(ctx, requestTimeout)
	defer cancel()
	c, err := h.latest(ctx, name)
	switch {
	case err != nil, c.Fenced:
		return err
	case h.catalog.Kind(c.Config) != "source":
		return refuse(ErrBadRequest, "Connector %s is not a source connector", name)
	// A single task fences its single predecessor itself, by taking the same transactional id.
	case c.Unfenced > 1, c.Unfenced == 1 && len(c.Tasks) != 1:
		if err := h.runner.Fence(ctx, c.Config, c.Unfenced); err != nil {
			return fmt.Errorf("fencing the earlier tasks of connector %s: %w", name, err)
		}
	}
	return h.amend(ctx, name, func(now store.Connector) ([]*kgo.Record, error) {
		if now.Generation != c.Generation {
			return nil, refuse(ErrRebalancing, "Connector %s got new task configs while its earlier tasks were fenced. Try again", name)
		}
		return []*kgo.Record{store.FencingRecord(name, len(c.Tasks))}, nil
	})
}

// beforeSource returns nil once no task of an earlier generation can write.
func (h *Herder) beforeSource(ctx context.Context, id runner.TaskID) error {
	for {
		if err := h.stillCurrent(ctx, id); err != nil {
			return err
		}
		if c, _ := h.configs.Get(id.Connector); c.Fenced {
			return nil
		}
		if err := h.askFence(ctx, id.Connector); err != nil {
			return connect.Retry(fmt.Errorf("waiting for earlier tasks to be fenced: %w", err))
		}
	}
}

func (h *Herder) askFence(ctx context.Context, name string) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	err := h.Fence(ctx, name)
	if forward, ok := errors.AsType[*ForwardError](err); ok {
		if err = h.peers.Fence(ctx, forward.URL, name); err != nil {
			return fmt.Errorf("calling the leader at %s: %w", forward.URL, err)
		}
	}
	return err
}

// stillCurrent checks a task against the end of the config topic. If it passes after its producer
// has an epoch, the fencing for any later generation comes after that, and so catches it.
func (h *Herder) stillCurrent(ctx context.Context, id runner.TaskID) error {
	if err := h.configLog.ReadToEnd(ctx); err != nil {
		return err
	}
	c, _ := h.configs.Get(id.Connector)
	h.mu.Lock()
	generation, runs := h.started[assign.Job(id)]
	h.mu.Unlock()
	if !runs || generation != c.Generation || id.Task >= len(c.Tasks) || h.group.Lost() {
		// The loop is about to stop it, and it has not failed.
		return connect.Retry(errSuperseded)
	}
	return nil
}
