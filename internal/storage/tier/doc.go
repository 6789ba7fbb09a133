// Package tier copies closed segments to an object store, and reads them there.
//
// A segment is two objects. The .log is the local file's batches, byte for byte.
// The .manifest describes it, and has its checksums, its index, the aborted
// transactions that overlap it, and the producers' state at its end. Which
// segments count is for the metadata's chains to say.
//
// # Invariants
//
//   - Only bytes that have passed their batch's checksum are uploaded, and only
//     bytes that match those are served.
//   - A failure of the store, or a damaged or missing object, is a
//     kerr.KafkaStorageError, which clients retry. It is never an offset out of range.
//   - TryRead waits for nothing but a lock.
//   - The cache holds klamm.tier.cache.bytes, and at most what one read needs
//     beyond that. What it has just loaded stays until it is read or 2 seconds
//     pass, so competing readers take turns.
//   - A Span stays valid until it is closed. While open spans hold half the
//     cache, further ones get copies, so stalled clients cannot stop the rest.
//
// A Tier is safe for concurrent use, and has goroutines only while it loads.
package tier
