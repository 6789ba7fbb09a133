package streams

import (
	"errors"

	"github.com/klamm-io/klamm/streams/internal/graph"
)

var errNoStore = errors.New("this table has no store to query; query the aggregation before UntilClosed, or keep its results for good with Stream().Table(name)")

// Viewable is a Table, GlobalTable or KeyValueStore, or with Windowed keys a WindowStore or SessionStore.
// The view of a table from Filter or MapTable calls their functions, on the goroutine that queries.
type Viewable[K, V any] interface{ viewed() viewed[K, V] }

// viewed is how to read a store. Its functions are safe for concurrent use.
type viewed[K, V any] struct {
	// store is nil if there is none to read.
	store *graph.Store
	// placing, if set, gives the bytes that decide a key's partition in place of keys.
	keys, placing codec[K]
	value         func(key K, stored []byte) (maybe[V], error)
	// expired is set for a store that is laid out in windows. It gives the latest end that has expired at a stream time.
	expired func(now int64) int64
	// sizeMs is that of all windows, or 0.
	sizeMs int64
}

// bareValues shares a coder among goroutines, which is safe since decoding uses no buffer.
func bareValues[K, V any](values codec[V]) func(K, []byte) (maybe[V], error) {
	c := values.coder()
	return func(_ K, stored []byte) (maybe[V], error) { return c.decode(stored) }
}

func (tb Table[K, V]) viewed() viewed[K, V] {
	switch {
	case tb.derived != nil:
		return tb.derived()
	case tb.store == nil:
		return viewed[K, V]{}
	}
	values := tb.values.coder()
	v := viewed[K, V]{store: tb.store, keys: tb.keys, value: func(_ K, stored []byte) (maybe[V], error) {
		r, err := decodeRow(values, stored)
		return r.maybe, err
	}}
	if w := tb.windows; w != nil && w.store == tb.store {
		v.expired, v.sizeMs = w.expired, w.length()
	}
	return v
}

// viewedThrough is for a table that is computed from another on demand.
func viewedThrough[K, V, V2 any](tb Table[K, V], apply func(K, maybe[V]) maybe[V2]) func() viewed[K, V2] {
	return func() viewed[K, V2] {
		v := tb.viewed()
		return viewed[K, V2]{store: v.store, keys: v.keys, expired: v.expired, sizeMs: v.sizeMs, value: func(key K, stored []byte) (maybe[V2], error) {
			value, err := v.value(key, stored)
			return apply(key, value), err
		}}
	}
}

func (g GlobalTable[K, V]) viewed() viewed[K, V] {
	if g.store == nil {
		return viewed[K, V]{}
	}
	return viewed[K, V]{store: g.store, keys: g.keys, value: bareValues[K](g.values)}
}

func (s KeyValueStore[K, V]) viewed() viewed[K, V] {
	if s.store == nil {
		return viewed[K, V]{}
	}
	return viewed[K, V]{store: s.store, keys: s.keys, placing: *s.inputKeys, value: bareValues[K](s.values)}
}

func (s timed[K, V]) viewed() viewed[Windowed[K], V] {
	if s.store == nil {
		return viewed[Windowed[K], V]{}
	}
	return viewed[Windowed[K], V]{
		store: s.store, keys: windowedCodec(s.keys), placing: windowedCodec(s.inputKeys.or(s.keys)),
		value: bareValues[Windowed[K]](s.values), expired: s.expired, sizeMs: s.sizeMs,
	}
}
