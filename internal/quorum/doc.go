// Package quorum commits entries to the metadata log with etcd raft.
//
// # Contract
//
// An entry reaches the StateMachine only once it is durable on a majority of
// voters, in log order, and on one goroutine. After a restart the StateMachine
// is restored from the last snapshot and sees the later entries again.
//
// A quorum has one voter, this process, and so sends no messages.
//
// # Two copies
//
// The log is kept in raft.wal and raft.wal.copy, and nothing is durable until it
// is in both. Opening takes the sound copy that is further ahead and repairs the
// other, with a warning unless a crash explains the difference. So whatever
// happens to one copy, nothing is lost.
//
// If neither is sound, opening fails and changes nothing. A crash can tear only
// one copy, so the same torn tail in both is damage too. What the files cannot
// show is that both have lost their end and the longer still looks like a crash:
// both cut between two frames, say, or both restored from an old backup.
//
// # Faults
//
// A failed sync or a StateMachine error ends the quorum for good: Propose and
// Err report it. A lack of descriptors only delays it. A full disk refuses
// proposals once the space reserved for the log is used up, but for a part that
// is kept for the next start. If a full disk has no room to rebuild a lost copy,
// the quorum warns, runs on the other, and tries again after each entry.
package quorum
