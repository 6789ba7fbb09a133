package run

import (
	"context"
	"errors"

	"github.com/klamm-io/klamm/streams/internal/graph"
	"github.com/klamm-io/klamm/streams/internal/task"
)

// Instance is one instance of an application.
type Instance struct{ status }

// New returns an instance that has not started.
func New(*task.Program, *graph.Plan, Config) *Instance {
	return &Instance{status{state: Starting, changed: make(chan struct{})}}
}

// Host answers queries.
func (in *Instance) Host() task.HostFuncs { return task.HostFuncs{} }

// Run runs the instance.
func (in *Instance) Run(context.Context) error { return errors.ErrUnsupported }
