package streams

import (
	"errors"
	"fmt"

	"github.com/klamm-io/klamm/streams/internal/graph"
	"github.com/klamm-io/klamm/streams/internal/task"
)

// windowJoin is one task's part of a join of two streams.
type windowJoin[K, L, R, O any] struct {
	joiner[K, L, R, O]
	task   *task.Task
	node   *graph.Node
	emit   func(event[K, O]) error
	keys   *coder[K]
	lefts  *coder[L]
	rights *coder[R]
	buffer *joinBuffer
	// ahead is how far past a record of each side its window reaches. It reaches back as far as the other side's does ahead.
	ahead [2]int64
	grace int64
}

// pairing is a record of either side, and its partner if it has one.
type pairing[K, L, R any] struct {
	key     maybe[K]
	left    maybe[L]
	right   maybe[R]
	ms      int64
	headers []Header
}

func (j *windowJoin[K, L, R, O]) left(e event[K, L]) error {
	value, err := j.lefts.encode(e.value)
	if err != nil {
		return err
	}
	return j.process(leftSide, pairing[K, L, R]{key: e.key, left: e.value, ms: e.ms, headers: e.headers}, value)
}

func (j *windowJoin[K, L, R, O]) right(e event[K, R]) error {
	value, err := j.rights.encode(e.value)
	if err != nil {
		return err
	}
	return j.process(rightSide, pairing[K, L, R]{key: e.key, right: e.value, ms: e.ms, headers: e.headers}, value)
}

func (j *windowJoin[K, L, R, O]) process(side int, p pairing[K, L, R], value []byte) error {
	if p.ms < 0 {
		return fmt.Errorf("%s got a record with the time %d ms, which is before 1970", j.node, p.ms)
	}
	now := j.buffer.observe(p.ms)
	switch {
	case value == nil:
		j.task.Drop(j.node, task.NullValue)
		return nil
	case !p.key.ok && j.alone[side]:
		return j.result(p)
	case !p.key.ok:
		j.task.Drop(j.node, task.NullKey)
		return nil
	}
	key, err := j.keys.encode(p.key)
	if err != nil {
		return err
	}
	if err := j.task.Fits(len(key) + len(value)); err != nil {
		return refusedByStore(j.node.Name, err)
	}
	if p.ms == now {
		if err := j.closeWindows(now, p.headers); err != nil {
			return err
		}
	}
	matched, err := j.match(side, p, key)
	if err != nil {
		return err
	}
	single := !matched && j.alone[side]
	overdue := p.ms+j.ahead[side] < now
	if single && overdue {
		if err := j.result(p); err != nil {
			return err
		}
	}
	if kept := j.buffer.add(side, key, value, p.ms, single && !overdue); !kept && !matched && !single {
		j.task.Drop(j.node, task.Late)
	}
	return j.buffer.expire()
}

// match joins a record with those of the other side in its window.
func (j *windowJoin[K, L, R, O]) match(side int, p pairing[K, L, R], key []byte) (matched bool, _ error) {
	other := 1 - side
	err := j.buffer.fetch(other, key, p.ms-j.ahead[other], p.ms+j.ahead[side], func(at joinPlace, value []byte) error {
		pair := p
		matched, pair.ms = true, max(p.ms, at.ms)
		if err := j.fill(&pair, other, value); err != nil {
			return err
		}
		if err := j.result(pair); err != nil || !j.alone[other] {
			return err
		}
		return j.buffer.unmatched[other].remove(at)
	})
	return matched, err
}

// closeWindows gives the results of the records that can no longer find a partner. They
// come in order of time across both sides, since a window downstream may have no grace.
func (j *windowJoin[K, L, R, O]) closeWindows(now int64, headers []Header) error {
	queues := &j.buffer.unmatched
	open := [2]int64{now - j.ahead[leftSide] - j.grace, now - j.ahead[rightSide] - j.grace}
	due := func(side int) bool { return j.alone[side] && queues[side].from.ms < open[side] }
	for due(leftSide) || due(rightSide) {
		side := leftSide
		if !due(leftSide) || due(rightSide) && queues[rightSide].from.ms < queues[leftSide].from.ms {
			side = rightSide
		}
		until := open[side]
		if due(1 - side) {
			until = min(until, queues[1-side].from.ms+1)
		}
		err := queues[side].drain(until, noLimit, func(at joinPlace, entry []byte) error {
			return j.giveUp(side, at.ms, entry, headers)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (j *windowJoin[K, L, R, O]) giveUp(side int, ms int64, entry []byte, headers []Header) (err error) {
	key, value, ok := cutSized(entry)
	if !ok {
		return unreadableJoin(j.task, errors.New("too short for its key"))
	}
	p := pairing[K, L, R]{ms: ms, headers: headers}
	if p.key, err = j.keys.decode(key); err != nil {
		return unreadableJoin(j.task, err)
	}
	if err := j.fill(&p, side, value); err != nil {
		return err
	}
	return j.task.Apart(key, value, func() error { return j.result(p) })
}

// fill sets one side of a pairing to a stored value.
func (j *windowJoin[K, L, R, O]) fill(p *pairing[K, L, R], side int, value []byte) (err error) {
	if side == leftSide {
		p.left, err = j.lefts.decode(value)
	} else {
		p.right, err = j.rights.decode(value)
	}
	if err != nil {
		return unreadableJoin(j.task, err)
	}
	return nil
}

func (j *windowJoin[K, L, R, O]) result(p pairing[K, L, R]) error {
	return j.emit(event[K, O]{p.key, j.join(p.key.v, p.left, p.right), p.ms, p.headers})
}

// unreadableJoin fails the task, since skipping records would not mend a store that cannot be read.
func unreadableJoin(t *task.Task, err error) error {
	return t.Fail(fmt.Errorf("what a join has stored is %w; if a serde has changed, give the step a new name or reset the application", err))
}
