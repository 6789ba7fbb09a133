// Package worker runs connectors in your own program, as "klamm connect serve" does.
//
// A worker takes the properties of a Kafka Connect worker and serves its REST API. It is
// distributed if they have a group.id, and standalone otherwise. It has the standard
// converters, transforms and predicates, and only the connectors that it is given.
package worker

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"sync"

	"github.com/klamm-io/klamm/connect"
	"github.com/klamm-io/klamm/connect/internal/catalog"
	"github.com/klamm-io/klamm/connect/internal/herder"
	"github.com/klamm-io/klamm/connect/internal/rest"
	"github.com/klamm-io/klamm/connect/internal/settings"
)

// Config is what a worker starts with.
type Config struct {
	// Properties have the keys of Kafka's worker. A listener with port 0 gets a free one.
	Properties map[string]string
	// Connectors are configs, each with its "name". One that the group has already gets the new config.
	Connectors []map[string]string
	// InitialStates has, by name, "PAUSED" or "STOPPED" for those of Connectors that are not to run when they are created.
	InitialStates map[string]string
	Plugins       []connect.Plugin
	// Logger is slog.Default() if it is nil.
	Logger *slog.Logger
}

// Worker runs connectors until it is closed.
type Worker struct {
	server *rest.Server
	herder *herder.Herder
	closed sync.Once
}

// Start returns once the worker has reached its cluster, joined its group and taken the connectors,
// whose tasks may still be starting. ctx bounds only that.
func Start(ctx context.Context, c Config) (*Worker, error) {
	logger := cmp.Or(c.Logger, slog.Default())
	parsed, notices, err := settings.Parse(c.Properties)
	for _, notice := range notices {
		logger.Warn(notice)
	}
	if err != nil {
		return nil, err
	}
	plugins, err := catalog.New(parsed, c.Plugins, logger)
	if err != nil {
		return nil, err
	}
	w := &Worker{}
	if w.server, err = rest.Listen(ctx, parsed, plugins, logger); err != nil {
		return nil, err
	}
	if w.herder, err = herder.Start(ctx, parsed, plugins, w.server.Advertised(), w.server, logger); err != nil {
		w.server.Close()
		return nil, err
	}
	w.server.Serve(w.herder)
	if err := w.load(ctx, c); err != nil {
		w.Close()
		return nil, err
	}
	return w, nil
}

func (w *Worker) load(ctx context.Context, c Config) error {
	if err := w.server.AwaitHealth(ctx); err != nil {
		return err
	}
	for _, config := range c.Connectors {
		if err := w.server.Ensure(ctx, config, c.InitialStates[config["name"]]); err != nil {
			return fmt.Errorf("connector %q: %w", config["name"], err)
		}
	}
	return nil
}

// URL returns that of the REST API at the first listener.
func (w *Worker) URL() string { return w.server.URL() }

// Wait returns nil when ctx ends or the worker is closed, or the reason why the worker
// cannot go on. It must still be closed. A task that fails does not end its worker.
func (w *Worker) Wait(ctx context.Context) error {
	select {
	case <-ctx.Done():
		return nil
	case <-w.herder.Done():
		return w.herder.Err()
	}
}

// Close stops the tasks, commits their offsets and leaves the group.
func (w *Worker) Close() {
	w.closed.Do(func() {
		w.server.Close()
		w.herder.Close()
	})
}
