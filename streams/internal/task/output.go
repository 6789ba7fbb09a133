package task

import (
	"encoding/binary"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/streams/internal/graph"
)

const (
	// Records and their bytes are cut from larger blocks, which saves three allocations each.
	recordsPerBlock = 64
	blockBytes      = 16 << 10
	// stickyBytes is how much without a key goes to one partition before the next has its turn.
	stickyBytes = 16 << 10
	// framingBytes covers a batch's header, and what a store's layout or index adds to a key.
	framingBytes = 256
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
	if err := s.task.Fits(SizeOf(key, value, headers)); err != nil {
		return fmt.Errorf("writing to %s[%d]: %w", s.topic, partition, err)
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

// SizeOf returns the bytes of a record, as Fits counts them.
func SizeOf(key, value []byte, headers []kgo.RecordHeader) int {
	size := len(key) + len(value)
	for _, h := range headers {
		size += len(h.Key) + len(h.Value) + 2*binary.MaxVarintLen32
	}
	return size
}

// Fits refuses a record or a store's entry that the producer would. Asked before anything is changed, it makes
// that the fault of one input record, which a policy can skip. The producer's refusal would end every restart.
func (t *Task) Fits(size int) error {
	if limit := t.cfg.MaxRecordBytes; limit > 0 && size > limit-framingBytes {
		return fmt.Errorf("%d bytes are too many for one record; keep keys, values and aggregates smaller, "+
			"or raise kgo.ProducerBatchMaxBytes in Config.Client and the topic's max.message.bytes: %w", size, kerr.MessageTooLarge)
	}
	return nil
}

// murmur keeps no state for records that have a key.
var murmur = kgo.StickyKeyPartitioner(nil).ForTopic("")

// PartitionOf returns the partition of a key that is not nil.
func PartitionOf(key []byte, partitions int32) int32 {
	return int32(murmur.Partition(&kgo.Record{Key: key}, int(partitions)))
}
