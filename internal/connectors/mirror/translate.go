package mirror

import (
	"math"
	"slices"
	"sort"

	"github.com/twmb/franz-go/pkg/kadm"
)

// maxSpans bounds what is remembered of one partition.
const maxSpans = 128

// span is a run of records whose offsets have no gap on either side, from these offsets on.
type span struct{ source, target, length int64 }

// tracker turns the writes of one partition into the spans that are worth publishing.
type tracker struct {
	current span
	// unsent counts the records since the last span that was handed out.
	unsent int64
}

// written notes a record, and returns a span after the first record and then after every lag of them.
func (t *tracker) written(source, target, lag int64) (span, bool) {
	first := t.current.length == 0
	if !first && source == t.current.source+t.current.length && target == t.current.target+t.current.length {
		t.current.length++
	} else {
		t.current = span{source, target, 1}
	}
	if t.unsent++; first || t.unsent >= lag {
		return t.rest()
	}
	return span{}, false
}

// rest returns the span of the latest record, unless that was handed out. With it, a group that has read all re-reads nothing.
func (t *tracker) rest() (span, bool) {
	unsent := t.unsent
	t.unsent = 0
	return t.current, unsent > 0
}

// history is what is known of where a partition's records went, in the order of their offsets.
//
// Any one span is enough to be safe: the mirror writes in order and restarts no later than where
// it stopped, so all that follows a record on the source also has a copy after that record's.
// Forgetting spans therefore costs only precision.
type history struct {
	copyID kadm.TopicID
	spans  []span
}

func (h *history) add(s span, copyID kadm.TopicID) {
	if n := len(h.spans); n > 0 {
		// A copy that was recreated or cut back holds other records at the old offsets.
		last := h.spans[n-1]
		if copyID != h.copyID && h.copyID != (kadm.TopicID{}) || s.target+s.length < last.target+last.length {
			h.spans = h.spans[:0]
		}
	}
	h.copyID = copyID
	// The span takes the place of its own shorter forms, and of earlier copies of its records.
	h.spans = h.spans[:sort.Search(len(h.spans), func(i int) bool { return h.spans[i].source >= s.source })]
	if n := len(h.spans); n > 0 {
		h.spans[n-1].length = min(h.spans[n-1].length, s.source-h.spans[n-1].source)
	}
	if len(h.spans) == maxSpans {
		h.thin(s.source)
	}
	h.spans = append(h.spans, s)
}

// thin forgets the span that leaves the smallest hole for its age, so what a group re-reads stays a share of its lag.
func (h *history) thin(newest int64) {
	victim, least := 1, math.Inf(1)
	for i := 1; i < len(h.spans)-1; i++ {
		before, after := h.spans[i-1], h.spans[i+1]
		if cost := float64(after.source-before.source-before.length) / float64(newest-after.source); cost < least {
			victim, least = i, cost
		}
	}
	h.spans = slices.Delete(h.spans, victim, victim+1)
}

// copyLog is the present state of a partition on the target.
type copyLog struct {
	id         kadm.TopicID
	start, end int64
}

// translate returns where a group that is at this offset goes on in the copy. If nothing is known
// that is the copy's start, since a group with no offset might begin at the end. h may be nil.
func (h *history) translate(offset int64, log copyLog) int64 {
	if h == nil || h.copyID != log.id && h.copyID != (kadm.TopicID{}) {
		return log.start
	}
	i := sort.Search(len(h.spans), func(i int) bool { return h.spans[i].source > offset })
	if i == 0 {
		return log.start
	}
	s := h.spans[i-1]
	if s.target+s.length > log.end {
		return log.start // The copy has lost records since.
	}
	return max(s.target+min(offset-s.source, s.length), log.start)
}
