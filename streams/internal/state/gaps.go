package state

import "bytes"

const maxGaps = 6

// gap is a range in which a store is known to have nothing.
type gap struct {
	from, to []byte
	// endless puts every key from from on in the gap, whatever to is.
	endless bool
}

// gaps remembers where scans have found their first entries. A store that is a queue is
// scanned from its front for every record, and would otherwise step each time
// over all that it has deleted, both uncommitted and in the engine.
type gaps []*gap

// at returns the gap that holds a key or ends at it, if any. With add it may start an empty one there.
//
// A queue's front is a short prefix, and a look-up's start is a whole key. So the gap
// with the longest start gives way, and look-ups never push out a queue's.
func (gs *gaps) at(key []byte, add bool) *gap {
	var best, longest *gap
	for _, g := range *gs {
		if bytes.Compare(g.from, key) <= 0 && (g.endless || bytes.Compare(key, g.to) <= 0) &&
			(best == nil || g.endless || bytes.Compare(g.to, best.to) > 0) {
			if best = g; g.endless {
				break
			}
		}
		if longest == nil || len(g.from) >= len(longest.from) {
			longest = g
		}
	}
	switch {
	case best != nil || !add:
		return best
	case len(*gs) < maxGaps:
		longest = new(gap)
		*gs = append(*gs, longest)
	case len(key) > len(longest.from):
		return nil
	}
	*longest = gap{from: append(longest.from[:0], key...), to: append(longest.to[:0], key...)}
	return longest
}

// fill ends any gap at a key that now has a value.
func (gs gaps) fill(key []byte) {
	for _, g := range gs {
		if (g.endless || bytes.Compare(key, g.to) < 0) && bytes.Compare(g.from, key) <= 0 {
			g.to, g.endless = append(g.to[:0], key...), false
		}
	}
}
