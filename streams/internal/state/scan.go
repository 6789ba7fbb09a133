package state

import "bytes"

// A scan reads ahead among the uncommitted entries, little at first since most scans are short.
const (
	firstReadAhead = 4
	maxReadAhead   = 256
)

// scan merges a store's uncommitted entries into a scan of its table. It takes no snapshot
// of them: it ignores those that are added, and Put tells it the values that it replaces.
type scan struct {
	store *Store
	// Range has the scan's own copies of the bounds, in from and to, since yield may reuse the caller's.
	Range
	from, to []byte
	yield    func(key, value []byte) bool
	// committed is the method of that name, bound once.
	committed func(key, value []byte) bool

	// visible is how many entries the store had at the start, and before has the former values of those written since.
	visible int
	before  map[int][]byte
	// ahead[next:] are the indexes of the entries that come next. After them come more, unless exhausted.
	ahead     []int
	next      int
	exhausted bool

	// gap learns where the first entry is. It is nil once that is known, or if it is not to be kept.
	gap     *gap
	stopped bool
	key     []byte
}

// Scan implements Reader. yield may write to the store and scan it, which this scan does not see.
func (s *Store) Scan(r Range, yield func(key, value []byte) bool) error {
	g := s.gaps.at(r.From, !r.Reverse)
	if g != nil {
		if g.endless {
			return nil
		}
		r.From = g.to
	}
	if r.To != nil && bytes.Compare(r.From, r.To) >= 0 {
		return nil
	}
	for ; s.ordered < len(s.dirty); s.ordered++ {
		s.order.Set(s.dirty[s.ordered].key, s.ordered)
	}

	sc := s.begin(r, yield)
	defer sc.end()
	if !r.Reverse {
		sc.gap = g
	}
	if err := s.table.Scan(sc.Range, sc.committed); err != nil {
		return s.note(err)
	}
	for e, ok := sc.peek(); ok && !sc.stopped; e, ok = sc.peek() {
		sc.take(e)
	}
	if sc.gap != nil {
		sc.gap.to, sc.gap.endless = append(sc.gap.to[:0], sc.To...), sc.To == nil
	}
	return nil
}

func (s *Store) begin(r Range, yield func(key, value []byte) bool) *scan {
	if s.scanning == len(s.scans) {
		sc := &scan{store: s, key: []byte{}}
		sc.committed = sc.merge
		s.scans = append(s.scans, sc)
	}
	sc := s.scans[s.scanning]
	s.scanning++
	sc.from, sc.to = append(sc.from[:0], r.From...), append(sc.to[:0], r.To...)
	if sc.Range = (Range{From: sc.from, Reverse: r.Reverse}); r.To != nil {
		sc.To = sc.to
	}
	sc.yield, sc.visible, sc.stopped = yield, len(s.dirty), false
	sc.ahead, sc.next, sc.exhausted = sc.ahead[:0], 0, len(s.dirty) == 0
	return sc
}

func (sc *scan) end() {
	sc.store.scanning--
	if len(sc.before) > spareEntries {
		sc.before = nil
	}
	clear(sc.before)
	sc.yield, sc.gap = nil, nil
}

func (sc *scan) preserve(i int, value []byte) {
	if _, done := sc.before[i]; done || i >= sc.visible {
		return
	}
	if sc.before == nil {
		sc.before = map[int][]byte{}
	}
	sc.before[i] = value
}

// merge yields the uncommitted entries up to a committed one, and then that, unless one of them replaces it.
func (sc *scan) merge(key, value []byte) bool {
	for e, ok := sc.peek(); ok; e, ok = sc.peek() {
		same := e.key == string(key)
		if !same && (e.key < string(key)) == sc.Reverse {
			break
		}
		if sc.take(e); same || sc.stopped {
			return !sc.stopped
		}
	}
	sc.emit(key, value)
	return !sc.stopped
}

func (sc *scan) take(e entry) {
	if sc.next++; e.value != nil {
		sc.key = append(sc.key[:0], e.key...)
		sc.emit(sc.key, e.value)
	}
}

func (sc *scan) emit(key, value []byte) {
	// This comes before yield, whose writes may fall into the gap.
	if sc.gap != nil {
		sc.gap.to, sc.gap = append(sc.gap.to[:0], key...), nil
	}
	sc.stopped = !sc.yield(key, value)
}

// peek returns the next uncommitted entry, as it was at the start.
func (sc *scan) peek() (e entry, ok bool) {
	if sc.next == len(sc.ahead) && !sc.exhausted {
		sc.readAhead()
	}
	if sc.next == len(sc.ahead) {
		return e, false
	}
	i := sc.ahead[sc.next]
	e = sc.store.dirty[i]
	if value, replaced := sc.before[i]; replaced {
		e.value = value
	}
	return e, true
}

func (sc *scan) readAhead() {
	last, limit := -1, min(max(4*len(sc.ahead), firstReadAhead), maxReadAhead)
	if len(sc.ahead) > 0 {
		last = sc.ahead[len(sc.ahead)-1]
	}
	sc.ahead, sc.next = sc.ahead[:0], 0
	visit := func(key string, i int) bool {
		switch {
		case sc.To != nil && key >= string(sc.To):
			// Going backward, that is the bound itself.
			return sc.Reverse
		case key < string(sc.From):
			return false
		case i != last && i < sc.visible:
			sc.ahead = append(sc.ahead, i)
		}
		return len(sc.ahead) < limit
	}
	switch order := &sc.store.order; {
	case last >= 0 && sc.Reverse:
		order.Descend(sc.store.dirty[last].key, visit)
	case last >= 0:
		order.Ascend(sc.store.dirty[last].key, visit)
	case !sc.Reverse:
		order.Ascend(string(sc.From), visit)
	case sc.To != nil:
		order.Descend(string(sc.To), visit)
	default:
		order.Reverse(visit)
	}
	sc.exhausted = len(sc.ahead) < limit
}
