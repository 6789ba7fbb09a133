package herder

import (
	"context"
	"errors"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/connect/internal/herder/store"
	"github.com/klamm-io/klamm/connect/internal/runner"
)

// Offsets returns how far a connector has come.
func (h *Herder) Offsets(ctx context.Context, name string) ([]runner.Offset, error) {
	ctx, cancel := h.bound(ctx, requestTimeout)
	defer cancel()
	c, err := h.connector(ctx, name)
	if err != nil {
		return nil, err
	}
	return h.runner.Offsets(ctx, c.Config)
}

// AlterOffsets sets some offsets of a stopped connector.
func (h *Herder) AlterOffsets(ctx context.Context, name string, offsets []runner.Offset) error {
	return h.whileIdle(ctx, name, func(ctx context.Context, config map[string]string) error {
		err := h.runner.AlterOffsets(ctx, config, offsets)
		if invalid, ok := errors.AsType[*runner.InvalidOffsetError](err); ok {
			return refuse(ErrBadRequest, "%s", invalid.Reason)
		}
		return err
	})
}

// ResetOffsets removes all offsets of a stopped connector.
func (h *Herder) ResetOffsets(ctx context.Context, name string) error {
	return h.whileIdle(ctx, name, h.runner.ResetOffsets)
}

// whileIdle calls change once a stopped connector's last task has ended, and keeps it from being resumed meanwhile.
func (h *Herder) whileIdle(ctx context.Context, name string, change func(context.Context, map[string]string) error) error {
	ctx, cancel := h.bound(ctx, requestTimeout)
	defer cancel()
	notStopped := refuse(ErrBadRequest, "Connectors must be in the STOPPED state before their offsets can be modified. Stop this one with PUT /connectors/%s/stop", name)
	for {
		moved := h.moved.Changed()
		c, err := h.latest(ctx, name)
		switch {
		case err != nil:
			return err
		case c.Target != store.Stopped:
			return notStopped
		case h.where().busy[name]:
			select {
			case <-moved:
				continue
			case <-ctx.Done():
				return refuse(ErrRebalancing, "Some tasks of connector %s have not stopped yet. Try again", name)
			}
		case h.exclusive != nil && h.catalog.Kind(c.Config) == "source":
			if err := h.Fence(ctx, name); err != nil {
				return err
			}
		}
		return h.amend(ctx, name, func(now store.Connector) ([]*kgo.Record, error) {
			if now.Target != store.Stopped || now.Generation != c.Generation {
				return nil, notStopped
			}
			return nil, change(ctx, now.Config)
		})
	}
}
