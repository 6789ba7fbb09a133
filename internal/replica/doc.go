// Package replica serves the partitions that the metadata places on this node.
//
// A Manager follows the metadata and owns the Partitions. A Partition owns its
// high watermark: the end of the records that count as committed, which is all
// that consumers see and what a write with acks=all waits for.
//
// # Durability
//
// Under klamm.durability=fsync, and under auto while the leader is the only
// in-sync replica, bytes count toward the high watermark once they are synced.
// Under replicated they count once they are written. The high watermark never falls.
//
// # Concurrency
//
// Every method is safe for concurrent use, except that changes of metadata
// arrive on one goroutine. Appends and reads run on the caller's goroutine and
// share no lock across partitions. Nothing polls: a waiting write or fetch is
// woken by the event that it waits for, and a fetch session looks only at the
// partitions that have changed.
//
// A Partition's lock is taken before a fetch session's or its log's.
package replica
