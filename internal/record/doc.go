// Package record reads, checks and writes Kafka's magic-2 record batches.
//
// # Ownership
//
// A [Batch] is a view of the caller's bytes. Setters and [Validate] change
// those bytes in place, and nothing here keeps them after a call returns.
//
// # Trust
//
// [CheckFraming] and [Validate] take a client's bytes, and [ParseHeader] a
// disk's. No input makes them panic. Errors carry the Kafka code for a reply.
// Accessors and setters assume a batch that came through one of the three, or
// from [Build].
//
// A batch that Validate returns has a matching CRC, the offset deltas 0 to
// Count-1, the true maximum timestamp, and a payload in a form that both the
// Java client and librdkafka read.
//
// # Memory and concurrency
//
// Every function is safe from any goroutine and starts none. Validating an
// uncompressed batch allocates nothing and never waits, and a compressed one of
// up to 2 MiB is decoded into a pooled buffer. Compression work takes one of a
// fixed number of slots, so its memory does not grow with the number of
// callers. Large payloads have slots of their own and delay only each other.
// A slot is never held while the caller's code runs, and nothing that is pooled
// belongs to a testing/synctest bubble.
package record
