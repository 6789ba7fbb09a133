package streams

import (
	"iter"

	"github.com/klamm-io/klamm/streams/internal/graph"
	"github.com/klamm-io/klamm/streams/internal/state"
)

// KeyValueStore is a sorted map for processors, of which each task has its own part.
// It and its changelog hold keys and values just as their serdes write them.
type KeyValueStore[K, V any] struct{ declared[K, V] }

// NewKeyValueStore declares a store, to be given to Process. Its types need serdes: see UseSerde.
func NewKeyValueStore[K, V any](t *Topology, name string) KeyValueStore[K, V] {
	return KeyValueStore[K, V]{declare[K, V](t, graph.Store{Name: name})}
}

// Open returns the task's part. If the store was not given to Process, the task fails.
func (s KeyValueStore[K, V]) Open(t AnyTask) *KeyValues[K, V] { return &KeyValues[K, V]{s.open(t)} }

// KeyValues is one task's part of a KeyValueStore. It shows the task's own writes at once.
//
// Its iterators go in the order of the keys' bytes, in which negative numbers come last.
// One may write to the store during a loop, which does not see that.
type KeyValues[K, V any] struct{ opened[K, V] }

// Get returns a key's value, if it has one.
func (s *KeyValues[K, V]) Get(key K) (value V, found bool, err error) {
	k, err := s.key(key)
	if err != nil {
		return value, false, err
	}
	return s.read(k)
}

// Put sets a key's value. A nil value deletes the key.
func (s *KeyValues[K, V]) Put(key K, value V) error {
	k, err := s.key(key)
	if err != nil {
		return err
	}
	v, err := s.values.encode(s.values.lift(value))
	if err != nil {
		return err
	}
	return s.write(k, v)
}

func (s *KeyValues[K, V]) write(key, value []byte) error {
	err := s.fits(key, value)
	if err == nil {
		s.store.Put(key, value)
	}
	return err
}

// Delete removes a key, if it is there.
func (s *KeyValues[K, V]) Delete(key K) error {
	k, err := s.key(key)
	if err != nil {
		return err
	}
	return s.write(k, nil)
}

// All yields every entry.
func (s *KeyValues[K, V]) All() iter.Seq2[Entry[K, V], error] {
	return s.scan(func() (state.Range, error) { return state.Range{}, nil })
}

// Range yields the entries from one key to another inclusive. A nil key leaves its end open.
func (s *KeyValues[K, V]) Range(from, to K) iter.Seq2[Entry[K, V], error] {
	return s.scan(func() (state.Range, error) { return keyRange(s.keys, from, to) })
}

// Prefix yields the entries whose keys' bytes start with those of prefix.
func (s *KeyValues[K, V]) Prefix(prefix K) iter.Seq2[Entry[K, V], error] {
	return s.scan(func() (state.Range, error) { return prefixRange(s.keys, prefix) })
}

// Backward returns the same store with iterators that go from the last key to the first.
func (s *KeyValues[K, V]) Backward() *KeyValues[K, V] {
	backward := *s
	backward.reverse = true
	return &backward
}

func (s *KeyValues[K, V]) scan(bounds func() (state.Range, error)) iter.Seq2[Entry[K, V], error] {
	return entries(func(yield func(K, V) bool) error {
		if s.scope.err != nil {
			return s.scope.err
		}
		r, err := bounds()
		if err != nil {
			return err
		}
		r.Reverse = s.reverse
		return s.broken(scanDecoded(s.store, r, decodePair(s.keys, s.values), yield))
	})
}
