package herder

import (
	"context"
	"errors"
	"fmt"
)

// Target is the state that a user wants a connector in, in the spelling of the REST API.
type Target string

// The targets. The zero Target means TargetRunning.
const (
	TargetRunning Target = "RUNNING"
	TargetPaused  Target = "PAUSED"
	TargetStopped Target = "STOPPED"
)

// TaskID names a task. It has the JSON form of the REST API, as the types below do.
type TaskID struct {
	Connector string `json:"connector"`
	Task      int    `json:"task"`
}

// ConnectorInfo is a connector's raw config and its tasks.
type ConnectorInfo struct {
	Name   string            `json:"name"`
	Config map[string]string `json:"config"`
	Tasks  []TaskID          `json:"tasks"`
	Type   string            `json:"type"`
}

// TaskInfo is a task's raw config.
type TaskInfo struct {
	ID     TaskID            `json:"id"`
	Config map[string]string `json:"config"`
}

// Status is how a connector or a task fares, and on which worker.
type Status struct {
	State    string `json:"state"`
	WorkerID string `json:"worker_id"`
	Version  string `json:"version,omitempty"`
	Trace    string `json:"trace,omitempty"`
}

// TaskStatus is the Status of one task.
type TaskStatus struct {
	ID int `json:"id"`
	Status
}

// ConnectorStatus is the Status of a connector and of its tasks.
type ConnectorStatus struct {
	Name      string       `json:"name"`
	Connector Status       `json:"connector"`
	Tasks     []TaskStatus `json:"tasks"`
	Type      string       `json:"type"`
}

// Peers makes calls to the REST API of the leader, given its advertised URL. The leader passes
// them to the Herder's methods of the same name. A failed call is made again.
type Peers interface {
	// PutTaskConfigs is POST /connectors/{connector}/tasks.
	PutTaskConfigs(ctx context.Context, url, connector string, configs []map[string]string) error
	// Fence is PUT /connectors/{connector}/fence.
	Fence(ctx context.Context, url, connector string) error
}

// The kinds of refusal, for errors.Is. An error of one of them has a message that is fit for the user as it is.
var (
	// ErrNotFound is a 404.
	ErrNotFound = errors.New("not found")
	// ErrConflict is a 409: the connector exists.
	ErrConflict = errors.New("conflict")
	// ErrBadRequest is a 400.
	ErrBadRequest = errors.New("bad request")
	// ErrRebalancing is a 409 that passes by itself.
	ErrRebalancing = errors.New("rebalancing")
)

// ForwardError says that another worker must answer: the leader, or the owner of a connector or task.
type ForwardError struct {
	// URL is that worker's advertised one.
	URL string
}

func (e *ForwardError) Error() string { return "the worker at " + e.URL + " must answer this request" }

type refusalError struct {
	kind    error
	message string
}

func (e *refusalError) Error() string { return e.message }
func (e *refusalError) Unwrap() error { return e.kind }

func refuse(kind error, format string, args ...any) error {
	return &refusalError{kind, fmt.Sprintf(format, args...)}
}
