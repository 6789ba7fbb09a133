package streams

import (
	"bytes"
	"encoding/binary"
	"errors"

	"github.com/klamm-io/klamm/streams/internal/graph"
	"github.com/klamm-io/klamm/streams/internal/task"
	"github.com/klamm-io/klamm/streams/serde"
)

// GroupTable groups a table's rows by a new key. When a row changes, its old value is
// subtracted from its old group and its new one added to its new group, in one update if
// the group is the same. A group whose last row has left stays, with a count of 0.
//
// f may be called more than once for a row, and must give the same each time.
// A row for which it gives a nil key or value is in no group.
func GroupTable[K, V, K2, V2 any](t Table[K, V], f func(K, V) (K2, V2)) Grouped[K2, V2] {
	if f == nil {
		t.out.topology.shape().Failf("GroupTable needs a function that gives the key and value")
	}
	return Grouped[K2, V2]{
		grouping: grouping[K2]{topology: t.out.topology, ofTable: true},
		open:     func(r route[K2]) groupInput[K2, V2] { return openTable(t, f, r) },
	}
}

// move is what leaves a group and what joins it.
type move[V any] struct{ leaves, joins maybe[V] }

func openTable[K, V, K2, V2 any](tb Table[K, V], f func(K, V) (K2, V2), r route[K2]) groupInput[K2, V2] {
	topology := tb.out.topology
	out := newPort[event[K2, move[V2]]](topology, "group table", r.name, tb.out.node)
	var values codec[V2]
	if r.blankValues {
		values = blank[V2]()
	}
	keys, values := r.keys.need(topology, out.node), values.need(topology, out.node)
	tb.out.feed(func(t *task.Task) func(change[K, V]) error { return regroup(f, keys, out.emitter(t)) })
	moves := Stream[K2, move[V2]]{out: out, keys: keys, values: func() serde.Serde[move[V2]] { return moveSerde[V2]{values()} }}.Repartition(r.name, 0)
	return groupInput[K2, V2]{node: moves.out.node, values: values, feed: func(_ *graph.Node, child func(*task.Task) func(change[K2, V2]) error) {
		moves.out.feed(func(t *task.Task) func(event[K2, move[V2]]) error {
			take := child(t)
			return func(e event[K2, move[V2]]) error {
				return take(change[K2, V2]{e.key.v, e.value.v.leaves, e.value.v.joins, e.ms, e.headers})
			}
		})
	}}
}

func regroup[K, V, K2, V2 any](f func(K, V) (K2, V2), keys codec[K2], emit func(event[K2, move[V2]]) error) func(change[K, V]) error {
	oldKeys, newKeys, lift := keys.coder(), keys.coder(), lifter[V2]()
	place := func(key K, value maybe[V]) (maybe[K2], maybe[V2]) {
		if value.ok {
			k, v := f(key, value.v)
			if group, member := newKeys.lift(k), lift(v); group.ok && member.ok {
				return group, member
			}
		}
		return maybe[K2]{}, maybe[V2]{}
	}
	return func(c change[K, V]) error {
		from, leaves := place(c.key, c.before)
		to, joins := place(c.key, c.after)
		send := func(group maybe[K2], m move[V2]) error {
			if !group.ok {
				return nil
			}
			return emit(event[K2, move[V2]]{group, some(m), c.ms, c.headers})
		}
		if from.ok && to.ok {
			a, errA := oldKeys.encode(from)
			b, errB := newKeys.encode(to)
			if errA == nil && errB == nil && bytes.Equal(a, b) {
				return send(to, move[V2]{leaves, joins})
			}
		}
		return errors.Join(send(from, move[V2]{leaves: leaves}), send(to, move[V2]{joins: joins}))
	}
}

// moveSerde writes a version byte and then, for what leaves and for what joins,
// a big-endian int32 length, which is -1 for nothing, and the value.
type moveSerde[V any] struct{ value serde.Serde[V] }

const (
	moveVersion     = 0
	moveLengthBytes = 4
)

var errBadMove = errors.New("the bytes are not those of a grouped table's update")

func (s moveSerde[V]) Append(dst []byte, m move[V]) (_ []byte, err error) {
	dst = append(dst, moveVersion)
	for _, side := range [...]maybe[V]{m.leaves, m.joins} {
		if dst = append(dst, 0xff, 0xff, 0xff, 0xff); !side.ok {
			continue
		}
		start := len(dst)
		if dst, err = s.value.Append(dst, side.v); err != nil {
			return nil, err
		}
		binary.BigEndian.PutUint32(dst[start-moveLengthBytes:], uint32(len(dst)-start))
	}
	return dst, nil
}

func (s moveSerde[V]) Decode(data []byte) (move[V], error) {
	if len(data) == 0 || data[0] != moveVersion {
		return move[V]{}, errBadMove
	}
	data = data[1:]
	var sides [2]maybe[V]
	for i := range sides {
		if len(data) < moveLengthBytes {
			return move[V]{}, errBadMove
		}
		length := int(int32(binary.BigEndian.Uint32(data)))
		if data = data[moveLengthBytes:]; length > len(data) {
			return move[V]{}, errBadMove
		} else if length < 0 {
			continue
		}
		value, err := s.value.Decode(data[:length])
		if err != nil {
			return move[V]{}, err
		}
		sides[i], data = some(value), data[length:]
	}
	return move[V]{sides[0], sides[1]}, nil
}
