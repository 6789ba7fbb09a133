// Package simdisk is an in-memory disk that keeps the promises of package disk
// and as few others as it can.
//
// # Crashes
//
// Kill ends the processes that use the disk and loses nothing. PowerCut also
// decides the fate of every unsynced change: all are lost, all are kept, or
// each is left to chance. Left to chance:
//
//   - Each 512-byte sector holds any one of the versions it has had since its
//     last sync. One that never reached the disk reads as zeros.
//   - A file has any size that it has had since its last sync, or one between.
//   - Creates, renames and removes survive independently of file contents and
//     of each other, except that the changes to one name keep their order. A
//     tree vanishes with its directory's name.
//   - A rename is atomic, so syncing either of its directories settles both.
//
// A sync covers only what was done before it was called.
//
// # Determinism
//
// One seed and one sequence of calls give one outcome.
//
// # Concurrency
//
// Everything is safe for concurrent use. A Disk has no goroutine or channel and
// holds no lock while its hook runs, so it works inside and outside a
// testing/synctest bubble.
//
// # Differences from Linux
//
// Paths must be absolute, and are cleaned before use. There are no links or
// permissions. Names take no space, and the holes in a sparse file do.
package simdisk
