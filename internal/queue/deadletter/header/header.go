// Package header names the headers that a broker adds to a dead letter, after
// the record's own. Their values are text. It imports nothing, so that a client can use it.
package header

// These are Kafka's, and every letter has them, in this order.
const (
	Topic      = "__dlq.errors.topic"
	Partition  = "__dlq.errors.partition"
	Offset     = "__dlq.errors.offset"
	Group      = "__dlq.errors.group"
	Deliveries = "__dlq.errors.delivery.count"
	Message    = "__dlq.errors.message"
)

// Omitted is on a letter whose group copies records, if this one's key, value and headers
// could not be copied. It says why.
const Omitted = "__dlq.errors.klamm.omitted"

// Added reports whether a header is one of these, and so not the record's own.
func Added(name string) bool {
	switch name {
	case Topic, Partition, Offset, Group, Deliveries, Message, Omitted:
		return true
	}
	return false
}
