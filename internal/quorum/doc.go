// Package quorum replicates the metadata log with etcd raft. Controllers keep
// the log on disk, as voters or learners. Observers follow it from memory.
// Nodes exchange opaque bytes, from Conn.Call to Quorum.Serve.
//
// # Contract
//
// An entry reaches the StateMachine only once it is durable on a majority of
// voters, in log order, and never during another call. A snapshot may take the
// place of entries at any time, but never takes the state back. After a restart
// the state may be behind what the last process had, until CatchUp returns.
//
// # Identity
//
// A raft id is random and belongs to one directory, so a node that has lost its
// disk is a new member and never votes as its old self. The roster, which is in
// the log and its snapshots, holds the cluster id and each controller's node id,
// endpoints and role. A change of the roster alters at most one voter.
//
// A cluster is founded only when every seed answers, is empty and may found.
// Any other empty controller registers as a learner and copies a snapshot. If it
// replaces a silent voter, that vote is dropped at once and is its own once it
// has caught up.
//
// Calls from another cluster, or from before a forced recovery, are refused. No
// call ends a quorum. A node ends itself when it finds that most controllers it
// knows of are of another cluster, that its own was recovered without it, or that
// a running controller has taken its place.
//
// # Goroutines
//
// The driver's loop owns raft and waits for neither the disk, the network nor the
// StateMachine, each of which has goroutines of its own. So load does not cause
// elections. The loop shows its state to all others on the board.
//
// A follower keeps a call parked at its leader, and gives the leader up when its
// port refuses connections or after ElectionTimeout of silence. Voters then
// campaign in turn. Snapshots are always pulled, in chunks, by whoever needs one.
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
// A leader whose disk is full or hangs hands over, if the others are a majority.
package quorum
