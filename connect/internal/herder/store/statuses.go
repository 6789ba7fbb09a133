package store

import (
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/connect/internal/herder/assign"
)

// The keys of the status topic.
const (
	connectorStatusPrefix = "status-connector-"
	taskStatusPrefix      = "status-task-"
	topicStatusPrefix     = "status-topic-"
	topicSeparator        = ":connector-"
)

// Status is how a job fares.
type Status struct {
	State    string `json:"state"`
	Trace    string `json:"trace,omitempty"`
	WorkerID string `json:"worker_id"`
	Version  string `json:"version,omitempty"`
	// Generation orders the job's owners: a record of another worker counts only if its Generation is no lower.
	Generation int32 `json:"generation"`
	// Shadowed says that a record that did not count came later. Compaction would keep that one, so the owner writes its own again.
	Shadowed bool `json:"-"`
}

// Use says that a connector has read or written a topic.
type Use struct{ Connector, Topic string }

func statusKey(j assign.Job) string {
	if j.Task == assign.Itself {
		return connectorStatusPrefix + j.Connector
	}
	return taskStatusPrefix + taskKey(j.Connector, j.Task)
}

func (u Use) key() string { return topicStatusPrefix + u.Topic + topicSeparator + u.Connector }

// StatusRecord sets a job's status.
func StatusRecord(j assign.Job, s Status) *kgo.Record { return record(statusKey(j), s) }

// UseRecord notes a use. Kafka's record also names the task that was first, which nothing reads.
func UseRecord(u Use, now time.Time) *kgo.Record {
	type topic struct {
		Name       string `json:"name"`
		Connector  string `json:"connector"`
		Task       int    `json:"task"`
		Discovered int64  `json:"discoverTimestamp"`
	}
	return record(u.key(), map[string]topic{"topic": {Name: u.Topic, Connector: u.Connector, Discovered: now.UnixMilli()}})
}

// Statuses is the state of the status topic.
type Statuses struct {
	Signal
	logger *slog.Logger

	mu   sync.RWMutex
	jobs map[assign.Job]Status
	uses map[Use]bool
}

// NewStatuses returns the state of an empty topic.
func NewStatuses(logger *slog.Logger) *Statuses {
	return &Statuses{logger: logger, jobs: map[assign.Job]Status{}, uses: map[Use]bool{}}
}

// Get returns a job's status.
func (s *Statuses) Get(j assign.Job) (_ Status, found bool) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	status, found := s.jobs[j]
	return status, found
}

// Has reports whether a use is noted.
func (s *Statuses) Has(u Use) bool {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.uses[u]
}

// Topics returns those that a connector has used, in order.
func (s *Statuses) Topics(connector string) []string {
	s.mu.RLock()
	defer s.mu.RUnlock()
	topics := []string{}
	for u := range maps.Keys(s.uses) {
		if u.Connector == connector {
			topics = append(topics, u.Topic)
		}
	}
	slices.Sort(topics)
	return topics
}

// Tombstones returns the records that remove the chosen statuses and uses.
func (s *Statuses) Tombstones(job func(assign.Job) bool, use func(Use) bool) (records []*kgo.Record) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	for j := range s.jobs {
		if job(j) {
			records = append(records, tombstone(statusKey(j)))
		}
	}
	for u := range s.uses {
		if use(u) {
			records = append(records, tombstone(u.key()))
		}
	}
	return records
}

// Apply takes in the next record.
func (s *Statuses) Apply(r *kgo.Record) {
	defer s.Notify()
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.apply(string(r.Key), r.Value); err != nil {
		s.logger.Warn("skipping a record of the status topic", "key", string(r.Key), "offset", r.Offset, "cause", err)
	}
}

func (s *Statuses) apply(key string, value []byte) error {
	if name, ok := strings.CutPrefix(key, connectorStatusPrefix); ok {
		return s.applyStatus(assign.Job{Connector: name, Task: assign.Itself}, value)
	}
	if rest, ok := strings.CutPrefix(key, taskStatusPrefix); ok {
		name, task, err := parseTaskKey(rest)
		if err != nil {
			return err
		}
		return s.applyStatus(assign.Job{Connector: name, Task: task}, value)
	}
	if rest, ok := strings.CutPrefix(key, topicStatusPrefix); ok {
		topic, name, ok := strings.Cut(rest, topicSeparator)
		switch {
		case !ok:
			return errKey
		case value == nil:
			delete(s.uses, Use{name, topic})
		default:
			s.uses[Use{name, topic}] = true
		}
	}
	return nil
}

func (s *Statuses) applyStatus(j assign.Job, value []byte) error {
	if value == nil {
		delete(s.jobs, j)
		return nil
	}
	status, err := decode[Status](value)
	if err != nil || status.State == "" {
		return errValue
	}
	if old, found := s.jobs[j]; found && old.WorkerID != status.WorkerID && status.Generation < old.Generation {
		status = old
		status.Shadowed = true
	}
	s.jobs[j] = status
	return nil
}
