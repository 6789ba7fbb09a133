package streams

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/klamm-io/klamm/streams/internal/graph"
	"github.com/klamm-io/klamm/streams/internal/state"
	"github.com/klamm-io/klamm/streams/internal/task"
	"github.com/klamm-io/klamm/streams/serde"
)

// JoinForeignKey joins each left row with the right row that key picks, and keeps the result under
// the left key in a store of this name. An update of either row updates the result. A left row has
// no result while key returns nil or the right row is missing, and a nil from f deletes it too.
//
// The tables need not be co-partitioned: updates travel through two internal topics, so results lag,
// and those that are out of date on arrival are skipped. To tell which, the left table's value serde
// must give equal values equal bytes. key must give the same for a row each time.
//
// A windowed table needs a Retain that covers that lag. Results expire with the left
// table's windows, but their subscriptions stay in the store.
func JoinForeignKey[K, L, FK, R, O any](l Table[K, L], r Table[FK, R], name string, key func(K, L) FK, f func(K, L, R) O) Table[K, O] {
	return joinForeignKey(l, r, name, key, innerJoin(f))
}

// LeftJoinForeignKey is JoinForeignKey with a row for each left row, also where key returns nil.
func LeftJoinForeignKey[K, L, FK, R, O any](l Table[K, L], r Table[FK, R], name string, key func(K, L) FK, f func(K, L, *R) O) Table[K, O] {
	return joinForeignKey(l, r, name, key, leftJoin(f))
}

// joinForeignKey has each left row subscribe to its right row. The right table's task responds at once
// and after each update. Each internal topic meets its table in a keyed node, and so is sized as that is.
func joinForeignKey[K, L, FK, R, O any](l Table[K, L], r Table[FK, R], name string, key func(K, L) FK, j joiner[K, L, R, O]) Table[K, O] {
	l.out.topology.needFunc(j.kind+" "+name, j.given && key != nil)
	t := l.out.topology
	subscriptions := &graph.Topic{Name: name + "-subscription-repartition", Internal: true, Follows: true}
	responses := &graph.Topic{Name: name + "-response-repartition", Internal: true, Follows: true}
	rights := serveSubscriptions(t, r, name, subscriptions, responses)

	in := read(t, responses, l.keys, known(responseSerde()), nil)
	out := Stream[FK, subscription]{out: newPort[event[FK, subscription]](t, j.kind+" by foreign key", name, l.out.node, in.out.node)}
	node := out.out.node
	node.Keyed = true
	write(out, out.sink(subscriptions), r.keys, known(subscriptionSerde()), nil)
	lefts, lift := l.values.need(t, node), lifter[FK]()
	table, rowsOf := newStoredTable[K, O](t, "table", name, l.keys, nil, node)
	table.joinedWindows = l.expirers()
	putOf := resultWriter(table, rowsOf)
	subscriberOf := func(t *task.Task) *subscriber[K, L, FK, R, O] {
		return task.Once(t, node, func() *subscriber[K, L, FK, R, O] {
			return &subscriber[K, L, FK, R, O]{
				joiner: j, task: t, node: node, lookup: l.lookup(t), put: putOf(t), send: out.out.emitter(t),
				foreignKey: func(k K, v L) maybe[FK] { return lift(key(k, v)) },
				keys:       l.keys.coder(), lefts: lefts.coder(), rights: rights.coder(), oldKeys: r.keys.coder(), newKeys: r.keys.coder(),
			}
		})
	}
	l.out.feed(func(t *task.Task) func(change[K, L]) error { return subscriberOf(t).update })
	in.out.feed(func(t *task.Task) func(event[K, response]) error {
		return afterCaches(t, node, func(e event[K, response]) []byte { return e.value.v.value }, subscriberOf(t).resolve)
	})
	return table
}

// subscriber is the left table's end of a foreign-key join, in one task.
type subscriber[K, L, FK, R, O any] struct {
	joiner[K, L, R, O]
	task             *task.Task
	node             *graph.Node
	foreignKey       func(K, L) maybe[FK]
	lookup           func(K) (row[L], error)
	put              putRow[K, O]
	send             func(event[FK, subscription]) error
	keys             *coder[K]
	lefts            *coder[L]
	rights           *coder[R]
	oldKeys, newKeys *coder[FK]
}

func (s *subscriber[K, L, FK, R, O]) update(c change[K, L]) error {
	var from, to maybe[FK]
	if c.before.ok {
		from = s.foreignKey(c.key, c.before.v)
	}
	if c.after.ok {
		to = s.foreignKey(c.key, c.after.v)
	}
	key, keyErr := s.keys.encode(some(c.key))
	fromBytes, fromErr := s.oldKeys.encode(from)
	toBytes, toErr := s.newKeys.encode(to)
	hash, hashErr := hashRow(s.lefts, c.after)
	if err := errors.Join(keyErr, fromErr, toErr, hashErr); err != nil {
		return err
	}
	send := func(foreign maybe[FK], active bool) error {
		return s.send(event[FK, subscription]{foreign, some(subscription{active, s.task.Partition(), hash, key}), c.ms, c.headers})
	}
	if from.ok && (!to.ok || !bytes.Equal(fromBytes, toBytes)) {
		if err := send(from, false); err != nil {
			return err
		}
	}
	if to.ok {
		return send(to, true)
	}
	// No right row has a say, and the responses that are under way will be found stale.
	if c.after.ok && !s.alone[leftSide] {
		s.task.Drop(s.node, task.NullKey)
	}
	return s.put(c.key, s.join(c.key, c.after, maybe[R]{}), c.ms, c.headers)
}

// resolve skips a response to an earlier value of the row, which may overtake one to the current value.
// Responses to equal values come from one partition, so the last of those is the newest.
func (s *subscriber[K, L, FK, R, O]) resolve(e event[K, response]) error {
	if !e.key.ok || !e.value.ok {
		return errors.New("the response of a foreign-key join has a null key or value")
	}
	left, err := s.lookup(e.key.v)
	if err != nil || !left.ok {
		return err
	}
	if hash, err := hashRow(s.lefts, left.maybe); err != nil || hash != e.value.v.hash {
		return err
	}
	right, err := s.rights.decode(e.value.v.value)
	if err != nil {
		return fmt.Errorf("the right row of a foreign-key join is %w", err)
	}
	return s.put(e.key.v, s.join(e.key.v, left.maybe, right), e.ms, e.headers)
}

// serveSubscriptions adds the right table's end of a foreign-key join, and returns the codec of the values in its responses.
func serveSubscriptions[FK, R any](t *Topology, r Table[FK, R], name string, subscriptions, responses *graph.Topic) codec[R] {
	in := read(t, subscriptions, r.keys, known(subscriptionSerde()), nil)
	out := Stream[[]byte, response]{out: newPort[event[[]byte, response]](t, "serve foreign key", name, r.out.node, in.out.node)}
	node, store := out.out.node, t.shape().AddStore(graph.Store{Name: name + "-subscriptions"})
	node.Keyed, node.Stores = true, []*graph.Store{store}
	write(out, out.sink(responses), known(serde.Bytes()), known(responseSerde()), func(_ []byte, r response, _ int32) int32 { return r.partition })
	values := r.values.need(t, node)
	publisherOf := func(t *task.Task) *publisher[FK, R] {
		return task.Once(t, node, func() *publisher[FK, R] {
			return &publisher[FK, R]{task: t, store: t.Store(store), lookup: r.lookup(t), send: out.out.emitter(t), keys: r.keys.coder(), values: values.coder()}
		})
	}
	r.out.feed(func(t *task.Task) func(change[FK, R]) error { return publisherOf(t).update })
	in.out.feed(func(t *task.Task) func(event[FK, subscription]) error {
		return afterCaches(t, node, func(e event[FK, subscription]) []byte { return e.value.v.key }, publisherOf(t).subscribe)
	})
	return values
}

// publisher is the right table's end of a foreign-key join, in one task.
type publisher[FK, R any] struct {
	task   *task.Task
	store  *state.Store
	lookup func(FK) (row[R], error)
	send   func(event[[]byte, response]) error
	keys   *coder[FK]
	values *coder[R]
	// These are buffers, of which the store copies what it keeps.
	key, value []byte
}

func (p *publisher[FK, R]) subscribe(e event[FK, subscription]) error {
	if !e.key.ok || !e.value.ok {
		return errors.New("the subscription of a foreign-key join has a null key or value")
	}
	foreign, err := p.keys.encode(e.key)
	if err != nil {
		return err
	}
	sub := e.value.v
	if p.key = append(appendSized(p.key[:0], foreign), sub.key...); !sub.active {
		p.store.Put(p.key, nil)
		return nil
	}
	p.value = appendSubscription(p.value[:0], subscription{active: true, partition: sub.partition, hash: sub.hash})
	p.store.Put(p.key, p.value)
	right, err := p.lookup(e.key.v)
	if err != nil {
		return err
	}
	value, err := p.values.encode(right.maybe)
	if err != nil {
		return err
	}
	if right.ok {
		e.ms = max(e.ms, right.ms)
	}
	return p.send(event[[]byte, response]{some(sub.key), some(response{sub.partition, sub.hash, value}), e.ms, e.headers})
}

// update responds to the subscribers as it scans them, since they may not all fit in memory.
func (p *publisher[FK, R]) update(c change[FK, R]) error {
	foreign, keyErr := p.keys.encode(some(c.key))
	value, valueErr := p.values.encode(c.after)
	if err := errors.Join(keyErr, valueErr); err != nil {
		return err
	}
	p.key = appendSized(p.key[:0], foreign)
	return scanUntilError(p.store, state.Prefix(p.key), func(key, stored []byte) (bool, error) {
		sub, err := decodeSubscription(stored)
		if err != nil {
			return false, unreadableJoin(p.task, fmt.Errorf("not a subscription: %w", err))
		}
		return true, p.send(event[[]byte, response]{some(key[len(p.key):]), some(response{sub.partition, sub.hash, value}), c.ms, c.headers})
	})
}
