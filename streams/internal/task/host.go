package task

import (
	"errors"

	"github.com/klamm-io/klamm/streams/internal/graph"
	"github.com/klamm-io/klamm/streams/internal/state"
)

// The reasons why a host has no table for a query. Package streams exports them.
var (
	ErrNotHere  = errors.New("the partition is on another instance")
	ErrNotReady = errors.New("the state is not ready; try again once the instance has started, rebalanced or restored")
)

// Owner is where a partition's active task runs.
type Owner struct {
	Instance, Endpoint string
	Local              bool
	// Standbys has the endpoints of the instances that keep a copy.
	Standbys []string
}

// HostFuncs is what a query needs of an application or a test's driver.
type HostFuncs struct {
	// Partitions gives 1 for a global store, and an error for a store of another topology.
	Partitions func(*graph.Store) (int32, error)
	// Table gives the committed state of a running active task or a loaded global table, or else ErrNotHere or ErrNotReady.
	Table func(*graph.Store, int32) (state.Reader, error)
	Owner func(*graph.Store, int32) (Owner, error)
}

// Host makes whatever embeds it a Queryable, and adds nothing to its exported methods.
type Host struct{ funcs HostFuncs }

// NewHost returns a host that answers with these functions.
func NewHost(funcs HostFuncs) Host { return Host{funcs} }

func (h *Host) hostFuncs() HostFuncs { return h.funcs }

// Queryable is a pointer to whatever embeds a Host.
type Queryable interface{ hostFuncs() HostFuncs }

// FuncsOf returns what NewHost was given.
func FuncsOf(q Queryable) HostFuncs { return q.hostFuncs() }
