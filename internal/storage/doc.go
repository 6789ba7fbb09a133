// Package storage keeps the logs of a node's replicas in its data directories.
//
// # Ownership
//
// Dirs owns a node's directories, and decides which of them holds each Log.
// A Dir owns its directory, which it locks, and the Logs in it. Append and
// AppendTransactional stamp the caller's batch, AppendReplicated stores batches
// unchanged, and none retains them. A Span from Read stays readable until closed,
// even if its file is removed. One that reaches past a cut within its file fails.
//
// # Concurrency
//
// The cuts are Truncate, Reset, Restore and CutDamage. They sync, and the caller keeps
// them apart from each other, from appends and from BeginEpoch. Otherwise every
// method is safe for concurrent use. A sync runs beside appends and reads, and
// holds no lock that they need, and so does a cleaning. An idle Log has no
// goroutine or open file, and no timer unless a tombstone or a compaction lag is
// running out. One that was never written has nothing on disk.
//
// # Invariants
//
//   - Append makes a batch readable. Only a sync makes it durable.
//   - Batches cover every offset, and only a cut lowers the start or the synced
//     end. Compaction leaves gaps between records, and covers the batches that it
//     removes with empty ones, so an offset without a batch is always damage.
//   - The cleaner touches only closed segments that are committed and synced,
//     and removes a tombstone only below the bound that the Log's owner has set.
//   - A cut is durable when it returns. A crash during one leaves a prefix of
//     the old log, or what the cut was to leave.
//   - The saved high watermark never covers a record written after it was saved.
//   - After each sync, the Log's mark records how far it reached. Recovery cuts
//     a bad batch at or past the mark as a torn tail. One before the mark is
//     damage: it stays on disk, its offsets stay taken, and reading them fails,
//     until CutDamage.
//   - A sync of the whole volume counts for a Log only if that has not changed
//     since before it began, and only once the Log's files have shown no error.
//   - Recovery syncs whatever it keeps past the mark.
//   - Bytes that this process did not write are checked before they are served.
//   - A checkpoint describes only synced bytes, and recovery replays all that
//     follow it. Checkpoints and indexes are rebuilt when they are damaged.
//   - A transaction ends only by its own producer's marker, and a cut that takes
//     the marker reopens it. Retention stops at the last stable offset.
//   - Aborted never omits a transaction that has records in the range. Where
//     damage may hide a marker, it fails.
//   - A Move changes a Log's directory, and nothing else about it. After a crash
//     at any step the log is whole in one directory, and in no other.
//   - A failed sync, or a write that fails for any reason but a lack of space
//     or descriptors, takes the whole Dir offline until the process restarts.
//
// Errors that a client may see carry a Kafka code (package kafkaerr).
package storage
