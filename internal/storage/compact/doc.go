// Package compact decides what compaction does to a log: when to clean it
// (Survey), which record is the last of each key (Keys), and what becomes of
// each batch (Filter). It does no I/O, reads no clock and starts no goroutine,
// and nothing in it is safe for concurrent use.
//
// A cleaning maps the keys from where the last one ended for as far as its
// memory reaches, and then filters the whole log below that offset. A record
// goes only if the map holds a later one of its key, if it has no key, if it was
// aborted, or if it is a tombstone that is past its delete horizon and below the bound.
//
// A marker gets its horizon once its transaction has no records left, and then
// goes as a tombstone does. That alone would not be safe: a replica that is being
// copied could get committed records from one leader, and then find that the next
// has removed both them and their marker. So the first cleaning that passes
// committed records makes their batch a plain one. Below the bound, no replica
// then has a batch that needs a marker.
package compact
