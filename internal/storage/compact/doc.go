// Package compact decides what compaction does to a log: when to clean it
// (Survey), which record is the last of each key (Keys), and what becomes of
// each batch (Filter). It does no I/O, reads no clock and starts no goroutine,
// and nothing in it is safe for concurrent use.
//
// A cleaning maps the keys from where the last one ended for as far as its
// memory reaches, and then filters the whole log below that offset. A record
// goes only if the map holds a later one of its key, if it has no key, or if it
// is a tombstone that is past its delete horizon and below the bound.
package compact
