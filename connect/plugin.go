package connect

import (
	"context"
	"log/slog"
	"time"
)

// Plugin is a SourceConnector, SinkConnector, Transform or Predicate.
type Plugin interface{ info() Info }

// Info is what all plugins have.
type Info struct {
	// Class is what a config calls the plugin. So does its part after the last dot, with
	// or without "Connector" at the end, if no other plugin shares that.
	Class string
	// Aliases are further classes, such as those of Java plugins that it stands in for.
	Aliases  []string
	Version  string
	Settings []Setting
}

func (i Info) info() Info { return i }

// Connector is what sources and sinks have in common. Its functions may be nil, and must be safe for concurrent use.
type Connector struct {
	Info
	// Validate finds the faults that span settings, as *SettingError. It is called only if each setting is sound.
	Validate func(context.Context, Env, Config) error
	// Split divides the work among at most maxTasks tasks, and returns what each has over the connector's
	// config. That is stored, so it must hold no secret. The default is maxTasks alike for a sink, and one task for a source.
	Split func(ctx context.Context, env Env, cfg Config, maxTasks int) ([]Config, error)
	// Refresh, if it is set and returns more than 0, is how often Split is called again. Tasks restart if its result changes.
	Refresh func(Config) time.Duration
}

// Env is what the worker offers a connector or task.
type Env struct {
	// Connector is its name, and Task the task's number.
	Connector string
	Task      int
	Logger    *slog.Logger
	// Worker is the worker's own settings, which a connector's config cannot override.
	Worker Config
}

// Transform changes records one at a time.
type Transform struct {
	Info
	// New returns the function for one task, or *SettingError. That function
	// changes r, but nothing that r points to, and returns false to drop it.
	New func(Config) (func(r *Record) (keep bool, err error), error)
}

// Predicate decides which records a transform applies to.
type Predicate struct {
	Info
	New func(Config) (func(*Record) bool, error)
}

// Retry marks an error as passing, such as that of a server that is down. The worker makes
// the same call again after a pause that grows, for as long as it takes, and the task stays
// RUNNING with the cause in its status. Meanwhile nothing more is read.
func Retry(err error) error {
	if err == nil {
		return nil
	}
	return &RetryError{Err: err}
}

// RetryError is what Retry returns.
type RetryError struct {
	Err error
	// After, if set, is the pause.
	After time.Duration
}

// Error returns the text of Err.
func (e *RetryError) Error() string { return e.Err.Error() }

// Unwrap returns Err.
func (e *RetryError) Unwrap() error { return e.Err }
