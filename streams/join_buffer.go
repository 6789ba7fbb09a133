package streams

import (
	"encoding/binary"
	"errors"
	"math"

	"github.com/klamm-io/klamm/streams/internal/state"
	"github.com/klamm-io/klamm/streams/internal/task"
)

// The store of a join of two streams has four kinds of entry. The first byte of a key says which,
// plus 1 for the right side. Numbers take eight bytes, big-endian. A place is a record's time in
// milliseconds and then its number, which keeps duplicates apart. A sized key follows its length as a uvarint.
//
//	0                  -> version 0, the join's time, each side's time, the next number
//	2 sized-key place  -> value            a record
//	4 place            -> key              the same, in the order of expiry
//	6 place            -> sized-key value  a record that has had no partner
const (
	joinClockTag     = 0
	joinRecordTag    = 2
	joinExpiryTag    = 4
	joinUnmatchedTag = 6

	joinVersion    = 0
	joinClockBytes = 1 + 4*8
	joinPlaceBytes = 2 * 8

	// joinExpiryLimit is how many records of a side one record may delete.
	joinExpiryLimit = 32
	noLimit         = math.MaxInt
)

// joinBuffer keeps the recent records of both sides of a join.
type joinBuffer struct {
	task      *task.Task
	store     *state.Store
	retention int64
	// now is the greatest time of any record, and newest that of the records which each side has kept.
	now               int64
	newest            [2]int64
	number            uint64
	expiry, unmatched [2]joinQueue
	// These are buffers, of which the store copies what it keeps.
	key, end, value []byte
}

type joinPlace struct {
	ms     int64
	number uint64
}

func (p joinPlace) appendTo(dst []byte) []byte {
	return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(dst, uint64(p.ms)), p.number)
}

// placeAfter reads the place that makes up the rest of a key.
func placeAfter(t *task.Task, key []byte, prefixBytes int) (joinPlace, error) {
	if len(key) != prefixBytes+joinPlaceBytes {
		return joinPlace{}, unreadableJoin(t, errors.New("under a key of the wrong length"))
	}
	return joinPlace{int64(binary.BigEndian.Uint64(key[prefixBytes:])), binary.BigEndian.Uint64(key[prefixBytes+8:])}, nil
}

// appendSized writes a key so that it is the prefix of no other.
func appendSized(dst, key []byte) []byte {
	return append(binary.AppendUvarint(dst, uint64(len(key))), key...)
}

func cutSized(data []byte) (key, rest []byte, ok bool) {
	size, n := binary.Uvarint(data)
	if n <= 0 || size > uint64(len(data)-n) {
		return nil, nil, false
	}
	return data[n : n+int(size)], data[n+int(size):], true
}

// newJoinBuffer fails the task if the store cannot be read.
func newJoinBuffer(t *task.Task, store *state.Store, retentionMs int64) *joinBuffer {
	// A window of one instant must still keep the records of that instant.
	b := &joinBuffer{task: t, store: store, retention: max(retentionMs, 1)}
	for side := range byte(2) {
		b.expiry[side] = joinQueue{task: t, store: store, tag: joinExpiryTag + side}
		b.unmatched[side] = joinQueue{task: t, store: store, tag: joinUnmatchedTag + side}
	}
	switch clock, err := store.Get([]byte{joinClockTag}); {
	case err != nil:
		_ = t.Fail(err)
	case len(clock) == joinClockBytes && clock[0] == joinVersion:
		field := func(i int) uint64 { return binary.BigEndian.Uint64(clock[1+8*i:]) }
		b.now, b.newest, b.number = int64(field(0)), [2]int64{int64(field(1)), int64(field(2))}, field(3)
	case clock != nil:
		_ = unreadableJoin(t, errors.New("in an unknown format"))
	}
	return b
}

func (b *joinBuffer) saveClock() {
	b.value = append(b.value[:0], joinVersion)
	for _, n := range [...]uint64{uint64(b.now), uint64(b.newest[leftSide]), uint64(b.newest[rightSide]), b.number} {
		b.value = binary.BigEndian.AppendUint64(b.value, n)
	}
	b.store.Put([]byte{joinClockTag}, b.value)
}

// observe returns the join's time, once a record's is counted.
func (b *joinBuffer) observe(ms int64) int64 {
	if ms > b.now {
		b.now = ms
		b.saveClock()
	}
	return b.now
}

// oldest is the first time of which a side's records have not expired.
func (b *joinBuffer) oldest(side int) int64 { return max(b.newest[side]-b.retention+1, 0) }

func appendJoinKey(dst []byte, side int, key []byte, at joinPlace) []byte {
	return at.appendTo(appendSized(append(dst, joinRecordTag+byte(side)), key))
}

// add keeps a record unless it has expired already, and reports which.
func (b *joinBuffer) add(side int, key, value []byte, ms int64, unmatched bool) (kept bool) {
	at := joinPlace{ms, b.number}
	b.number, b.newest[side] = b.number+1, max(b.newest[side], ms)
	b.saveClock()
	if unmatched {
		b.value = append(appendSized(b.value[:0], key), value...)
		b.unmatched[side].add(at, b.value)
	}
	if ms < b.oldest(side) {
		return false
	}
	b.key = appendJoinKey(b.key[:0], side, key, at)
	b.store.Put(b.key, value)
	b.expiry[side].add(at, key)
	return true
}

// fetch visits a key's records from one time to another inclusive. It
// leaves out the expired ones, so results do not depend on when they are deleted.
func (b *joinBuffer) fetch(side int, key []byte, fromMs, toMs int64, visit func(joinPlace, []byte) error) error {
	if fromMs = max(fromMs, b.oldest(side)); fromMs > min(toMs, b.newest[side]) {
		return nil
	}
	b.key = appendJoinKey(b.key[:0], side, key, joinPlace{ms: fromMs})
	b.end = appendJoinKey(b.end[:0], side, key, joinPlace{toMs, math.MaxUint64})
	return scanUntilError(b.store, state.Range{From: b.key, To: b.end}, func(k, value []byte) (bool, error) {
		at, err := placeAfter(b.task, k, len(b.key)-joinPlaceBytes)
		if err != nil {
			return false, err
		}
		return true, visit(at, value)
	})
}

// expire deletes some of the records that have expired.
func (b *joinBuffer) expire() error {
	for side := range b.expiry {
		err := b.expiry[side].drain(b.oldest(side), joinExpiryLimit, func(at joinPlace, key []byte) error {
			b.key = appendJoinKey(b.key[:0], side, key, at)
			b.store.Put(b.key, nil)
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// joinQueue is the entries of one tag, in order of time.
type joinQueue struct {
	task  *task.Task
	store *state.Store
	tag   byte
	// No entry lies before from. It spares most records a scan, and scans the entries that were deleted.
	from joinPlace
	buf  [1 + joinPlaceBytes]byte
}

func (q *joinQueue) keyOf(at joinPlace) []byte { return at.appendTo(append(q.buf[:0], q.tag)) }

func (q *joinQueue) add(at joinPlace, value []byte) {
	q.store.Put(q.keyOf(at), value)
	if at.ms < q.from.ms {
		q.from = at
	}
}

// remove looks first, so that a record with many partners is not deleted in the changelog for each.
func (q *joinQueue) remove(at joinPlace) error {
	value, err := q.store.Get(q.keyOf(at))
	if value != nil {
		q.store.Put(q.keyOf(at), nil)
	}
	return err
}

// drain deletes and visits up to limit entries that are before a time.
func (q *joinQueue) drain(untilMs int64, limit int, visit func(joinPlace, []byte) error) error {
	if q.from.ms >= untilMs {
		return nil
	}
	rest := state.Range{From: q.from.appendTo([]byte{q.tag}), To: []byte{q.tag + 1}}
	q.from = joinPlace{ms: math.MaxInt64}
	return scanUntilError(q.store, rest, func(key, value []byte) (bool, error) {
		at, err := placeAfter(q.task, key, 1)
		if err != nil || at.ms >= untilMs || limit == 0 {
			q.from = at
			return false, err
		}
		limit--
		q.store.Put(key, nil)
		return true, visit(at, value)
	})
}

// scanUntilError is Scan for a function that may fail.
func scanUntilError(store state.Reader, r state.Range, visit func(key, value []byte) (more bool, _ error)) error {
	var failure error
	err := store.Scan(r, func(key, value []byte) (more bool) {
		more, failure = visit(key, value)
		return more && failure == nil
	})
	if err != nil {
		return err
	}
	return failure
}
