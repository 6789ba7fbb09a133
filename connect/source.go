package connect

import "context"

// SourceConnector brings records into Kafka.
type SourceConnector struct {
	Connector
	// Open starts a task.
	Open func(context.Context, SourceEnv, Config) (Source, error)
	// ExactlyOnce reports whether, with this config, a task that starts from a stored
	// position gives exactly the records after it. Nil means no.
	ExactlyOnce func(Config) bool
	// CheckOffset, if set, vets a position that a user wants stored. A nil Offset resets its partition.
	CheckOffset func(Config, Position) error
	// Verbatim says that keys, values and headers are Bytes that must reach Kafka as they are.
	// Its converters then default to ByteArrayConverter, and not to the worker's.
	Verbatim bool
}

// SourceEnv is what the worker offers a source's task.
type SourceEnv struct {
	Env
	// Offset returns the committed offset of a partition, or nil.
	Offset func(ctx context.Context, partition Fields) (Fields, error)
}

// Source is a running task of a SourceConnector.
type Source interface {
	// Poll returns the next records, a few megabytes at most. If there are none it waits, but for no more
	// than a second, since offsets are committed between polls. Under exactly-once, the records
	// of one poll are committed together, with their positions.
	Poll(context.Context) ([]SourceRecord, error)
	Close() error
}

// Committer is a Source that wants to know what Kafka has, so that its system can let that go.
type Committer interface {
	// Committed gives the latest stored position of each partition that has moved.
	Committed(context.Context, []Position) error
}

// Tracker is a Source that wants to know where its records went.
type Tracker interface {
	// Written is called between polls for each record that Kafka has taken, in their order and
	// once its transaction, if any, has committed.
	Written(r SourceRecord, at TopicPartition, offset int64)
}
