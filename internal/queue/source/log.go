package source

import (
	"cmp"
	"errors"
	"hash/maphash"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/kafkaerr"
	"github.com/klamm-io/klamm/internal/metadata"
	"github.com/klamm-io/klamm/internal/replica"
)

// Reader opens the logs that this node leads.
type Reader struct {
	replicas *replica.Manager
	cache    *cache
	// seed is secret, so that no producer can make its keys wait behind another's.
	seed maphash.Seed
}

// NewReader returns the node's Reader.
func NewReader(replicas *replica.Manager) *Reader {
	return &Reader{replicas: replicas, cache: newCache(cacheBytes), seed: maphash.MakeSeed()}
}

// Open returns the present leadership of a partition. A Log needs no closing.
func (r *Reader) Open(key metadata.PartitionKey) (*Log, error) {
	if tenure, leads := r.replicas.Tenure(key); leads {
		return &Log{reader: r, tenure: tenure}, nil
	}
	p, err := r.replicas.Partition(replica.Key{TopicID: key.Topic, ByID: true, Partition: key.Index})
	if err != nil {
		return nil, err
	}
	return nil, kafkaerr.New(kerr.NotLeaderForPartition, "this broker does not lead partition %s", p.ID())
}

// Log is one leadership of a partition. Every read fails once that has ended.
type Log struct {
	reader *Reader
	tenure replica.Tenure
}

// Epoch returns the leader epoch.
func (l *Log) Epoch() int32 { return l.tenure.Epoch() }

// Name names the partition.
func (l *Log) Name() (topic string, partition int32) {
	id := l.tenure.ID()
	return id.Topic, id.Partition
}

// Bounds returns the offsets between which the log can be read.
func (l *Log) Bounds() (replica.Bounds, error) {
	bounds, err := l.tenure.Bounds()
	return bounds, l.forClient(err)
}

// Watch calls changed, under the partition's lock, when the bounds or the leadership may have changed.
// It must not block, call the Log, or take a lock that is held around a call of the Log or of stop.
func (l *Log) Watch(changed func()) (stop func()) { return l.tenure.Watch(changed) }

// Begin returns the offset at which a group that has none starts. A new leader
// fails with OFFSET_NOT_AVAILABLE until it knows where its committed records end.
func (l *Log) Begin(reset config.ShareReset, now time.Time) (int64, error) {
	if reset.Kind == config.ResetEarliest {
		bounds, err := l.Bounds()
		return bounds.Start, err
	}
	// The end comes first, or a record that arrived after the search would be skipped.
	end, err := l.tenure.ListOffset(replica.Latest)
	if reset.Kind == config.ResetByDuration {
		found, failure := l.tenure.ListOffset(max(now.Add(-reset.Duration).UnixMilli(), 0))
		if failure == nil && found.Offset >= 0 {
			return found.Offset, nil
		}
		err = cmp.Or(failure, err)
	}
	return end.Offset, l.forClient(err)
}

// forClient hides a complaint about the leader epoch, which the client did not give.
func (l *Log) forClient(err error) error {
	if errors.Is(err, kerr.FencedLeaderEpoch) {
		return kafkaerr.New(kerr.NotLeaderForPartition, "this broker's leadership of partition %s at epoch %d has ended", l.tenure.ID(), l.Epoch())
	}
	return err
}
