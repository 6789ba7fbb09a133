package cli

import "github.com/twmb/franz-go/pkg/kgo"

// newLinePartitioner honours a record's own partition. Without one, a key goes
// where Kafka's Java client would put it, and keyless records move to another
// partition after each 64 KiB.
func newLinePartitioner() kgo.Partitioner {
	const stickyBytes = 64 << 10
	return linePartitioner{kgo.UniformBytesPartitioner(stickyBytes, false, true, nil)}
}

type linePartitioner struct{ fallback kgo.Partitioner }

// ForTopic implements kgo.Partitioner.
func (p linePartitioner) ForTopic(topic string) kgo.TopicPartitioner {
	fallback, _ := p.fallback.ForTopic(topic).(kgo.TopicBackupPartitioner)
	return lineTopicPartitioner{fallback}
}

type lineTopicPartitioner struct{ kgo.TopicBackupPartitioner }

// RequiresConsistency implements kgo.TopicPartitioner.
func (p lineTopicPartitioner) RequiresConsistency(r *kgo.Record) bool {
	return r.Partition != anyPartition || p.TopicBackupPartitioner.RequiresConsistency(r)
}

// PartitionByBackup implements kgo.TopicBackupPartitioner.
func (p lineTopicPartitioner) PartitionByBackup(r *kgo.Record, count int, backup kgo.TopicBackupIter) int {
	if r.Partition != anyPartition {
		return int(r.Partition)
	}
	return p.TopicBackupPartitioner.PartitionByBackup(r, count, backup)
}
