package state

import (
	"crypto/rand"
	"iter"
	"sync"

	"github.com/tidwall/btree"
)

// NewMemory returns a DB that ends with the process.
func NewMemory() DB { return &memory{instance: rand.Text(), tables: map[ID]*memoryTable{}} }

type memory struct {
	instance string
	mu       sync.Mutex
	tables   map[ID]*memoryTable
}

func (m *memory) Instance() string { return m.instance }
func (m *memory) Close() error     { return nil }

func (m *memory) Table(id ID) (Table, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.tables[id] == nil {
		m.tables[id] = new(memoryTable)
	}
	return m.tables[id], nil
}

func (m *memory) Checkpoints() map[ID]Checkpoint {
	m.mu.Lock()
	defer m.mu.Unlock()
	all := map[ID]Checkpoint{}
	for id, t := range m.tables {
		all[id] = t.Checkpoint()
	}
	return all
}

func (m *memory) Drop(id ID) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.tables, id)
	return nil
}

type memoryTable struct {
	mu      sync.Mutex
	entries btree.Map[string, []byte]
	at      Checkpoint
}

func (t *memoryTable) Get(key []byte) ([]byte, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	value, _ := t.entries.Get(string(key))
	return value, nil
}

func (t *memoryTable) Scan(r Range, yield func(key, value []byte) bool) error {
	t.mu.Lock()
	snapshot := t.entries.Copy()
	t.mu.Unlock()
	scanTree(snapshot, r, func(key string, value []byte) bool { return yield([]byte(key), value) })
	return nil
}

func scanTree[V any](tree *btree.Map[string, V], r Range, yield func(string, V) bool) {
	from, to := string(r.From), string(r.To)
	backward := func(key string, v V) bool { return r.To != nil && key == to || key >= from && yield(key, v) }
	switch {
	case !r.Reverse:
		tree.Ascend(from, func(key string, v V) bool { return (r.To == nil || key < to) && yield(key, v) })
	case r.To == nil:
		tree.Reverse(backward)
	default:
		tree.Descend(to, backward)
	}
}

func (t *memoryTable) Apply(changes iter.Seq2[[]byte, []byte], at Checkpoint) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	for key, value := range changes {
		if value == nil {
			t.entries.Delete(string(key))
		} else {
			t.entries.Set(string(key), value)
		}
	}
	t.at = at
	return nil
}

func (t *memoryTable) Checkpoint() Checkpoint {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.at
}
