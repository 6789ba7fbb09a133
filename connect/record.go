package connect

import "time"

// Record is what converters and transforms see.
type Record struct {
	Topic string
	// Partition is nil if the producer is to choose.
	Partition  *int32
	Key, Value Data
	// Time is zero if the record has none.
	Time    time.Time
	Headers []Header
	// ReadAt is the offset of a record on its way to a sink, for transforms. It is nil for a source's.
	ReadAt *int64
}

// Header is one of a record's headers.
type Header struct {
	Key   string
	Value Data
}

// Fields is a flat object, as source partitions and offsets are. Its values are String, Int64, Float64, Bool or nil.
type Fields map[string]Value

// Position is how far a source has read in one of its partitions, such as a file or a table.
type Position struct {
	Partition, Offset Fields
}

// SourceRecord is a record on its way into Kafka.
type SourceRecord struct {
	// Record has no Topic if only the position has moved. Nothing is written then but the position.
	Record
	// Position is where reading goes on after this record. With a nil Partition nothing is stored.
	Position Position
}

// TopicPartition names a partition in Kafka.
type TopicPartition struct {
	Topic     string
	Partition int32
}

// SinkRecord is a record on its way out of Kafka.
type SinkRecord struct {
	Record
	// Origin and Offset are where it was read, whatever transforms have made of it.
	Origin TopicPartition
	Offset int64
}
