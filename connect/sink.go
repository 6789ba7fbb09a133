package connect

import "context"

// SinkConnector takes records out of Kafka.
type SinkConnector struct {
	Connector
	// Open starts a task.
	Open func(context.Context, SinkEnv, Config) (Sink, error)
}

// SinkEnv is what the worker offers a sink's task.
type SinkEnv struct {
	Env
	// Reject hands back a record of the current Put that the system will never take. If it returns nil, the record
	// has been dealt with as errors.tolerance says and the sink goes on. Otherwise Put must return its error.
	Reject func(ctx context.Context, r SinkRecord, cause error) error
}

// Sink is a running task of a SinkConnector. After a failure, records since the last commit come again.
type Sink interface {
	// Put takes records, in order within each partition. It may write or buffer them, and may keep them but not the slice.
	// It is also called with none about once a second while there are none, for a sink that writes by time.
	Put(context.Context, []SinkRecord) error
	// Flush makes all that was put durable, unless the sink is a Holder. Only then are offsets committed.
	Flush(context.Context) error
	// Close drops what is not flushed.
	Close() error
}

// Holder is a Sink that keeps records past a Flush, such as until a file is full.
type Holder interface {
	// Held returns, for each partition of which some records are not durable, the
	// offset of the first. Nothing from there on is committed.
	Held() map[TopicPartition]int64
}

// PartitionOwner is a Sink that has state for each partition.
type PartitionOwner interface {
	// Assigned comes before the first records of partitions, with their committed offsets, or -1. It may change
	// the offsets in the map, and reading then starts there.
	Assigned(ctx context.Context, offsets map[TopicPartition]int64) error
	// Revoked comes after the last Flush and commit, or without them if the partitions were lost. The sink drops what it holds of them.
	Revoked([]TopicPartition)
}
