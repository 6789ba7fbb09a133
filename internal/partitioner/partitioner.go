// Package partitioner places produced records as Kafka's Java client does.
//
// franz-go's own partitioners either ignore the partition that a record names or
// demand one. This one takes both kinds of record, so a producer that uses it
// must set every record's Partition, to Any if it has no preference.
package partitioner

import "github.com/twmb/franz-go/pkg/kgo"

// Any is the Partition of a record that leaves the choice to the partitioner.
const Any = -1

// New returns a partitioner that leaves a record in the partition that it names.
// Otherwise a key goes by its murmur2 hash, and keyless records move to another
// partition after each stickyBytes: if adaptive, by preference to one with little backlog.
func New(stickyBytes int, adaptive bool) kgo.Partitioner {
	return partitioner{kgo.UniformBytesPartitioner(stickyBytes, adaptive, true, nil)}
}

type partitioner struct{ fallback kgo.Partitioner }

// ForTopic implements kgo.Partitioner.
func (p partitioner) ForTopic(topic string) kgo.TopicPartitioner {
	fallback, _ := p.fallback.ForTopic(topic).(kgo.TopicBackupPartitioner)
	return topicPartitioner{fallback}
}

type topicPartitioner struct{ kgo.TopicBackupPartitioner }

// RequiresConsistency implements kgo.TopicPartitioner.
func (p topicPartitioner) RequiresConsistency(r *kgo.Record) bool {
	return r.Partition != Any || p.TopicBackupPartitioner.RequiresConsistency(r)
}

// PartitionByBackup implements kgo.TopicBackupPartitioner.
func (p topicPartitioner) PartitionByBackup(r *kgo.Record, count int, backup kgo.TopicBackupIter) int {
	if r.Partition != Any {
		return int(r.Partition)
	}
	return p.TopicBackupPartitioner.PartitionByBackup(r, count, backup)
}
