package share

import (
	"fmt"
	"math"
)

func checkRanges(ranges []Range) error {
	if len(ranges) > maxRanges {
		return fmt.Errorf("there are %d ranges of records, and the limit is %d", len(ranges), maxRanges)
	}
	for _, r := range ranges {
		switch {
		case r.First < 0 || r.Last < r.First || r.Last == math.MaxInt64:
			return fmt.Errorf("%d to %d is not a range of offsets", r.First, r.Last)
		case r.Fate != Available && r.Fate != Archiving && !r.Fate.Settled():
			return fmt.Errorf("the delivery state %d cannot be stored", r.Fate)
		case r.Deliveries < 0:
			return fmt.Errorf("the delivery count %d is negative", r.Deliveries)
		}
	}
	return nil
}

// disjoint returns ranges of any order as ascending, disjoint ones. It may return its argument.
func disjoint(ranges []Range) []Range {
	for i := 1; i < len(ranges); i++ {
		if ranges[i].First <= ranges[i-1].Last {
			half := len(ranges) / 2
			return merge(disjoint(ranges[:half]), disjoint(ranges[half:]), 0)
		}
	}
	return ranges
}

// merge returns a new list of what two ascending, disjoint ones say from an offset on.
func merge(a, b []Range, from int64) (merged []Range) {
	for {
		for len(a) > 0 && a[0].Last < from {
			a = a[1:]
		}
		for len(b) > 0 && b[0].Last < from {
			b = b[1:]
		}
		if len(a) == 0 || len(b) > 0 && b[0].First < a[0].First {
			a, b = b, a
		}
		if len(a) == 0 {
			return merged
		}
		piece := a[0]
		piece.First = max(piece.First, from)
		switch {
		case len(b) == 0:
		case b[0].First > piece.First:
			piece.Last = min(piece.Last, b[0].First-1)
		default:
			piece.Last = min(piece.Last, b[0].Last)
			piece.absorb(b[0])
		}
		if merged == nil {
			merged = make([]Range, 0, len(a)+len(b))
		}
		merged, from = extend(merged, piece), piece.Last+1
	}
}

// absorb gives r whichever state is further on.
func (r *Range) absorb(other Range) {
	switch {
	case r.Fate == other.Fate, r.Fate.Settled() && other.Fate.Settled():
		r.Fate, r.Deliveries = max(r.Fate, other.Fate), max(r.Deliveries, other.Deliveries)
	case other.Fate.Settled(), r.Fate == Available:
		r.Fate, r.Deliveries = other.Fate, other.Deliveries
	}
}

func extend(ranges []Range, next Range) []Range {
	if len(ranges) > 0 {
		last := &ranges[len(ranges)-1]
		alike := last.Fate == next.Fate && last.Deliveries == next.Deliveries || last.Fate.Settled() && next.Fate.Settled()
		if alike && last.Last+1 == next.First {
			last.Last = next.Last
			last.absorb(next)
			return ranges
		}
	}
	return append(ranges, next)
}

// merged leaves s as it is.
func (s State) merged(start int64, ranges []Range) State {
	s.Start = max(s.Start, start)
	s.Ranges = merge(s.Ranges, disjoint(ranges), s.Start)
	return s
}

// settled is Kafka's DeliveryCompleteCount.
func (s State) settled() int32 {
	if s.Start < 0 {
		return -1
	}
	var count int64
	for _, r := range s.Ranges {
		if r.Fate.Settled() {
			count += r.Last - r.First + 1
		}
	}
	return int32(min(count, math.MaxInt32))
}
