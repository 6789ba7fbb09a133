// Package coordinator runs state machines on the partitions of an internal topic.
//
// # Machines
//
// A Machine is the state of one partition, called a shard. It has no goroutine,
// clock or I/O of its own: all it may use comes in a Step. What must survive a
// failover changes only in Apply, which sees the same records live and in a
// replay. A replay may see the log at any stage of compaction.
//
// # Runtime
//
// A Runtime loads the shards that its node leads, and gives each one goroutine.
// The records of one step are appended atomically, in one batch with those of the
// steps around it, and later steps do not wait for them to commit. Every reply,
// even to a read, is held until all that its step could see is committed. If an
// append fails, the machine is thrown away and loaded again.
//
// # Transactions
//
// A machine that is a Participant can write in a producer's transaction. Such a
// step, and each marker, is a batch of its own in the shard's order. The partition
// is asked before the machine is changed, so a producer that it refuses costs no load.
//
// # Errors
//
// A call fails with NOT_COORDINATOR if this node does not lead its shard, with
// COORDINATOR_LOAD_IN_PROGRESS during a load, and with COORDINATOR_NOT_AVAILABLE
// if records cannot commit. After any of them its records may still commit.
package coordinator
