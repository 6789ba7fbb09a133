package streams_test

import (
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/klamm-io/klamm/streams"
	"github.com/klamm-io/klamm/streams/internal/task"
	"github.com/klamm-io/klamm/streams/streamstest"
)

// joinModel states the results of one task's records from their whole history, with no state.
type joinModel struct {
	kind                 string
	before, after, grace int64
	records              []joinRecord
}

func (m joinModel) greatest(end int, counts func(joinRecord) bool) (ms int64) {
	for _, r := range m.records[:end] {
		if counts(r) {
			ms = max(ms, r.Ms)
		}
	}
	return ms
}

func (m joinModel) now(i int) int64 { return m.greatest(i+1, func(joinRecord) bool { return true }) }

// pair reports whether a record joins a later one.
func (m joinModel) pair(first, second int) bool {
	a, b := m.records[first], m.records[second]
	gap := b.Ms - a.Ms
	if a.Side == 1 {
		gap = -gap
	}
	newest := m.greatest(second, func(r joinRecord) bool { return r.valid() && r.Side == a.Side })
	return a.valid() && b.valid() && a.Side != b.Side && a.Key == b.Key && -m.before <= gap && gap <= m.after &&
		newest-a.Ms < max(m.before+m.after+m.grace, 1)
}

// givenUpAt returns the record with which one is found to have no partner, or -1.
func (m joinModel) givenUpAt(i int) int {
	r := m.records[i]
	if r.Value == joinNull || m.kind == "inner" || m.kind == "left" && r.Side == 1 {
		return -1
	}
	for earlier := range i {
		if m.pair(earlier, i) {
			return -1
		}
	}
	end := r.Ms + [2]int64{m.after, m.before}[r.Side]
	if r.Key == joinNull || end < m.now(i) {
		return i
	}
	for later := i + 1; later < len(m.records); later++ {
		if next := m.records[later]; next.valid() && next.Ms == m.now(later) && next.Ms > end+m.grace {
			return later
		}
		if m.pair(i, later) {
			break
		}
	}
	return -1
}

// last returns what the last record gives.
func (m joinModel) last() (results []string) {
	last := len(m.records) - 1
	for i, r := range m.records {
		values := [2]string{joinNull, joinNull}
		if values[r.Side] = r.Value; m.givenUpAt(i) == last {
			results = append(results, joinResult(r.Key, values[0]+"+"+values[1], r.Ms))
		}
		if other := m.records[last]; m.pair(i, last) {
			values[other.Side] = other.Value
			results = append(results, joinResult(r.Key, values[0]+"+"+values[1], max(r.Ms, other.Ms)))
		}
	}
	return results
}

func TestJoinOfStreamsMatchesModel(t *testing.T) {
	for _, kind := range joinKinds {
		t.Run(kind, rapid.MakeCheck(func(t *rapid.T) {
			m := joinModel{kind: kind, before: rapid.Int64Range(-3, 8).Draw(t, "before"), grace: rapid.Int64Range(0, 12).Draw(t, "grace")}
			m.after = rapid.Int64Range(max(-m.before, -3), 8).Draw(t, "after")
			partitions, self := rapid.Int32Range(1, 3).Draw(t, "partitions"), rapid.IntRange(0, 3).Draw(t, "self") == 3
			// Null keys need a known partition too.
			left, right := joinLeft, joinRight
			left.Partition = func(key, _ string, n int32) int32 { return task.PartitionOf([]byte(key), n) }
			right.Partition = left.Partition
			top := streams.NewTopology()
			l, r := streams.NewStream(top, left), streams.NewStream(top, right)
			if self {
				r = l
			}
			const ms = time.Millisecond
			joinStreamsBy(kind, l, r, streams.JoinWindow{Before: time.Duration(m.before) * ms, After: time.Duration(m.after) * ms, Grace: time.Duration(m.grace) * ms}).To(joinOut)
			d := drawJoinDriver(t, top, streamstest.WithPartitions(partitions))
			in, out := joinInputs{streamstest.Input(d, left), streamstest.Input(d, right)}, streamstest.Output(d, joinOut)
			history := map[int32][]joinRecord{}
			for _, record := range drawJoinRecords(t) {
				sides := []int{record.Side}
				if self {
					record.Side, sides = 0, []int{0, 1}
				}
				record.send(in)
				var want []string
				for _, record.Side = range sides {
					p := left.Partition(record.Key, "", partitions)
					history[p] = append(history[p], record)
					m.records = history[p]
					want = append(want, m.last()...)
				}
				wantJoinResults(t, slices.Sorted(slices.Values(joinResults(out))), slices.Sorted(slices.Values(want))...)
				disturbJoin(t, d)
			}
		}))
	}
}
