package state

import (
	"bytes"
	"iter"

	"github.com/tidwall/btree"
)

// entryBytes is roughly what an uncommitted entry takes besides its key and value.
const entryBytes = 96

// Store is a task's view of a table: with its own uncommitted writes. It belongs to one goroutine at a time.
type Store struct {
	table Table
	dirty btree.Map[string, []byte]
	size  int64
	err   error
}

// NewStore returns a store with nothing uncommitted. Only it may write the table from then on.
func NewStore(table Table) *Store { return &Store{table: table} }

// Err returns the table's first failure. Nothing that the task has done since may be committed.
func (s *Store) Err() error { return s.err }

func (s *Store) note(err error) error {
	if s.err == nil {
		s.err = err
	}
	return err
}

// Get implements Reader.
func (s *Store) Get(key []byte) ([]byte, error) {
	if value, ok := s.dirty.Get(string(key)); ok {
		return value, nil
	}
	value, err := s.table.Get(key)
	return value, s.note(err)
}

// Put copies a key and its value. A nil value deletes the key.
func (s *Store) Put(key, value []byte) {
	old, replaced := s.dirty.Set(string(key), bytes.Clone(value))
	if s.size += int64(len(value) - len(old)); !replaced {
		s.size += int64(len(key)) + entryBytes
	}
}

// Scan implements Reader. yield may write to the store, which the scan does not see.
func (s *Store) Scan(r Range, yield func(key, value []byte) bool) error {
	next, stop := iter.Pull2(func(yield func(string, []byte) bool) { scanTree(s.dirty.Copy(), r, yield) })
	defer stop()
	key, value, more := next()
	going := true
	// drain yields the uncommitted entries that come before a committed key, and reports whether one replaces it.
	drain := func(upTo []byte, all bool) (replaced bool) {
		for going && more && (all || key == string(upTo) || (key < string(upTo)) != r.Reverse) {
			replaced, going = key == string(upTo), value == nil || yield([]byte(key), value)
			key, value, more = next()
		}
		return replaced
	}
	err := s.table.Scan(r, func(k, v []byte) bool {
		if replaced := drain(k, false); going && !replaced {
			going = yield(k, v)
		}
		return going
	})
	if err == nil {
		drain(nil, true)
	}
	return s.note(err)
}

// DirtyBytes estimates the memory of the uncommitted writes.
func (s *Store) DirtyBytes() int64 { return s.size }

// Changes yields the last uncommitted value of each key, for the changelog. The bytes stay valid.
func (s *Store) Changes() iter.Seq2[[]byte, []byte] {
	return func(yield func(key, value []byte) bool) {
		s.dirty.Scan(func(key string, value []byte) bool { return yield(append([]byte{}, key...), value) })
	}
}

// Commit moves the uncommitted writes into the table, once the changelog has committed them.
func (s *Store) Commit(at Checkpoint) error {
	err := s.table.Apply(s.Changes(), at)
	s.dirty, s.size = btree.Map[string, []byte]{}, 0
	return s.note(err)
}
