// Package source reads a partition's log for the queues on it.
//
// A Log is one leadership of a partition. Scan tells which offsets have records
// to deliver, Payload gives the batches for a reply, and Records gives copies for
// dead letters. None reads past the high watermark.
//
// # Cost
//
// Scan reads only headers, unless it is asked for keys or compaction has thinned a
// batch. Payload reads no records of a batch that is wanted whole or in large part:
// it refers to the file. Of a large batch that is wanted in small part it makes an
// uncompressed copy with just those records. A consumer takes that for a batch which
// compaction has thinned. The node's Reader keeps the 64 MiB of opened batches that
// were used last, so consumers that share a batch have it decompressed once.
//
// # Replies
//
// A Payload is the records field of one partition in a ShareFetch response. Write
// Len as the field's length, never null, and then call AppendTo with the reply.
// Close a Payload that is not sent. Closing one that was sent does nothing.
//
// A consumer acknowledges as a gap each acquired offset for which it finds no record.
// So a Payload has every record that the log has at the offsets asked for, or it fails.
// It has no batch that lies wholly outside them: a ShareFetch response cannot say
// which transactions were aborted, and a consumer ignores the other records of a batch.
//
// # Errors
//
// Every error carries a Kafka code: NOT_LEADER_OR_FOLLOWER once the leadership has
// ended, OFFSET_OUT_OF_RANGE below the log's start, CORRUPT_MESSAGE at damage, and
// KAFKA_STORAGE_ERROR if the disk fails. A batch is held against its CRC before any
// record is copied from it.
//
// # Concurrency
//
// A Reader and a Log are safe for concurrent use, and start no goroutine. Begin,
// Scan, Payload and Records may wait for a disk.
package source
