// Package share keeps the durable state of share partitions, in the topic __share_group_state.
//
// # State
//
// A share partition has a start offset, and ranges above it that say what has become of
// records. Merging is monotone, so writes may be repeated, delayed and reordered. The start only
// rises. Archiving beats available, and settled beats both. Otherwise the higher delivery count wins.
// Settled neighbours become one range, so of a settled record only that it is settled can be relied on.
//
// # Fencing
//
// Initialize starts the state afresh under a state epoch, and Read registers a leader epoch.
// A write must have that state epoch, and the very leader epoch that a Read has registered since.
// A write that changes nothing appends nothing, but succeeds only if no other node coordinates.
// Delete has a state epoch too, which is kept for an hour. So a late Delete or Initialize undoes no later one.
//
// # The log
//
// Records have Kafka's forms: a snapshot of a share partition, then updates, then another snapshot.
// The topic is not compacted. Its start moves up to the oldest snapshot that is still needed, and quiet
// partitions get fresh snapshots so that it can. A replay from any earlier offset gives the same state.
package share
