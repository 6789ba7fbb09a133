package state

import (
	"bytes"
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
	// snapshot serves all scans until the next write.
	snapshot *btree.Map[string, []byte]
	at       Checkpoint
}

// keyBuffers saves an allocation for each key that a scan yields.
var keyBuffers = sync.Pool{New: func() any { return &[]byte{} }}

func (t *memoryTable) Get(key []byte) ([]byte, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	value, _ := t.entries.Get(string(key))
	return value, nil
}

func (t *memoryTable) Scan(r Range, yield func(key, value []byte) bool) error {
	t.mu.Lock()
	if t.snapshot == nil {
		t.snapshot = t.entries.Copy()
	}
	snapshot := t.snapshot
	t.mu.Unlock()

	from, to := string(r.From), string(r.To)
	buf, _ := keyBuffers.Get().(*[]byte)
	defer keyBuffers.Put(buf)
	emit := func(key string, value []byte) bool {
		*buf = append((*buf)[:0], key...)
		return yield(*buf, value)
	}
	backward := func(key string, value []byte) bool {
		return r.To != nil && key == to || key >= from && emit(key, value)
	}
	switch {
	case !r.Reverse:
		snapshot.Ascend(from, func(key string, value []byte) bool { return (r.To == nil || key < to) && emit(key, value) })
	case r.To == nil:
		snapshot.Reverse(backward)
	default:
		snapshot.Descend(to, backward)
	}
	return nil
}

func (t *memoryTable) Apply(changes iter.Seq2[[]byte, []byte], at Checkpoint) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	for key, value := range changes {
		if value == nil {
			t.entries.Delete(string(key))
		} else {
			// A copy, or one small value would keep alive the whole block or fetch that it came in.
			t.entries.Set(string(key), bytes.Clone(value))
		}
	}
	t.at, t.snapshot = at, nil
	return nil
}

func (t *memoryTable) Checkpoint() Checkpoint {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.at
}
