package streams

import (
	"time"

	"github.com/klamm-io/klamm/streams/internal/graph"
	"github.com/klamm-io/klamm/streams/internal/task"
)

// JoinWindow says which records of two streams belong together: a left one at time t, and
// right ones from t-Before to t+After inclusive. One of the two may be negative, but not their sum.
//
// A record is kept until its own side has seen a time that is Before+After+Grace later.
// Until then it joins every record in its window, however late that comes.
type JoinWindow struct{ Before, After, Grace time.Duration }

// Within returns the window of records that are at most d apart, with no grace.
func Within(d time.Duration) JoinWindow { return JoinWindow{Before: d, After: d} }

// Join gives a result for each pair of records that have one key and fall in the window, at the
// later of their times. Records with a null key or value are dropped. The records that wait for
// a partner are kept in a store of this name.
func Join[K, L, R, O any](l Stream[K, L], r Stream[K, R], name string, w JoinWindow, f func(K, L, R) O) Stream[K, O] {
	return joinStreams(l, r, name, w, innerJoin(f))
}

// LeftJoin is Join with a result, at its own time, for each left record that finds no partner.
//
// That result is held until a record arrives whose time is past the window and its grace, so
// a quiet input delays it. It comes at once for a record with a null key, and for one that
// arrives when either input is already past its window, whatever the grace.
func LeftJoin[K, L, R, O any](l Stream[K, L], r Stream[K, R], name string, w JoinWindow, f func(K, L, *R) O) Stream[K, O] {
	return joinStreams(l, r, name, w, leftJoin(f))
}

// OuterJoin is LeftJoin with a result for the records of either side that find no partner.
func OuterJoin[K, L, R, O any](l Stream[K, L], r Stream[K, R], name string, w JoinWindow, f func(K, *L, *R) O) Stream[K, O] {
	return joinStreams(l, r, name, w, outerJoin(f))
}

// The sides of a join, as indexes.
const (
	leftSide = iota
	rightSide
)

// joiner is a user's function, and the rule for a side that is missing.
type joiner[K, L, R, O any] struct {
	kind string
	// alone says of each side whether it gives a result without the other.
	alone [2]bool
	call  func(K, maybe[L], maybe[R]) O
	lift  func(O) maybe[O]
	// given is false if the function is nil.
	given bool
}

func innerJoin[K, L, R, O any](f func(K, L, R) O) joiner[K, L, R, O] {
	call := func(key K, l maybe[L], r maybe[R]) O { return f(key, l.v, r.v) }
	return joiner[K, L, R, O]{"join", [2]bool{}, call, lifter[O](), f != nil}
}

func leftJoin[K, L, R, O any](f func(K, L, *R) O) joiner[K, L, R, O] {
	call := func(key K, l maybe[L], r maybe[R]) O { return f(key, l.v, r.pointer()) }
	return joiner[K, L, R, O]{"left join", [2]bool{leftSide: true}, call, lifter[O](), f != nil}
}

func outerJoin[K, L, R, O any](f func(K, *L, *R) O) joiner[K, L, R, O] {
	call := func(key K, l maybe[L], r maybe[R]) O { return f(key, l.pointer(), r.pointer()) }
	return joiner[K, L, R, O]{"outer join", [2]bool{true, true}, call, lifter[O](), f != nil}
}

// join gives null, without calling the function, if a side that it needs is missing.
func (j joiner[K, L, R, O]) join(key K, l maybe[L], r maybe[R]) maybe[O] {
	if l.ok && (r.ok || j.alone[leftSide]) || r.ok && j.alone[rightSide] {
		return j.lift(j.call(key, l, r))
	}
	return maybe[O]{}
}

func joinStreams[K, L, R, O any](l Stream[K, L], r Stream[K, R], name string, w JoinWindow, j joiner[K, L, R, O]) Stream[K, O] {
	l.out.topology.needFunc(j.kind+" "+name, j.given)
	t := l.out.topology
	before, after, grace := w.Before.Milliseconds(), w.After.Milliseconds(), w.Grace.Milliseconds()
	if before+after < 0 || grace < 0 {
		t.shape().Failf("%s %s has the window %+v; neither Before+After nor Grace may be negative", j.kind, name, w)
	}
	// A side that stays where it is decides the bytes by which the other is placed.
	like := l.keys.or(r.keys)
	if l.rekeyed && !r.rekeyed {
		like = r.keys.or(l.keys)
	}
	l, r = l.byKey(name+"-left", like), r.byKey(name+"-right", like)

	// The store has no Retention, since a changelog that forgot by wall time would lose a quiet side's records.
	out, store := newPort[event[K, O]](t, j.kind, name, l.out.node, r.out.node), t.shape().AddStore(graph.Store{Name: name})
	out.node.Keyed, out.node.Stores = true, []*graph.Store{store}
	keys, lefts, rights := like.need(t, out.node), l.values.need(t, out.node), r.values.need(t, out.node)
	joinOf := func(t *task.Task) *windowJoin[K, L, R, O] {
		return task.Once(t, out.node, func() *windowJoin[K, L, R, O] {
			return &windowJoin[K, L, R, O]{
				joiner: j, task: t, node: out.node, emit: out.emitter(t),
				keys: keys.coder(), lefts: lefts.coder(), rights: rights.coder(),
				buffer: newJoinBuffer(t, t.Store(store), before+after+grace),
				ahead:  [2]int64{leftSide: after, rightSide: before}, grace: grace,
			}
		})
	}
	l.out.feed(func(t *task.Task) func(event[K, L]) error { return joinOf(t).left })
	r.out.feed(func(t *task.Task) func(event[K, R]) error { return joinOf(t).right })
	return Stream[K, O]{out: out, keys: keys}
}
