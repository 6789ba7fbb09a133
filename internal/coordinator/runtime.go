package coordinator

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"maps"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"time"
	"unicode/utf16"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/kafkaerr"
	"github.com/klamm-io/klamm/internal/metadata"
	"github.com/klamm-io/klamm/internal/record"
	"github.com/klamm-io/klamm/internal/replica"
)

// Config is what New needs.
type Config[M Machine] struct {
	Topic    string
	Replicas *replica.Manager
	// NewMachine returns the state of an empty shard.
	NewMachine func() M
	// Writing picks the runtime's own settings.
	Writing func(*config.Broker) Writing
	Random  io.Reader
	Logger  *slog.Logger
}

// Writing says how records are written.
type Writing struct {
	// Timeout bounds the wait for a batch to commit.
	Timeout time.Duration
	Codec   record.Codec
}

// Runtime runs the shards of one topic that this node leads. It is safe for
// concurrent use, except that changes of metadata arrive on one goroutine.
type Runtime[M Machine] struct {
	cfg Config[M]
	// shards is replaced, never changed.
	shards  atomic.Pointer[map[int32]*shard[M]]
	running sync.WaitGroup
	// loading admits a few loads at a time, so that the first shards are soon ready.
	loading chan struct{}
}

// New returns a runtime that has no shards until the first Apply.
func New[M Machine](cfg Config[M]) *Runtime[M] {
	const parallelLoads = 4
	r := &Runtime[M]{cfg: cfg, loading: make(chan struct{}, parallelLoads)}
	r.shards.Store(new(map[int32]*shard[M]))
	return r
}

// Close ends every shard. Changes must have stopped arriving.
func (r *Runtime[M]) Close() {
	for _, s := range *r.shards.Swap(new(map[int32]*shard[M])) {
		s.end()
	}
	r.running.Wait()
}

// Apply follows a change that the replicas have taken on.
func (r *Runtime[M]) Apply(change metadata.Change) {
	old, current := *r.shards.Load(), map[int32]*shard[M]{}
	if topic := change.Image.Topic(r.cfg.Topic); topic != nil {
		for index := range int32(len(topic.Partitions)) {
			tenure, leads := r.cfg.Replicas.Tenure(metadata.PartitionKey{Topic: topic.ID, Index: index})
			switch s := old[index]; {
			case !leads:
			case s != nil && s.tenure == tenure:
				s.noteChange(change.Topics)
				current[index] = s
			default:
				current[index] = r.start(index, tenure)
			}
		}
	}
	r.shards.Store(&current)
	for index, s := range old {
		if current[index] != s {
			s.end()
		}
	}
}

// ShardOf returns the partition that holds a key: the absolute value of Java's
// hash of the string, modulo the count. Tools that read the topic rely on it.
func ShardOf(key string, partitions int) int32 {
	var hash int32
	for _, unit := range utf16.Encode([]rune(key)) {
		hash = 31*hash + int32(unit)
	}
	if hash == math.MinInt32 {
		return 0
	}
	return max(hash, -hash) % int32(partitions)
}

// Access says whether a call may write.
type Access bool

// Reads go on while the shard has too few replicas to commit anything.
const (
	Reads  Access = false
	Writes Access = true
)

// Start has the shard that holds a key decide. A call started later cannot overtake this one.
func Start[M Machine, T any](ctx context.Context, r *Runtime[M], key string, access Access, decide func(M, *Step, Reply[T])) Pending[T] {
	if s := r.shardOf(key); s != nil {
		return startOn(ctx, s, access, nil, decide)
	}
	return Refused[T](errNotCoordinator)
}

// shardOf returns nil unless this node leads the shard that holds a key.
func (r *Runtime[M]) shardOf(key string) *shard[M] {
	topic := r.cfg.Replicas.Image().Topic(r.cfg.Topic)
	if topic == nil {
		return nil
	}
	return (*r.shards.Load())[ShardOf(key, len(topic.Partitions))]
}

// Call is Start, and waits for the answer that is sent to the reply.
func Call[M Machine, T any](ctx context.Context, r *Runtime[M], key string, access Access, decide func(M, *Step, Reply[T])) (T, error) {
	return Start(ctx, r, key, access, decide).Wait(ctx)
}

// Ask is Call for a decision that answers at once.
func Ask[M Machine, T any](ctx context.Context, r *Runtime[M], key string, access Access, decide func(M, *Step) T) (T, error) {
	return Call(ctx, r, key, access, func(m M, s *Step, reply Reply[T]) { reply.Send(s, decide(m, s)) })
}

// AskAll reads every shard that this node leads. If one fails, it returns the others' answers with that error.
func AskAll[M Machine, T any](ctx context.Context, r *Runtime[M], read func(M, *Step) T) (answers []T, failure error) {
	shards := *r.shards.Load()
	for _, index := range slices.Sorted(maps.Keys(shards)) {
		switch answer, err := startOn(ctx, shards[index], Reads, nil, func(m M, s *Step, reply Reply[T]) { reply.Send(s, read(m, s)) }).Wait(ctx); {
		case err == nil:
			answers = append(answers, answer)
		case !errors.Is(err, kerr.NotCoordinator):
			failure = err
		}
	}
	return answers, failure
}

var (
	errNotCoordinator = kafkaerr.New(kerr.NotCoordinator, "this broker is not the coordinator")
	errLoading        = kafkaerr.New(kerr.CoordinatorLoadInProgress, "the coordinator is loading its state")
)

// forClient gives a failure of the log a code that clients retry. An unknown
// error could make one take a write in doubt for failed, or for done.
func forClient(err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, kerr.NotLeaderForPartition), errors.Is(err, kerr.FencedLeaderEpoch), errors.Is(err, kerr.KafkaStorageError):
		return kafkaerr.New(kerr.NotCoordinator, "this broker can no longer coordinate: %v", err.Error())
	}
	return kafkaerr.New(kerr.CoordinatorNotAvailable, "the coordinator cannot commit: %v", err.Error())
}
