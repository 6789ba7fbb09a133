package store

import (
	"log/slog"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/connect/internal/herder/assign"
)

type props = map[string]string

var quiet = slog.New(slog.DiscardHandler)

// feed applies lines of "key value", or of a key alone for a tombstone.
func feed(apply func(*kgo.Record), lines string) {
	for i, line := range strings.Split(strings.TrimSpace(lines), "\n") {
		key, value, found := strings.Cut(strings.TrimSpace(line), " ")
		r := &kgo.Record{Key: []byte(key), Offset: int64(i)}
		if found {
			r.Value = []byte(value)
		}
		apply(r)
	}
}

func TestConfigReplay(t *testing.T) {
	const base = `connector-a-1 {"properties":{"k":"v","null":null}}
		task-a-1-0 {"properties":{"n":"0"}}
		task-a-1-1 {"properties":{"n":"1"}}
		commit-a-1 {"tasks":2}
		`
	config, two := props{"k": "v"}, []props{{"n": "0"}, {"n": "1"}}
	whole := Connector{Config: config, Target: Started, Tasks: two, Version: 1, Generation: 4}
	for name, test := range map[string]struct {
		lines string
		want  Connector
	}{
		"a whole set":      {base, whole},
		"without a commit": {base + `task-a-1-0 {"properties":{"n":"new"}}`, whole},
		"half of a set": {base + `task-a-1-0 {"properties":{"n":"new"}}
			commit-a-1 {"tasks":2}`, whole},
		"nonsense": {base + `connector-a-1 [1]
			task-x {}
			commit-a-1 {"tasks":-1}
			commit-a-1 {"tasks":99999999999}
			commit-a-1 {}
			target-state-a-1 {"state":"ASLEEP"}
			logger-cluster-root {"level":"INFO"}`, whole},
		"fenced":  {base + `tasks-fencing-a-1 {"task-count":2}`, Connector{Config: config, Target: Started, Tasks: two, Version: 1, Generation: 4, Fenced: true, Unfenced: 2}},
		"stopped": {base + `target-state-a-1 {"state":"PAUSED","state.v2":"STOPPED"}`, Connector{Config: config, Target: Stopped, Version: 1, Generation: 4}},
		"made again after a delete": {base + `tasks-fencing-a-1 {"task-count":2}
			connector-a-1
			connector-a-1 {"properties":{"k":"v"}}
			commit-a-1 {"tasks":0}`, Connector{Config: config, Target: Started, Tasks: []props{}, Version: 7, Generation: 8, Unfenced: 2}},
		"compacted, with its config last": {`task-a-1-0 {"properties":{"n":"0"}}
			commit-a-1 {"tasks":1}
			target-state-a-1 {"state":"PAUSED"}
			connector-a-1 {"properties":{"k":"v"}}`, Connector{Config: config, Target: Paused, Version: 4}},
		"the tasks of a Java connector": {base + `task-a-1-0 {"properties":{"task.class":"org.example.Task"}}
			commit-a-1 {"tasks":1}`, Connector{Config: config, Target: Started, Version: 1}},
	} {
		s := NewConfigs(quiet)
		feed(s.Apply, test.lines)
		if got, _ := s.Get("a-1"); !reflect.DeepEqual(got, test.want) {
			t.Errorf("%s: got %+v, want %+v", name, got, test.want)
		}
	}
}

func TestRecordsHaveKafkasForm(t *testing.T) {
	records := slices.Concat(TaskRecords("c", []props{{"k": "v"}}), DeleteRecords("c"), []*kgo.Record{
		ConfigRecord("c", props{"k": "v"}), TargetRecord("c", Stopped), RestartRecord(Restart{"c", true, false}), FencingRecord("c", 2),
		StatusRecord(assign.Job{Connector: "c", Task: assign.Itself}, Status{State: "RUNNING", WorkerID: "w:1", Generation: 3}),
		StatusRecord(assign.Job{Connector: "c", Task: 1}, Status{State: "FAILED", Trace: "why", WorkerID: "w:1"}),
		UseRecord(Use{"c", "t"}, time.UnixMilli(5)),
	})
	for i, want := range []string{
		`task-c-0 {"properties":{"k":"v"}}`, `commit-c {"tasks":1}`, `connector-c `, `target-state-c `,
		`connector-c {"properties":{"k":"v"}}`, `target-state-c {"state":"PAUSED","state.v2":"STOPPED"}`,
		`restart-connector-c {"include-tasks":true,"only-failed":false}`, `tasks-fencing-c {"task-count":2}`,
		`status-connector-c {"state":"RUNNING","worker_id":"w:1","generation":3}`,
		`status-task-c-1 {"state":"FAILED","trace":"why","worker_id":"w:1","generation":0}`,
		`status-topic-t:connector-c {"topic":{"name":"t","connector":"c","task":0,"discoverTimestamp":5}}`,
	} {
		if got := string(records[i].Key) + " " + string(records[i].Value); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestStatusReplay(t *testing.T) {
	s := NewStatuses(quiet)
	feed(s.Apply, `status-task-a-1-0 {"state":"RUNNING","trace":null,"worker_id":"new","generation":5,"version":null}
		status-task-a-1-0 {"state":"UNASSIGNED","trace":null,"worker_id":"old","generation":4}
		status-task-a-1-0 nonsense
		status-task- {}
		status-topic-x {}
		status-topic-kept:connector-a:b {}
		status-topic-gone:connector-a:b {}
		status-topic-gone:connector-a:b`)
	if got, _ := s.Get(assign.Job{Connector: "a-1"}); got != (Status{State: "RUNNING", WorkerID: "new", Generation: 5, Shadowed: true}) {
		t.Errorf("the status is %+v", got)
	}
	if got := s.Topics("a:b"); !slices.Equal(got, []string{"kept"}) {
		t.Errorf("the topics are %v", got)
	}
}
