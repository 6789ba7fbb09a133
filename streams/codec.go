package streams

import (
	"fmt"
	"reflect"

	"github.com/klamm-io/klamm/streams/internal/graph"
	"github.com/klamm-io/klamm/streams/internal/task"
	"github.com/klamm-io/klamm/streams/serde"
)

// UseSerde says how a topology writes a type to its stores and internal topics.
//
// A key or value that no function has replaced keeps the serde of its topic. Strings,
// byte slices, bools, float64 and the signed integers from 16 bits up have Kafka's.
// Any other type that must be written needs this call, before or after its use.
func UseSerde[T any](t *Topology, s serde.Serde[T]) { task.SetDefault(t.program(), s) }

// codec finds a type's serde once the topology is complete, or gives nil. A nil codec knows none.
type codec[T any] func() serde.Serde[T]

func known[T any](s serde.Serde[T]) codec[T] { return func() serde.Serde[T] { return s } }

// or prefers c.
func (c codec[T]) or(other codec[T]) codec[T] {
	if c != nil {
		return c
	}
	return other
}

// need returns a codec that has a serde, or else the topology has a fault that names the node.
func (c codec[T]) need(t *Topology, user *graph.Node) codec[T] {
	c = c.or(func() serde.Serde[T] {
		if s, ok := task.Default[serde.Serde[T]](t.program()); ok {
			return s
		}
		return builtIn[T]()
	})
	t.program().Require(func() error {
		if c() == nil {
			return fmt.Errorf("%s must encode a %s, which has no serde; give it one with streams.UseSerde", user, reflect.TypeFor[T]())
		}
		return nil
	})
	return c
}

func builtIn[T any]() serde.Serde[T] {
	for _, s := range []any{serde.String(), serde.Bytes(), serde.Bool(), serde.Float64(), serde.Int(), serde.Int16(), serde.Int32(), serde.Int64()} {
		if typed, ok := s.(serde.Serde[T]); ok {
			return typed
		}
	}
	return nil
}

// coder is a serde with a buffer, for one task.
type coder[T any] struct {
	serde serde.Serde[T]
	lift  func(T) maybe[T]
	buf   []byte
}

func (c codec[T]) coder() *coder[T] { return &coder[T]{serde: c(), lift: lifter[T](), buf: []byte{}} }

// encode gives nil for a null, and otherwise bytes that are valid until its next call.
func (c *coder[T]) encode(m maybe[T]) ([]byte, error) {
	if !m.ok {
		return nil, nil
	}
	return c.encodeAfter(nil, m.v)
}

// encodeAfter is encode for a value that follows a prefix.
func (c *coder[T]) encodeAfter(prefix []byte, v T) ([]byte, error) {
	out, err := c.serde.Append(append(c.buf[:0], prefix...), v)
	if err != nil {
		return nil, fmt.Errorf("encoding a %s: %w", reflect.TypeFor[T](), err)
	}
	if out != nil {
		c.buf = out
	}
	return c.buf[:len(out)], nil
}

func (c *coder[T]) decode(data []byte) (maybe[T], error) {
	if data == nil {
		return maybe[T]{}, nil
	}
	v, err := c.serde.Decode(data)
	if err != nil {
		return maybe[T]{}, fmt.Errorf("not a %s: %w", reflect.TypeFor[T](), err)
	}
	return c.lift(v), nil
}

// placer is a key serde of which only a part decides the partition, as with windows.
type placer interface {
	placing(key []byte) []byte
}
