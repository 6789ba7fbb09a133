// Package crypt is a disk.FS that encrypts the files of another.
// docs/encryption.md gives the format, and what it does and does not protect.
//
// # Keys
//
// Each file has a random data key, which its header holds wrapped under a named
// master key of a Ring. A file whose master key is missing or wrong does not
// open, with an error that matches ErrKey. A file without a sound header reads
// as zeros, like sectors that never reached the disk.
//
// # Generations
//
// Contents are AES-256-CTR, so a position must never be encrypted twice under one
// nonce. The header therefore lists generations, each a random nonce that holds
// from some position on. A process writes only under a nonce that it drew itself,
// and only beyond all that it has ever tried to write under it. Anything else
// begins a generation. That rule rests on nothing that a crash can lose, so it
// needs no sync of its own: the sync that covers the bytes covers their header.
//
// # Differences from a plain disk
//
//   - Files grow at their end. A write may replace a file's tail, or repeat bytes
//     that it holds. Any other fails with disk.ErrOverwrite.
//   - A tail that is being replaced may be neither old nor new after a crash.
//   - A write that needs a generation when the header has no room for one fails
//     with disk.ErrWorn.
//   - Holes and lost sectors read as noise.
//   - A file that is not empty takes HeaderBytes more. Sizes do not count them.
package crypt
