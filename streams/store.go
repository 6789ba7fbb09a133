package streams

import (
	"bytes"
	"errors"
	"fmt"
	"iter"

	"github.com/klamm-io/klamm/streams/internal/graph"
	"github.com/klamm-io/klamm/streams/internal/state"
)

var errNullKey = errors.New("a store cannot hold a nil key")

// Entry is a key and its value. The iterators of stores and views yield entries with
// a nil error, and end after the first error.
type Entry[K, V any] struct {
	Key   K
	Value V
}

// declared is what all stores of processors have.
type declared[K, V any] struct {
	topology *Topology
	store    *graph.Store
	keys     codec[K]
	values   codec[V]
	// inputKeys holds the codec of the first input that has keys of this type. Its bytes, and
	// not the store's, decide the partition in which a view looks for a key.
	inputKeys *codec[K]
}

func declare[K, V any](t *Topology, store graph.Store) declared[K, V] {
	user := &graph.Node{Kind: "the store", Name: store.Name}
	return declared[K, V]{t, t.shape().AddStore(store), codec[K](nil).need(t, user), codec[V](nil).need(t, user), new(codec[K])}
}

func (d declared[K, V]) use() storeUse {
	return storeUse{topology: d.topology, store: d.store, partitionedBy: func(keys any) {
		input, _ := keys.(codec[K])
		*d.inputKeys = d.inputKeys.or(input)
	}}
}

// opened is one task's part of a declared store.
type opened[K, V any] struct {
	scope *scope
	name  string
	// store is nil if the processor may not open it, and then scope.err is set.
	store   *state.Store
	keys    *coder[K]
	values  *coder[V]
	reverse bool
}

func (d declared[K, V]) open(t AnyTask) opened[K, V] {
	sc := t.processorScope()
	if !sc.has(d) {
		return opened[K, V]{scope: sc}
	}
	return opened[K, V]{scope: sc, name: d.store.Name, store: sc.task.Store(d.store), keys: d.keys.coder(), values: d.values.coder()}
}

// key returns bytes that are valid until its next call.
func (o *opened[K, V]) key(key K) ([]byte, error) {
	if o.scope.err != nil {
		return nil, o.scope.err
	}
	return encodeKey(o.keys, key)
}

func encodeKey[K any](keys *coder[K], key K) ([]byte, error) {
	if m := keys.lift(key); m.ok {
		return keys.encode(m)
	}
	return nil, errNullKey
}

func (o *opened[K, V]) read(key []byte) (value V, found bool, err error) {
	var m maybe[V]
	stored, err := o.store.Get(key)
	if err == nil {
		m, err = o.values.decode(stored)
	}
	return m.v, m.ok, o.broken(err)
}

// broken fails the task if err is set, since skipping records would not mend a store that cannot be read.
func (o *opened[K, V]) broken(err error) error {
	if err != nil {
		return o.scope.task.Fail(unreadableStore(o.name, err))
	}
	return nil
}

// fits refuses an entry that is too large for the changelog.
func (o *opened[K, V]) fits(key, value []byte) error {
	return refusedByStore(o.name, o.scope.task.Fits(len(key)+len(value)))
}

func refusedByStore(name string, err error) error {
	if err != nil {
		return fmt.Errorf("the store %s: %w", name, err)
	}
	return nil
}

func unreadableStore(name string, err error) error {
	return fmt.Errorf("reading the store %s: %w; if a serde has changed, give the store a new name or reset the application", name, err)
}

// entries makes an iterator of a scan.
func entries[K, V any](scan func(yield func(K, V) bool) error) iter.Seq2[Entry[K, V], error] {
	return func(yield func(Entry[K, V], error) bool) {
		more := true
		err := scan(func(key K, value V) bool {
			more = yield(Entry[K, V]{key, value}, nil)
			return more
		})
		if err != nil && more {
			yield(Entry[K, V]{}, err)
		}
	}
}

// keyRange returns the keys from one to another inclusive. A nil key leaves its end open.
func keyRange[K any](keys *coder[K], from, to K) (r state.Range, err error) {
	if r.From, err = keys.encode(keys.lift(from)); err != nil {
		return r, err
	}
	r.From = bytes.Clone(r.From)
	if r.To, err = keys.encode(keys.lift(to)); r.To != nil {
		r.To = append(bytes.Clone(r.To), 0)
	}
	return r, err
}

func prefixRange[K any](keys *coder[K], prefix K) (state.Range, error) {
	p, err := keys.encode(keys.lift(prefix))
	return state.Prefix(bytes.Clone(p)), err
}

// scanDecoded visits the entries of a range, but for those whose value decodes to a null.
func scanDecoded[K, V any](from state.Reader, r state.Range, decode func(key, stored []byte) (K, maybe[V], error), yield func(K, V) bool) error {
	if r.To != nil && bytes.Compare(r.From, r.To) >= 0 {
		return nil
	}
	return scanUntilError(from, r, func(k, stored []byte) (bool, error) {
		key, value, err := decode(k, stored)
		return err == nil && (!value.ok || yield(key, value.v)), err
	})
}

// decodePair is for stores that hold keys and values as their serdes write them.
func decodePair[K, V any](keys *coder[K], values *coder[V]) func(key, stored []byte) (K, maybe[V], error) {
	return func(k, stored []byte) (K, maybe[V], error) {
		key, keyErr := keys.serde.Decode(k)
		value, valueErr := values.decode(stored)
		return key, value, errors.Join(keyErr, valueErr)
	}
}
