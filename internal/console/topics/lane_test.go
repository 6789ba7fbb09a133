package topics

import (
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"pgregory.net/rapid"
)

type drawnBatch struct {
	records []int64
	next    int64
}

// drawLog returns batches that compaction has thinned and left gaps between.
func drawLog(t *rapid.T) (log []drawnBatch, end int64) {
	for range rapid.IntRange(1, 40).Draw(t, "batches") {
		var b drawnBatch
		end += rapid.SampledFrom([]int64{0, 0, 0, 7, 1 << 40}).Draw(t, "gap")
		for _, kept := range rapid.SliceOfN(rapid.Bool(), 1, 6).Draw(t, "kept") {
			if end++; kept {
				b.records = append(b.records, end-1)
			}
		}
		b.next = end
		log = append(log, b)
	}
	return log, end
}

// Whatever the gaps, batches and sizes of replies, a lane gives every record once and in order, in few fetches.
func TestALaneReadsAnyLog(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		log, end := drawLog(t)
		l := &lane{start: rapid.Int64Range(0, end).Draw(t, "start"), end: end, fetchBytes: 100}
		from, backward := rapid.Int64Range(l.start, end).Draw(t, "from"), rapid.Bool().Draw(t, "backward")
		perFetch := rapid.IntRange(1, 8).Draw(t, "batches in a reply")
		keep := rapid.IntRange(0, 5).Draw(t, "keep")
		var want, got []int64
		for _, b := range log {
			want = append(want, slices.DeleteFunc(slices.Clone(b.records), func(o int64) bool { return o < l.start || o < from != backward })...)
		}
		l.seek(from, backward)
		for fetches := 0; l.hungry(); fetches++ {
			if fetches > 300*len(log) {
				t.Fatalf("still reading after %d fetches", fetches)
			}
			first := slices.IndexFunc(log, func(b drawnBatch) bool { return b.next > l.fetchOffset() })
			reply := log[first:min(first+perFetch, len(log))]
			var records []*kgo.Record
			for _, b := range reply {
				for _, offset := range b.records {
					if offset >= l.keepFrom() {
						records = append(records, &kgo.Record{Offset: offset})
					}
				}
			}
			l.accept(records, reply[len(reply)-1].next, 100)
			if keep > 0 {
				l.shed(keep)
			}
			for ; len(l.ready) > 0; l.ready = l.ready[1:] {
				got = append(got, l.ready[0].Offset)
			}
		}
		if backward {
			slices.Reverse(want)
		}
		if !slices.Equal(got, want) {
			t.Fatalf("read %v, want %v", got, want)
		}
	})
}
