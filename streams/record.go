package streams

import (
	"reflect"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// Header is one of a record's headers.
type Header = kgo.RecordHeader

// Record is one event of a stream.
type Record[K, V any] struct {
	Key   K
	Value V
	// Time is the event time, which is kept to the millisecond.
	Time time.Time
	// Headers may be shared with other records. To change them, make a new slice.
	Headers []Header
	// NullKey and NullValue mark a null, for which Key or Value is the zero value.
	// A nil Key or Value is a null whatever they say.
	NullKey, NullValue bool
}

// maybe is a value or a null.
type maybe[T any] struct {
	v  T
	ok bool
}

func some[T any](v T) maybe[T] { return maybe[T]{v, true} }

// pointer is how users' functions get the side of a join that may be missing.
func (m maybe[T]) pointer() *T {
	if !m.ok {
		return nil
	}
	return new(m.v)
}

// lifter returns the function that takes on what a user's function returned: nil is null.
func lifter[T any]() func(T) maybe[T] {
	switch reflect.TypeFor[T]().Kind() {
	case reflect.Pointer, reflect.Slice, reflect.Map, reflect.Interface:
		return func(v T) maybe[T] { return maybe[T]{v, !reflect.ValueOf(&v).Elem().IsNil()} }
	default:
		return some[T]
	}
}

// event is a Record as it passes between nodes.
type event[K, V any] struct {
	key     maybe[K]
	value   maybe[V]
	ms      int64
	headers []Header
}

func (e event[K, V]) record() Record[K, V] {
	return Record[K, V]{Key: e.key.v, Value: e.value.v, Time: time.UnixMilli(e.ms), Headers: e.headers, NullKey: !e.key.ok, NullValue: !e.value.ok}
}

// change is an update of a table. Its key is never null.
type change[K, V any] struct {
	key K
	// before is what the table last passed on for the key, and a null after is a deletion.
	before, after maybe[V]
	ms            int64
	headers       []Header
}
