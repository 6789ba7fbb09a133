package streams

import (
	"context"
	"errors"
	"fmt"

	"github.com/klamm-io/klamm/streams/internal/run"
	"github.com/klamm-io/klamm/streams/internal/task"
)

// App is one instance of an application. Its methods are safe for concurrent use.
type App struct {
	queryHost
	instance *run.Instance
}

// queryHost lets an App embed a task.Host without exporting a field.
type queryHost = task.Host

// New returns an instance that is ready to Run, or all faults of the topology and
// the settings. It touches neither the cluster nor the storage.
func New(t *Topology, cfg Config) (*App, error) {
	plan, planErr := t.program().Plan()
	settled, cfgErr := cfg.settle()
	if err := errors.Join(planErr, cfgErr); err != nil {
		return nil, err
	}
	instance := run.New(t.program(), plan, settled)
	return &App{task.NewHost(instance.Host()), instance}, nil
}

// Run processes records until ctx ends, and then commits, hands its tasks to the other
// instances and returns nil. It can be called once.
//
// It outlasts lost brokers, time-outs and being fenced, by going back to its last commit.
// It returns an error for what trying again cannot mend: a missing topic, inputs that are not
// co-partitioned, a refused permission, a record that the cluster will not take, a faulty
// record under Fail, or a broken store. It also does if the last commit fails.
//
// The context that the topology's functions get has the values of ctx. It ends only if
// stopping takes longer than Config.TransactionTimeout.
func (a *App) Run(ctx context.Context) error {
	err := a.instance.Run(ctx)
	fault, faulty := errors.AsType[*task.FaultError](err)
	switch {
	case !faulty:
		return err
	case fault.Decoding:
		return fmt.Errorf("%w; to get past such records, set Config.OnDecodeError to Skip or DeadLetter", err)
	}
	return fmt.Errorf("%w; to get past such records, set Config.OnProcessError to Skip or DeadLetter", err)
}

// State is what an instance is doing. Its text is its constant's name in lower case.
type State string

const (
	// Starting is before the instance first joins the others, and after a failure.
	Starting = State(run.Starting)
	// Rebalancing is while the instances share out the tasks.
	Rebalancing = State(run.Rebalancing)
	// Restoring is while some task or global table is not ready. Tasks that are ready run.
	Restoring = State(run.Restoring)
	// Running is while all the instance's tasks run, even if it has none.
	Running = State(run.Running)
	// Stopped is once Run has ended.
	Stopped = State(run.Stopped)
)

// State returns what the instance is doing.
func (a *App) State() State { return State(a.instance.State()) }

// WaitRunning returns nil once the state is Running, and an error if ctx or Run ends first.
func (a *App) WaitRunning(ctx context.Context) error { return a.instance.WaitRunning(ctx) }

// Metrics is a snapshot of one instance. Its counts are since Run began, and include work that was aborted.
type Metrics struct {
	// Processed counts records read from input and repartition topics.
	Processed int64
	// Dropped counts records that steps left out by their rules, by reason: null_key, null_value or late.
	Dropped map[string]int64
	// Skipped and DeadLetters count faulty records.
	Skipped, DeadLetters int64
	// Aborts counts the failures after which the instance went back to its last commit.
	Commits, Aborts, Rebalances int64
	// Lag is how many offsets of their inputs the running tasks have yet to process, as of the last fetch.
	Lag int64
	// Restored counts the records read into stores from changelogs and the topics of global tables.
	Restored int64
	// RestoreRemaining is how many offsets must be read before all tasks run.
	RestoreRemaining int64
	// Tasks is ordered by part and partition.
	Tasks []TaskMetrics
}

// TaskMetrics describes a task: one partition of a part of the topology.
type TaskMetrics struct {
	Part      int
	Partition int32
	// Standby marks a copy of another instance's task. Running marks a task that is neither that nor restoring.
	Standby, Running bool
	// Lag is in offsets: of the inputs if the task is running, and otherwise of the changelogs.
	Lag int64
}

// Metrics returns the instance's figures.
func (a *App) Metrics() Metrics {
	c, tasks := a.instance.Metrics()
	m := Metrics{
		Processed: c.Processed, Dropped: map[string]int64{}, Skipped: c.Skipped, DeadLetters: c.DeadLetters,
		Commits: c.Commits, Aborts: c.Aborts, Rebalances: c.Rebalances, Restored: c.Restored, RestoreRemaining: c.GlobalRemaining,
	}
	for reason, n := range c.Dropped {
		m.Dropped[string(reason)] = n
	}
	for _, t := range tasks {
		if m.Tasks = append(m.Tasks, TaskMetrics(t)); t.Running {
			m.Lag += t.Lag
		} else if !t.Standby {
			m.RestoreRemaining += t.Lag
		}
	}
	return m
}
