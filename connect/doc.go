// Package connect has what it takes to write a connector or a transform in Go.
// Package worker runs them.
//
// A [SourceConnector] brings records into Kafka, and a [SinkConnector] takes them out.
// Each describes its settings, splits its work into tasks, and opens a task as a
// [Source] or a [Sink]. The worker does the rest: converters, transforms, offsets,
// retries, dead letters, and moving tasks between workers.
//
// # Calls
//
// The worker calls the methods of one task from one goroutine at a time. A call
// must return soon after its context ends. An error fails the task and shows in its
// status, so it must hold no secret, unless it is marked with [Retry]. A panic
// fails the task too.
//
// # Data
//
// A key, value or header is a [Data]: a [Value] and, if it has one, its [Schema]. Both are
// immutable once they are part of a record, so a transform makes new ones.
package connect
