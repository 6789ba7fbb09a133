package connectors

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// The keys of a status topic, which are the same for Kafka's workers and ours.
const (
	statusPrefix    = "status-"
	connectorPrefix = statusPrefix + "connector-"
	taskPrefix      = statusPrefix + "task-"
)

const (
	failed = "FAILED"
	// itself stands where a task's number would, for the connector.
	itself = -1
	// maxTraceBytes is more than a Java worker's stack trace with its causes.
	maxTraceBytes = 16 << 10
)

// job is a connector or one of its tasks.
type job struct {
	Connector string
	Task      int
}

// status is what a worker last said of a job.
type status struct {
	State      string `json:"state"`
	Trace      trace  `json:"trace"`
	Worker     string `json:"worker_id"`
	Generation int32  `json:"generation"`

	Task     int       `json:"-"`
	Reported time.Time `json:"-"`
}

// trace is the cause of a failure or a wait.
type trace string

// Lines splits it for a page, which would spell out line breaks and tabs.
func (t trace) Lines() []string {
	return strings.Split(strings.NewReplacer("\t", "    ", "\r\n", "\n").Replace(strings.TrimSpace(string(t))), "\n")
}

// statuses is the state of a status topic.
type statuses map[job]status

// apply takes in the next record. Like a worker, it skips one that it cannot read.
func (s statuses) apply(r *kgo.Record) {
	j, ok := jobOf(string(r.Key))
	if !ok {
		return
	}
	if r.Value == nil {
		delete(s, j)
		return
	}
	next := status{Task: j.Task, Reported: r.Timestamp}
	if json.Unmarshal(r.Value, &next) != nil || next.State == "" {
		return
	}
	// A worker that has lost the job may write after its new owner.
	if last, known := s[j]; known && last.Worker != next.Worker && next.Generation < last.Generation {
		return
	}
	if len(next.Trace) > maxTraceBytes {
		next.Trace = trace(strings.ToValidUTF8(string(next.Trace[:maxTraceBytes]), "") + "…")
	}
	s[j] = next
}

func jobOf(key string) (job, bool) {
	if name, ok := strings.CutPrefix(key, connectorPrefix); ok {
		return job{name, itself}, name != ""
	}
	rest, ok := strings.CutPrefix(key, taskPrefix)
	dash := strings.LastIndexByte(rest, '-')
	if !ok || dash < 1 {
		return job{}, false
	}
	task, err := strconv.Atoi(rest[dash+1:])
	return job{rest[:dash], task}, err == nil
}

// connector has an empty State if only its tasks have reported.
type connector struct {
	Name string
	status
	Tasks []status
}

// FailedTasks counts the tasks that have failed.
func (c connector) FailedTasks() (n int) {
	for _, task := range c.Tasks {
		if task.State == failed {
			n++
		}
	}
	return n
}

// Failing reports whether the connector or one of its tasks has failed.
func (c connector) Failing() bool { return c.State == failed || c.FailedTasks() > 0 }

// connectors lists them by name, each with its tasks in order.
func (s statuses) connectors() (list []connector) {
	for _, j := range slices.SortedFunc(maps.Keys(s), func(a, b job) int {
		return cmp.Or(cmp.Compare(a.Connector, b.Connector), cmp.Compare(a.Task, b.Task))
	}) {
		if len(list) == 0 || list[len(list)-1].Name != j.Connector {
			list = append(list, connector{Name: j.Connector})
		}
		if c := &list[len(list)-1]; j.Task == itself {
			c.status = s[j]
		} else {
			c.Tasks = append(c.Tasks, s[j])
		}
	}
	return list
}
