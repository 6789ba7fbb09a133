package state

import (
	"bytes"
	"fmt"
	"testing"
)

// The test of a Store against a model is in pebblestore, where it runs on both engines.

// watched is a table that counts how many of a queue's entries, deleted or not, its scans begin in front of.
type watched struct {
	memoryTable
	deleted [][]byte
	passed  int
}

func (w *watched) Scan(r Range, yield func(key, value []byte) bool) error {
	for i := len(w.deleted) - 1; i >= 0 && bytes.Compare(r.From, w.deleted[i]) <= 0 && r.From[0] == 'q'; i-- {
		w.passed++
	}
	return w.memoryTable.Scan(r, yield)
}

func TestQueueIsNotScannedOverItsDeletions(t *testing.T) {
	const records = 2000
	table := new(watched)
	s := NewStore(table)
	for n := range records {
		s.Put(fmt.Appendf(nil, "q%05d", n), []byte{})
		// Look-ups must not make the store forget where the queue starts.
		for other := range 2 * maxGaps {
			_ = s.Scan(Prefix(fmt.Appendf(nil, "k%d-%d-", other, n)), func(_, _ []byte) bool { return true })
		}
		_ = s.Scan(Range{From: []byte("q"), To: fmt.Appendf(nil, "q%05d", max(n-100, 0))}, func(key, _ []byte) bool {
			table.deleted = append(table.deleted, bytes.Clone(key))
			s.Put(key, nil)
			return true
		})
		if n%300 == 0 {
			_ = s.Commit(Checkpoint{})
		}
	}
	if s.Err() != nil || len(table.deleted) != records-101 || table.passed > records {
		t.Errorf("%d entries have expired, past %d deleted ones; error %v", len(table.deleted), table.passed, s.Err())
	}
}

func TestUpdateOfDirtyKeyAllocatesNothing(t *testing.T) {
	s, key := NewStore(new(memoryTable)), bytes.Repeat([]byte("key"), 20)
	s.Put(key, make([]byte, 16))
	if n := testing.AllocsPerRun(1000, func() {
		value, _ := s.Get(key)
		s.Put(key, value)
	}); n != 0 {
		t.Errorf("a Get and a Put make %v allocations", n)
	}
}
