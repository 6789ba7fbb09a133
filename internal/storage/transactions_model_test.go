package storage

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/klamm-io/klamm/internal/record"
)

// naive is what a plain replay of some batches says.
type naive struct {
	// all has every transaction in order of first offset, with the marker of an open one at MaxInt64.
	all       []Aborted
	aborts    map[int64]bool // By marker.
	producers map[int64]ProducerState
}

func replayNaively(batches []record.Batch, start int64) naive {
	r := naive{aborts: map[int64]bool{}, producers: map[int64]ProducerState{}}
	open := map[int64]int{}
	for _, b := range batches {
		id := b.ProducerID()
		if id < 0 || b.NextOffset() <= start {
			continue
		}
		p, known := r.producers[id]
		if !known {
			p = ProducerState{ID: id, Epoch: -1, CoordinatorEpoch: -1, OpenOffset: NoOffset}
		}
		if p.LastTimestamp = b.MaxTimestamp(); p.Epoch != b.ProducerEpoch() {
			p.Epoch, p.LastSequence = b.ProducerEpoch(), -1
		}
		if m, isMarker := b.Marker(); isMarker {
			if p.OpenOffset != NoOffset {
				r.all[open[id]].MarkerOffset, r.aborts[b.BaseOffset()] = b.BaseOffset(), !m.Commit
			}
			p.CoordinatorEpoch, p.OpenOffset = m.CoordinatorEpoch, NoOffset
		} else if p.LastSequence = b.LastSequence(); p.OpenOffset == NoOffset {
			p.OpenOffset, open[id] = b.BaseOffset(), len(r.all)
			r.all = append(r.all, Aborted{id, b.BaseOffset(), math.MaxInt64})
		}
		r.producers[id] = p
	}
	return r
}

func (r naive) lastStable(start, highWatermark int64) int64 {
	for _, txn := range r.all {
		if txn.MarkerOffset >= highWatermark {
			return min(max(txn.FirstOffset, start), highWatermark)
		}
	}
	return highWatermark
}

func (r naive) aborted(from, to int64) []Aborted {
	return slices.DeleteFunc(slices.Clone(r.all), func(a Aborted) bool {
		return !r.aborts[a.MarkerOffset] || a.FirstOffset >= to || a.MarkerOffset < from
	})
}

// verify holds the log against a replay of its history. Once it may have lost
// what it knew of removed batches, it may be anywhere between that and a replay from its start.
func (m *txnModel) verify() {
	m.t.Helper()
	offsets := m.log.Offsets()
	most := replayNaively(m.history, 0)
	least := most
	if m.forgetful {
		least = replayNaively(m.history, offsets.Start)
	}
	for range 3 {
		hw := m.between(m.log.SavedHighWatermark(), offsets.End)
		low, high := most.lastStable(offsets.Start, hw), least.lastStable(offsets.Start, hw)
		if got := m.log.LastStable(hw); got < low || got > high {
			m.t.Fatalf("the last stable offset at %d of %+v is %d, want %d to %d", hw, offsets, got, low, high)
		}
	}
	if offsets.Start < offsets.End {
		from := m.between(offsets.Start, offsets.End-1)
		m.verifyAborted(most, least, from, m.between(from+1, min(from+10, offsets.End)))
		if m.rng.IntN(4) == 0 { // Otherwise every damaged index would be rebuilt before a cut could meet it.
			m.verifyAborted(most, least, offsets.Start, offsets.End)
		}
	}
	got := m.log.Producers()
	if !m.forgetful {
		want := slices.SortedFunc(maps.Values(most.producers), func(a, b ProducerState) int { return cmp.Compare(a.ID, b.ID) })
		equal(m.t, "producers", fmt.Sprint(got), fmt.Sprint(want))
	}
	for id, want := range least.producers {
		i := slices.IndexFunc(got, func(p ProducerState) bool { return p.ID == id })
		if i < 0 || got[i].Epoch != want.Epoch || want.OpenOffset != NoOffset && (got[i].OpenOffset > want.OpenOffset || got[i].OpenOffset < most.producers[id].OpenOffset) {
			m.t.Fatalf("got producers %+v, want %+v among them", got, want)
		}
	}
}

func (m *txnModel) verifyAborted(most, least naive, from, to int64) {
	m.t.Helper()
	got, err := m.log.Aborted(nil, from, to)
	must(m.t, err)
	covers := func(wide, narrow []Aborted) bool {
		byMarker := map[int64]Aborted{}
		for _, a := range wide {
			byMarker[a.MarkerOffset] = a
		}
		return !slices.ContainsFunc(narrow, func(a Aborted) bool {
			w, found := byMarker[a.MarkerOffset]
			return !found || w.ProducerID != a.ProducerID || w.FirstOffset > a.FirstOffset
		})
	}
	all := most.aborted(from, to)
	sorted := slices.IsSortedFunc(got, func(a, b Aborted) int { return cmp.Compare(a.FirstOffset, b.FirstOffset) })
	if !sorted || len(got) > len(all) || !covers(all, got) || !covers(got, least.aborted(from, to)) {
		m.t.Fatalf("aborted from %d to %d of %+v: got %v, want %v", from, to, m.log.Offsets(), got, all)
	}
}
