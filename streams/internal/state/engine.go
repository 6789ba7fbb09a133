// Package state keeps the bytes of stores.
//
// # Contract
//
// A Table holds only what its changelog has committed, with the Checkpoint up to
// which that is. A Store lays a task's uncommitted writes over a Table. So after
// any crash a table is a true prefix of its changelog, and restores from there.
//
// Keys are ordered as bytes. A nil value is an absent one; an empty one is not.
// Bytes that are handed out must not be changed. Those of a scan are valid until
// its function returns, and those of Get for ever.
package state

import "iter"

// Storage says where an application keeps its state. The zero value is memory.
type Storage struct {
	open func(app string) (DB, error)
}

// NewStorage is for the packages that have an engine.
func NewStorage(open func(app string) (DB, error)) Storage { return Storage{open} }

// Open opens the state of one instance of an application.
func Open(s Storage, app string) (DB, error) {
	if s.open == nil {
		return NewMemory(), nil
	}
	return s.open(app)
}

// ID names one partition of a store.
type ID struct {
	Store     string
	Partition int32
}

// Checkpoint is how far a table has followed its topic. The zero value is an empty table's.
type Checkpoint struct {
	// TopicID tells the topic from a later one of its name.
	TopicID [16]byte
	// Offset is the next to apply.
	Offset int64
	// WholeMs is a wall time up to which the table has missed no deletion. Compaction removes those in time.
	WholeMs int64
}

// DB is all tables of one instance. It is safe for concurrent use.
type DB interface {
	// Instance is random, and lasts as long as the tables do.
	Instance() string
	// Table returns a table, which is empty if it is new.
	Table(ID) (Table, error)
	// Checkpoints lists the tables that exist.
	Checkpoints() map[ID]Checkpoint
	// Drop removes a table. Whoever still holds it must not write to it.
	Drop(ID) error
	Close() error
}

// Reader is what tables and stores have in common.
type Reader interface {
	Get(key []byte) ([]byte, error)
	// Scan calls yield for each entry of a range until it returns false.
	Scan(r Range, yield func(key, value []byte) bool) error
}

// Range is the keys from From up to but not including To. A nil bound is open.
type Range struct {
	From, To []byte
	Reverse  bool
}

// Prefix returns the range of the keys that start with p.
func Prefix(p []byte) Range {
	for end := len(p); end > 0; end-- {
		if p[end-1] != 0xff {
			return Range{From: p, To: append(p[:end-1:end-1], p[end-1]+1)}
		}
	}
	return Range{From: p}
}

// Table is committed state. One goroutine writes it, and any may read. A scan
// sees the table as it was when the scan began, and holds up no write.
type Table interface {
	Reader
	// Apply makes all changes and moves the checkpoint, or after a crash has done
	// neither. It keeps none of the bytes, and changes must not read the table.
	Apply(changes iter.Seq2[[]byte, []byte], at Checkpoint) error
	Checkpoint() Checkpoint
}
