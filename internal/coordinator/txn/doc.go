// Package txn coordinates transactions, in the topic __transaction_state.
//
// # Decisions
//
// A Shard holds one state for each transactional id. An outcome is committed to
// the log before any marker leaves, so whoever loads the log next can only finish
// it the same way. The next transaction starts once every marker has committed.
// A request that arrives before then is held, for klamm.transaction.hold.ms. One
// that belongs to the ending transaction must not be taken for the next one's.
//
// Version 2 (KIP-890) raises the producer's epoch at each end, and so does any
// abort that the coordinator decides itself. A client never gets the highest
// epoch, which is kept for that abort: it gets a new producer id instead.
//
// # Between brokers
//
// The Service writes markers to the partitions' leaders until each has one, and
// asks coordinators on behalf of the partitions that this node leads. A marker
// names the leader epoch and the sender's round, so that one which was given up
// for lost cannot turn up later and end the producer's next transaction.
package txn
