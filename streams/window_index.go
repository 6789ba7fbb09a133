package streams

import (
	"cmp"
	"errors"
	"math"

	"github.com/klamm-io/klamm/streams/internal/state"
	"github.com/klamm-io/klamm/streams/internal/task"
)

var errNotWindowed = errors.New("a store holds something other than these windows; if its step has changed, give that a new name or reset the application")

// endIndex is the entries of a store that are ordered by the end of their window: windowEndTag, the end, and the row's key.
type endIndex struct {
	task  *task.Task
	store *state.Store
	// No entry ends before earliest, which saves most scans. None comes before
	// resume, which saves a scan from stepping over those that were deleted.
	earliest int64
	resume   []byte
	buf      []byte
}

func newEndIndex(t *task.Task, store *state.Store) *endIndex {
	return &endIndex{task: t, store: store, resume: []byte{windowEndTag}}
}

// entry returns the key of a row's entry, which is valid until the next call.
func (x *endIndex) entry(rowKey []byte) []byte {
	_, bounds := cutSpan(rowKey)
	x.buf = append(appendWindowTime(append(x.buf[:0], windowEndTag), bounds.end), rowKey...)
	return x.buf
}

// put sets the entry of a row whose window ends later than any that has been taken. A nil value deletes it.
func (x *endIndex) put(rowKey, value []byte) {
	key := x.entry(rowKey)
	x.earliest = min(x.earliest, windowTime(key[1:]))
	x.store.Put(key, value)
}

// mayHave is false if no entry ends by last. It lets a caller spare the allocations of a call of take.
func (x *endIndex) mayHave(last int64) bool { return last >= x.earliest }

// take removes up to limit entries that end no later than last, earliest first, and passes each to a function.
func (x *endIndex) take(last int64, limit int, each func(rowKey, value []byte) error) error {
	if !x.mayHave(last) {
		return nil
	}
	var failure error
	from := append([]byte(nil), x.resume...)
	x.earliest = math.MaxInt64
	err := x.store.Scan(state.Range{From: from, To: []byte{windowEndTag + 1}}, func(key, value []byte) bool {
		if len(key) < 1+windowTimeBytes+windowSpanBytes {
			failure = errNotWindowed
			return false
		}
		if end := windowTime(key[1:]); end > last || limit == 0 {
			x.earliest = end
			return false
		}
		limit--
		x.resume = append(x.resume[:0], key...)
		x.store.Put(key, nil)
		failure = each(key[1+windowTimeBytes:], value)
		return failure == nil
	})
	return x.task.Fail(cmp.Or(failure, err))
}
