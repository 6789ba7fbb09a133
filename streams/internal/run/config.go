// Package run is one instance of an application on a cluster: one member of its
// group, one producer, and the tasks that it is given.
//
// # Contract
//
// One goroutine decides everything. It runs the tasks in rounds, in parallel, and between
// rounds none is running, so a commit is a barrier over all of them. A table is written only
// with what its changelog has committed.
//
// All that can be in doubt belongs to a session. A failure ends the session, and the
// next starts from the committed offsets and the tables' checkpoints. Only a failure
// that would come again ends Run.
package run

import (
	"log/slog"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/streams/internal/state"
)

// Config is streams.Config, checked and with its defaults.
type Config struct {
	ID                            string
	Client                        []kgo.Opt
	ExactlyOnce                   bool
	Storage                       state.Storage
	Workers                       int
	CommitInterval                time.Duration
	CacheBytes                    int64
	Cache                         bool
	StartAtEnd                    bool
	MaxIdle                       time.Duration
	OnDecodeError, OnProcessError Policy
	DeadLetterTopic               string
	Standbys                      int
	Replicas                      int16
	SessionTimeout                time.Duration
	TransactionTimeout            time.Duration
	Endpoint                      string
	Logger                        *slog.Logger
	OnRestore                     func(Progress)
}

// Policy is what becomes of a faulty record.
type Policy int

// The policies.
const (
	Fail Policy = iota
	Skip
	DeadLetter
)

// Progress is streams.RestoreProgress.
type Progress struct {
	Store               string
	Partition           int32
	Restored, Remaining int64
}
