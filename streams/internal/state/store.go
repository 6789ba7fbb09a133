package state

import (
	"bytes"
	"iter"

	"github.com/tidwall/btree"
)

const (
	// entryBytes is roughly what an uncommitted entry takes besides its key and value.
	entryBytes = 96
	// Values up to smallBytes are cut from blocks. None is overwritten, since Get's callers may keep it.
	smallBytes = 128
	blockBytes = 4 << 10
	// spareEntries is the room that a store may keep after a commit, beyond a multiple of what it has used.
	spareEntries = 256
)

// Store is a task's view of a table: with its own uncommitted writes. It belongs to one goroutine at a time.
type Store struct {
	table Table
	// dirty has the uncommitted entries in the order of their first writes, and places their indexes.
	dirty  []entry
	places map[string]int
	// order sorts the first ordered of them. Only a scan brings it up to date.
	order   btree.Map[string, int]
	ordered int
	// scans[:scanning] are under way, and the rest wait to be used again.
	scans    []*scan
	scanning int
	gaps     gaps
	block    []byte
	size     int64
	err      error
}

type entry struct {
	key   string
	value []byte
}

// NewStore returns a store with nothing uncommitted. Only it may write the table from then on.
func NewStore(table Table) *Store { return &Store{table: table, places: map[string]int{}} }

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
	if i, ok := s.places[string(key)]; ok {
		return s.dirty[i].value, nil
	}
	value, err := s.table.Get(key)
	return value, s.note(err)
}

// Put copies a key and its value. A nil value deletes the key.
func (s *Store) Put(key, value []byte) {
	i, ok := s.places[string(key)]
	if !ok {
		i, s.dirty = len(s.dirty), append(s.dirty, entry{key: string(key)})
		s.places[s.dirty[i].key] = i
		s.size += int64(len(key)) + entryBytes
	}
	e := &s.dirty[i]
	for _, sc := range s.scans[:s.scanning] {
		sc.preserve(i, e.value)
	}
	// A small value that is replaced still counts, since its block may live on.
	if len(e.value) > smallBytes {
		s.size -= int64(len(e.value))
	}
	s.size += int64(len(value))
	if value == nil || len(value) > smallBytes {
		e.value = bytes.Clone(value)
	} else {
		e.value = s.cut(len(value))
		copy(e.value, value)
	}
	if value != nil {
		s.gaps.fill(key)
	}
}

// cut returns n bytes that nobody else has. They are not nil.
func (s *Store) cut(n int) []byte {
	if n > smallBytes {
		return make([]byte, n)
	}
	if n >= len(s.block) {
		s.block = make([]byte, blockBytes)
	}
	b := s.block[:n:n]
	s.block = s.block[n:]
	return b
}

// DirtyBytes estimates the memory of the uncommitted writes.
func (s *Store) DirtyBytes() int64 { return s.size }

// Changes yields the last uncommitted value of each key, for the changelog, in the order of their first writes. The bytes stay valid.
func (s *Store) Changes() iter.Seq2[[]byte, []byte] {
	return func(yield func(key, value []byte) bool) {
		for _, e := range s.dirty {
			key := s.cut(len(e.key))
			if copy(key, e.key); !yield(key, e.value) {
				return
			}
		}
	}
}

// Commit moves the uncommitted writes into the table, once the changelog has committed them. No scan may be under way.
func (s *Store) Commit(at Checkpoint) error {
	err := s.table.Apply(s.Changes(), at)
	if cap(s.dirty) > 4*len(s.dirty)+spareEntries {
		s.dirty, s.places = nil, map[string]int{}
	}
	clear(s.dirty)
	clear(s.places)
	s.dirty, s.order, s.ordered, s.size = s.dirty[:0], btree.Map[string, int]{}, 0, 0
	return s.note(err)
}
