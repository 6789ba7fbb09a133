package task

import (
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/streams/internal/graph"
)

const (
	// Records and their bytes are cut from larger blocks, which saves three allocations each.
	recordsPerBlock = 64
	blockBytes      = 16 << 10
	// stickyBytes is how much without a key goes to one partition before the next has its turn.
	stickyBytes = 16 << 10
)

type output struct {
	records []kgo.Record
	block   []byte
}

func (o *output) keep(p []byte) []byte {
	if p == nil {
		return nil
	}
	if o.block == nil || len(p) > cap(o.block)-len(o.block) {
		o.block = make([]byte, 0, max(blockBytes, len(p)))
	}
	o.block = append(o.block, p...)
	return o.block[len(o.block)-len(p) : len(o.block) : len(o.block)]
}

// Sink writes a task's records to one topic.
type Sink struct {
	task    *Task
	topic   string
	keyless int64
}

// Sink returns the way to one of the part's sinks.
func (t *Task) Sink(topic *graph.Topic) *Sink { return &Sink{task: t, topic: topic.In(t.cfg.App)} }

// Partitions returns how many the topic has.
func (s *Sink) Partitions() int32 { return s.task.cfg.Partitions(s.topic) }

// Choose returns a key's partition, as Kafka's Java producer would.
func (s *Sink) Choose(key []byte, valueBytes int) int32 {
	if key != nil {
		return PartitionOf(key, s.Partitions())
	}
	s.keyless += int64(valueBytes) + 1
	return int32((int64(s.task.cfg.Partition) + s.keyless/stickyBytes) % int64(s.Partitions()))
}

// Send copies the key and value, and keeps the headers.
func (s *Sink) Send(partition int32, key, value []byte, ms int64, headers []kgo.RecordHeader) error {
	if ms < 0 {
		return fmt.Errorf("a record for %s has the time %d ms, which is before 1970", s.topic, ms)
	}
	o := &s.task.out
	if len(o.records) == 0 {
		o.records = make([]kgo.Record, recordsPerBlock)
	}
	r := &o.records[0]
	o.records = o.records[1:]
	r.Topic, r.Partition, r.Key, r.Value, r.Timestamp, r.Headers = s.topic, partition, o.keep(key), o.keep(value), time.UnixMilli(ms), headers
	return s.task.Fail(s.task.cfg.Send(r))
}

// murmur keeps no state for records that have a key.
var murmur = kgo.StickyKeyPartitioner(nil).ForTopic("")

// PartitionOf returns the partition of a key that is not nil.
func PartitionOf(key []byte, partitions int32) int32 {
	return int32(murmur.Partition(&kgo.Record{Key: key}, int(partitions)))
}
