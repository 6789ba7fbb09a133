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
// # Faults
//
// A failed sync or a StateMachine error ends the quorum for good: Propose and
// Err report it. A full disk refuses proposals once the space reserved for the
// log is used up, but for a part that is kept for the next start. On opening, a
// torn tail is cut, and damage to anything that was synced is an error that
// leaves the file as it is. A later frame is what shows that a frame was synced,
// so damage to the very last one counts as a torn tail. That frame is a hard
// state, which raft rebuilds, unless a power cut has just taken the hard state.
package quorum
