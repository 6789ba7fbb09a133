package streams

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"runtime"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/streams/internal/graph"
	"github.com/klamm-io/klamm/streams/internal/run"
	"github.com/klamm-io/klamm/streams/internal/state"
)

// Storage says where an application keeps its state. The zero value is memory, which is
// filled from the changelogs at each start. Package pebblestore keeps it on disk.
type Storage = state.Storage

// Config is how one instance of an application runs. Only ID and Brokers are needed.
type Config struct {
	// ID names the application. Instances with the same ID share its work. It is their
	// consumer group, and starts the names of their internal topics and transactional ids.
	ID string
	// Brokers are the addresses, as host:port, by which to find the cluster.
	Brokers []string
	// Client has options for the franz-go clients, such as TLS, SASL and compression. It must
	// not name a group, a transactional id or topics to consume. Its options for consumers have no effect.
	Client []kgo.Opt
	// ExactlyOnce commits output, state and input offsets in one transaction. Read the output
	// as read_committed. Without it, records may be processed again after a failure.
	ExactlyOnce bool
	// Storage is where state is kept.
	Storage Storage

	// Workers is how many tasks run at once. The default is GOMAXPROCS.
	Workers int
	// CommitInterval is how long results may be held before they are committed.
	// The default is 100 ms with ExactlyOnce, and otherwise 1 s.
	CommitInterval time.Duration
	// CacheBytes is how much uncommitted state brings on an early commit. The default is 16 MiB.
	CacheBytes int64
	// DisableCache makes tables pass on every update, and not just each key's last before a commit.
	DisableCache bool
	// StartAt is where to read an input for which the application has no valid offset.
	StartAt Start
	// MaxIdle is how long a task with several inputs waits for one that has nothing to read, in
	// case its next record is the earliest. At 0 it waits only for records that are known
	// to be in the topic, and if negative not even for those.
	MaxIdle time.Duration

	// OnDecodeError is for records that a serde refuses or whose time is before 1970. Those of
	// a global table are skipped under DeadLetter, since every instance reads them.
	OnDecodeError Policy
	// OnProcessError is for records for which a function returns an error or panics, or whose result is too
	// large to write. What the record had changed or written before that stays, and its other steps are left out.
	OnProcessError Policy
	// DeadLetterTopic must exist if either policy is DeadLetter.
	DeadLetterTopic string

	// Standbys is how many other instances keep a copy of each task's state, to take over quickly.
	Standbys int
	// Replicas is the replication factor of new internal topics. The default is the cluster's.
	Replicas int
	// SessionTimeout is how long a silent instance keeps its tasks. The
	// default is 6 s, which is the least that a cluster allows by default.
	SessionTimeout time.Duration
	// TransactionTimeout is how long a transaction may last, so no record may take longer to process. It also
	// bounds a stop, with or without ExactlyOnce. The default is 10 s, or SessionTimeout if that is longer.
	TransactionTimeout time.Duration
	// Endpoint is how other instances reach this one for queries. It is only passed on to them.
	Endpoint string

	// Logger defaults to slog.Default().
	Logger *slog.Logger
	// OnRestore hears how the restoring of stores goes. Processing waits while it runs.
	OnRestore func(RestoreProgress)
}

// Start is where to begin reading a topic.
type Start int

const (
	// Earliest is the oldest record that the topic has, and the default.
	Earliest Start = iota
	// Latest is the next record that is written. Internal topics and global tables are still read whole.
	Latest
)

// Policy is what becomes of a faulty record.
type Policy int

const (
	// Fail ends Run with an error that names the record, and is the default.
	Fail = Policy(run.Fail)
	// Skip logs the record's place and goes on.
	Skip = Policy(run.Skip)
	// DeadLetter writes the record as it was read to Config.DeadLetterTopic, and goes on. It gains the
	// headers __streams.errors.exception, .message, .stacktrace (of a panic), .topic, .partition and .offset.
	// One that would then be too large has only those, and .omitted.
	DeadLetter = Policy(run.DeadLetter)
)

// RestoreProgress is how far one partition of a store has been read from its topic.
type RestoreProgress struct {
	Store     string
	Partition int32
	// Restored and Remaining count offsets. The last report has none remaining.
	Restored, Remaining int64
}

// settle checks the settings and fills in the defaults.
func (c Config) settle() (run.Config, error) {
	interval := time.Second
	if c.ExactlyOnce {
		interval = 100 * time.Millisecond
	}
	settled := run.Config{
		ID: c.ID, Client: slices.Clone(c.Client), ExactlyOnce: c.ExactlyOnce, Storage: c.Storage,
		Workers: cmp.Or(c.Workers, runtime.GOMAXPROCS(0)), CommitInterval: cmp.Or(c.CommitInterval, interval),
		CacheBytes: cmp.Or(c.CacheBytes, 16<<20), Cache: !c.DisableCache, StartAtEnd: c.StartAt == Latest, MaxIdle: c.MaxIdle,
		OnDecodeError: run.Policy(c.OnDecodeError), OnProcessError: run.Policy(c.OnProcessError), DeadLetterTopic: c.DeadLetterTopic,
		Standbys: c.Standbys, Replicas: int16(cmp.Or(c.Replicas, -1)), SessionTimeout: cmp.Or(c.SessionTimeout, 6*time.Second),
		Endpoint: c.Endpoint, Logger: cmp.Or(c.Logger, slog.Default()).With("application", c.ID),
		OnRestore: func(p run.Progress) {
			if c.OnRestore != nil {
				c.OnRestore(RestoreProgress(p))
			}
		},
	}
	settled.TransactionTimeout = cmp.Or(c.TransactionTimeout, max(10*time.Second, settled.SessionTimeout))
	settled.Client = append(settled.Client, kgo.SeedBrokers(c.Brokers...))
	var faults []error
	refuse := func(bad bool, format string, args ...any) {
		if bad {
			faults = append(faults, fmt.Errorf(format, args...))
		}
	}
	badID, policies := graph.CheckName(c.ID), []Policy{c.OnDecodeError, c.OnProcessError}
	refuse(badID != nil, "Config.ID: %w", badID)
	refuse(len(c.Brokers) == 0, "Config.Brokers needs at least one address")
	refuse(c.Workers < 0 || c.CommitInterval < 0 || c.CacheBytes < 0 || c.Standbys < 0 || c.SessionTimeout < 0 || c.TransactionTimeout < 0,
		"Config.Workers, CommitInterval, CacheBytes, Standbys, SessionTimeout and TransactionTimeout cannot be negative")
	refuse(c.Replicas < 0 || c.Replicas != int(int16(c.Replicas)), "Config.Replicas cannot be %d", c.Replicas)
	refuse(c.StartAt != Earliest && c.StartAt != Latest, "Config.StartAt must be Earliest or Latest")
	refuse(slices.Min(policies) < Fail || slices.Max(policies) > DeadLetter, "Config.OnDecodeError and OnProcessError must be Fail, Skip or DeadLetter")
	refuse(slices.Contains(policies, DeadLetter) != (c.DeadLetterTopic != ""), "Config.DeadLetterTopic and the policy DeadLetter need each other")
	refuse(c.ExactlyOnce && settled.CommitInterval > settled.TransactionTimeout/2,
		"Config.CommitInterval (%v) must be at most half of TransactionTimeout (%v), after which a transaction is aborted", settled.CommitInterval, settled.TransactionTimeout)
	return settled, errors.Join(faults...)
}
