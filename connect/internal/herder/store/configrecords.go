package store

import (
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// The keys of the config topic.
const (
	connectorPrefix = "connector-"
	taskPrefix      = "task-"
	commitPrefix    = "commit-"
	targetPrefix    = "target-state-"
	restartPrefix   = "restart-connector-"
	fencingPrefix   = "tasks-fencing-"
	sessionKey      = "session-key"
)

// Target is the state that a connector is to be in.
type Target string

// The targets.
const (
	Started Target = "STARTED"
	Paused  Target = "PAUSED"
	Stopped Target = "STOPPED"
)

// Restart is a request to all workers.
type Restart struct {
	Connector    string `json:"-"`
	IncludeTasks bool   `json:"include-tasks"`
	OnlyFailed   bool   `json:"only-failed"`
}

type (
	propertiesValue struct {
		Properties map[string]string `json:"properties"`
	}
	commitValue struct {
		Tasks *int `json:"tasks"`
	}
	targetValue struct {
		// Old is for workers that do not know Stopped.
		Old Target `json:"state"`
		New Target `json:"state.v2"`
	}
	fencingValue struct {
		Tasks int `json:"task-count"`
	}
	sessionValue struct {
		Key       []byte `json:"key"`
		Algorithm string `json:"algorithm"`
		Created   int64  `json:"creation-timestamp"`
	}
)

// ConfigRecord sets a connector's config.
func ConfigRecord(name string, config map[string]string) *kgo.Record {
	return record(connectorPrefix+name, propertiesValue{config})
}

// DeleteRecords remove a connector. Its count of tasks to fence stays, for a successor of the same name.
func DeleteRecords(name string) []*kgo.Record {
	return []*kgo.Record{tombstone(connectorPrefix + name), tombstone(targetPrefix + name)}
}

// TaskRecords replace all of a connector's tasks.
func TaskRecords(name string, configs []map[string]string) (records []*kgo.Record) {
	for i, config := range configs {
		records = append(records, record(taskPrefix+taskKey(name, i), propertiesValue{config}))
	}
	return append(records, record(commitPrefix+name, commitValue{new(len(configs))}))
}

// TargetRecord sets a connector's target.
func TargetRecord(name string, target Target) *kgo.Record {
	value := targetValue{target, target}
	if target == Stopped {
		value.Old = Paused
	}
	return record(targetPrefix+name, value)
}

// RestartRecord asks for a restart.
func RestartRecord(r Restart) *kgo.Record { return record(restartPrefix+r.Connector, r) }

// FencingRecord says that all earlier tasks of a connector are fenced, and how many may run from now on.
func FencingRecord(name string, tasks int) *kgo.Record {
	return record(fencingPrefix+name, fencingValue{tasks})
}

// SessionKeyRecord sets the secret that the workers share.
func SessionKeyRecord(key []byte, now time.Time) *kgo.Record {
	return record(sessionKey, sessionValue{key, "HmacSHA256", now.UnixMilli()})
}
