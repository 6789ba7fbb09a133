// Package replica serves the partitions that the metadata places on this node,
// and copies those that other brokers lead.
//
// A Manager follows the metadata and owns the Partitions. A Partition owns its
// high watermark: the end of the records that count as committed, which is all
// that consumers see and what a write with acks=all waits for.
//
// # Leaders
//
// The high watermark is the least end among the in-sync replicas and those that
// may have become so. It stands still while the in-sync set is smaller than
// min.insync.replicas, which is why a replica that leaves such a set still holds
// every committed record. Only the controller changes the set: a leader proposes,
// learns the outcome from the metadata alone, and until the partition's epoch
// rises assumes that its proposal may yet take effect.
//
// # Followers
//
// A follower fetches from its own end and truncates only where the leader's
// history of epochs differs from its own. One that finds damage stops fetching,
// has the controller take it out of the in-sync and eligible replicas, and only
// then cuts its log and copies the rest again.
//
// # Transactions
//
// Every replica works out the last stable offset from its own log and high
// watermark. It bounds read_committed consumers and the cleaner. A leader takes a
// transaction's batch only with a Guard from the same leadership, and a marker
// only if its sender has not since given up on it.
//
// # Compaction
//
// Each replica cleans its own log. Followers report how far, and the leader
// raises the bound below which tombstones and markers may go to the least of all
// replicas. That keeps an assigned replica from missing one. Any other replica that
// ends below a bound which it does not share is emptied before it copies anything.
//
// # Tiers
//
// A tiered partition is its chain of uploaded segments, from the metadata, and then
// its log. Bounds and epochs are those of the whole. The leader uploads closed segments
// below the last stable offset, and raises the chain's start before its own. Each replica
// drops from its log only what the chain in its own image has under the same epoch, and
// it has just seen in the store. A follower that needs records which its leader has dropped,
// and a leader whose log does not continue the chain, start again at the chain's end.
// No fetch, write or change of metadata waits for the store.
//
// # Moves between directories
//
// A few workers take turns at the replicas that are to move. A Partition keeps
// its Log throughout, and its appends and cuts wait while that switches files.
//
// # Durability
//
// Under klamm.durability=fsync, and under auto while the leader is the only
// in-sync replica, bytes count toward the high watermark once they are synced.
// Otherwise they count once they are written.
//
// # Concurrency
//
// Every method is safe for concurrent use, except that changes of metadata
// arrive on one goroutine. Appends and reads run on the caller's goroutine and
// share no lock across partitions. A waiting write or fetch is woken by the event
// that it waits for, and a fetch session looks only at the partitions that have
// changed, on the leader and on the follower.
//
// A Partition's gate is entered before its lock, and that is taken before the
// lock of a fetch session, a work list or its log.
package replica
