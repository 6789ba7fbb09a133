// Package serde turns keys and values into bytes and back.
//
// The numbers and strings are byte for byte those of Kafka's Java serdes, so a Go
// and a Java application can share topics and agree on partitions.
//
// A Serde never sees a null: package streams handles those.
package serde

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"math"
	"reflect"
	"strconv"
)

// Serde encodes and decodes one type. It must be safe for concurrent use. One that
// serves for keys must give equal keys equal bytes, in every release of a program.
type Serde[T any] interface {
	// Append adds the encoding of v to dst.
	Append(dst []byte, v T) ([]byte, error)
	// Decode must neither change nor keep data.
	Decode(data []byte) (T, error)
}

// New makes a Serde of two functions.
func New[T any](appendTo func(dst []byte, v T) ([]byte, error), decode func(data []byte) (T, error)) Serde[T] {
	return &funcs[T]{appendTo, decode}
}

type funcs[T any] struct {
	appendTo func([]byte, T) ([]byte, error)
	decode   func([]byte) (T, error)
}

func (f *funcs[T]) Append(dst []byte, v T) ([]byte, error) { return f.appendTo(dst, v) }
func (f *funcs[T]) Decode(data []byte) (T, error)          { return f.decode(data) }

// String is a string's own bytes.
func String() Serde[string] {
	return New(
		func(dst []byte, s string) ([]byte, error) { return append(dst, s...), nil },
		func(data []byte) (string, error) { return string(data), nil })
}

// Bytes leaves bytes as they are.
func Bytes() Serde[[]byte] {
	return New(
		func(dst, b []byte) ([]byte, error) { return append(dst, b...), nil },
		func(data []byte) ([]byte, error) { return bytes.Clone(data), nil })
}

// Int16 is two bytes, big-endian.
func Int16() Serde[int16] { return integer[int16](2) }

// Int32 is four bytes, big-endian.
func Int32() Serde[int32] { return integer[int32](4) }

// Int64 is eight bytes, big-endian.
func Int64() Serde[int64] { return integer[int64](8) }

// Int is encoded as Int64 is.
func Int() Serde[int] { return integer[int](8) }

// Float64 is the eight bytes of IEEE 754, big-endian.
func Float64() Serde[float64] { return fixed(8, math.Float64bits, math.Float64frombits) }

// Bool is one byte, 0 or 1.
func Bool() Serde[bool] {
	bit := func(b bool) uint64 {
		if b {
			return 1
		}
		return 0
	}
	return fixed(1, bit, func(n uint64) bool { return n != 0 })
}

func integer[T int | int16 | int32 | int64](size int) Serde[T] {
	return fixed(size, func(v T) uint64 { return uint64(v) }, func(n uint64) T { return T(n) })
}

func fixed[T any](size int, toBits func(T) uint64, fromBits func(uint64) T) Serde[T] {
	return New(
		func(dst []byte, v T) ([]byte, error) {
			var all [8]byte
			binary.BigEndian.PutUint64(all[:], toBits(v))
			return append(dst, all[len(all)-size:]...), nil
		},
		func(data []byte) (v T, _ error) {
			if len(data) != size {
				return v, fmt.Errorf("a binary %T takes %d bytes, not %d", v, size, len(data))
			}
			var all [8]byte
			copy(all[len(all)-size:], data)
			return fromBits(binary.BigEndian.Uint64(all[:])), nil
		})
}

// Decimal is an integer as text.
func Decimal() Serde[int64] {
	return New(
		func(dst []byte, n int64) ([]byte, error) { return strconv.AppendInt(dst, n, 10), nil },
		func(data []byte) (int64, error) { return strconv.ParseInt(string(data), 10, 64) })
}

// JSON uses encoding/json, which leaves unexported fields out. It refuses to
// encode a struct that has only such fields, since all of it would be lost.
func JSON[T any]() Serde[T] {
	hidden := hasOnlyHiddenFields(reflect.TypeFor[T]())
	return New(
		func(dst []byte, v T) ([]byte, error) {
			text, err := json.Marshal(v)
			// A type that marshals itself as text gives more than this.
			if hidden && string(text) == "{}" {
				return nil, fmt.Errorf("JSON would lose all fields of %T; export them", v)
			}
			return append(dst, text...), err
		},
		func(data []byte) (v T, err error) {
			err = json.Unmarshal(data, &v)
			return v, err
		})
}

func hasOnlyHiddenFields(t reflect.Type) bool {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if t.Kind() != reflect.Struct || reflect.PointerTo(t).Implements(reflect.TypeFor[json.Marshaler]()) {
		return false
	}
	for field := range t.Fields() {
		if field.IsExported() || field.Anonymous {
			return false
		}
	}
	return t.NumField() > 0
}

// Nullable gives a type a nil, so that functions can tell a null from a zero value, and return one.
func Nullable[T any](s Serde[T]) Serde[*T] {
	return New(
		func(dst []byte, v *T) ([]byte, error) { return s.Append(dst, *v) },
		func(data []byte) (*T, error) {
			v, err := s.Decode(data)
			return &v, err
		})
}
