// Package runner runs the tasks that one worker is given, and keeps connectors' offsets.
//
// # Contract
//
// Each task has one goroutine, which makes every call to its connector. Offsets never pass what is
// durable: a source's are stored after Kafka has acknowledged all records up to them, or in their
// transaction, and a sink's are committed after Flush. A cluster or a system that is down holds a task up and
// does not fail it. Any other error, or a panic, fails that task alone.
//
// A task reports Running or Paused, any number of times, and at last Failed or Unassigned. All methods are safe for concurrent use.
package runner

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/connect"
	"github.com/klamm-io/klamm/connect/internal/catalog"
	"github.com/klamm-io/klamm/connect/internal/settings"
)

// TaskID names a task.
type TaskID struct {
	Connector string
	Task      int
}

func (id TaskID) String() string { return fmt.Sprintf("%s-%d", id.Connector, id.Task) }

// State is that of a task or connector.
type State string

// The states, in Kafka's spelling.
const (
	Unassigned State = "UNASSIGNED"
	Running    State = "RUNNING"
	Paused     State = "PAUSED"
	Failed     State = "FAILED"
	Restarting State = "RESTARTING"
	Stopped    State = "STOPPED"
)

// Hooks are called from tasks' goroutines, and may be nil. Status and TopicUsed must not block, nor call the Runner.
// TopicUsed is repeated about once a second while a topic is in use.
type Hooks struct {
	Status    func(id TaskID, state State, trace string)
	TopicUsed func(connector, topic string)
	// BeforeSource runs under exactly-once each time that a source is about to open, and AfterInit once its producer
	// has its epoch. An error fails the task, unless it is marked with connect.Retry or says that the cluster is away.
	BeforeSource, AfterInit func(context.Context, TaskID) error
}

// Runner is one worker's tasks.
type Runner struct {
	worker  *settings.Worker
	catalog *catalog.Catalog
	hooks   Hooks
	logger  *slog.Logger
	store   *store

	mu     sync.Mutex
	tasks  map[TaskID]*task
	closed bool
}

// New opens the worker's offset store. ctx bounds only that.
func New(ctx context.Context, w *settings.Worker, c *catalog.Catalog, hooks Hooks, logger *slog.Logger) (_ *Runner, err error) {
	if logger == nil {
		logger = slog.New(slog.DiscardHandler)
	}
	r := &Runner{worker: w, catalog: c, hooks: hooks, logger: logger, tasks: map[TaskID]*task{}}
	if w.GroupID != "" {
		r.store, err = r.openTopicStore(ctx, w.OffsetTopic.Name, settings.Internal, nil)
	} else {
		r.store, err = openFileStore(w.OffsetFile)
	}
	if err != nil {
		return nil, fmt.Errorf("opening the store of source offsets: %w", err)
	}
	return r, nil
}

// Start returns at once. If the task is there already, that one is stopped first.
func (r *Runner) Start(id TaskID, raw map[string]string, paused bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.closed {
		return
	}
	former, t := r.tasks[id], newTask(r, id, paused)
	r.tasks[id], raw = t, maps.Clone(raw)
	go func() {
		if former != nil {
			former.stop()
		}
		t.run(raw)
	}()
}

// SetPaused returns at once. The task commits what it can before it reports Paused.
func (r *Runner) SetPaused(id TaskID, paused bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if t := r.tasks[id]; t != nil {
		t.paused.Store(paused)
		t.nudge()
	}
}

// Stop lets the tasks commit, for at most the worker's ShutdownTimeout. After it they send nothing more to Kafka.
func (r *Runner) Stop(ids ...TaskID) {
	var all sync.WaitGroup
	r.mu.Lock()
	for _, id := range ids {
		t := r.tasks[id]
		if t == nil {
			continue
		}
		all.Go(func() {
			t.stop()
			r.mu.Lock()
			defer r.mu.Unlock()
			if r.tasks[id] == t {
				delete(r.tasks, id)
			}
		})
	}
	r.mu.Unlock()
	all.Wait()
}

// Close stops all tasks.
func (r *Runner) Close() {
	r.mu.Lock()
	ids, again := slices.Collect(maps.Keys(r.tasks)), r.closed
	r.closed = true
	r.mu.Unlock()
	if r.Stop(ids...); !again {
		r.store.close()
	}
}

// dial makes a client that ends with ctx. The user's settings override defaults, and fixed overrides those.
func (r *Runner) dial(ctx context.Context, role settings.Role, cfg connect.Config, defaults []kgo.Opt, fixed ...kgo.Opt) (*kgo.Client, error) {
	chosen, err := r.worker.ClientOptions(role, cfg)
	if err != nil {
		return nil, err
	}
	base := []kgo.Opt{kgo.MetadataMinAge(250 * time.Millisecond), kgo.WithContext(ctx)}
	return kgo.NewClient(slices.Concat(base, defaults, chosen, fixed)...)
}
