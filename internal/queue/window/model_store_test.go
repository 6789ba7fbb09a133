package window

import (
	"slices"

	"github.com/klamm-io/klamm/internal/coordinator/share"
)

func (m *model) sendLetters() {
	letters := m.w.Letters(3)
	for _, letter := range letters {
		r := &m.records[letter.Offset]
		if r.fate != share.Archiving || r.stored.Fate < share.Acknowledged || r.pending != nil {
			m.Fatalf("a dead letter for offset %d: %+v", letter.Offset, r)
		}
		r.pending = &change{fate: share.Archived, owed: true}
	}
	m.w.Archive(letters, true)
}

func (m *model) write() {
	if !m.w.Dirty() {
		return
	}
	write := m.w.Write()
	m.writes = append(m.writes, &write)
	for i := range m.records {
		if c := m.records[i].pending; c != nil && c.write == nil {
			c.write = &write
		}
	}
	for offset := range write.Start {
		r := &m.records[offset]
		if (m.wanted(offset) || r.fate == share.Archiving) && !r.fate.Settled() && (r.pending == nil || !r.pending.fate.Settled()) {
			m.Fatalf("a write's start %d passes offset %d: %+v", write.Start, offset, r)
		}
	}
}

// land merges a write into the stored state.
func (m *model) land(write *Write) {
	rank := map[share.Fate]int{share.Archiving: 1, share.Acknowledged: 2, share.Archived: 2}
	m.start = max(m.start, write.Start)
	for _, c := range write.Ranges {
		for offset := c.First; offset <= c.Last; offset++ {
			if s := &m.records[offset].stored; rank[c.Fate] > rank[s.Fate] || c.Fate == s.Fate && c.Deliveries > s.Deliveries {
				*s = c
			}
		}
	}
}

func (m *model) answer(i int, ok bool) {
	write := m.writes[i]
	m.writes = slices.Delete(m.writes, i, i+1)
	if ok || m.rng.IntN(2) == 0 {
		m.land(write)
	}
	if ok {
		m.w.Commit(*write, m.now)
	} else {
		m.w.Fail(*write)
	}
	for i := range m.records {
		switch r := &m.records[i]; {
		case r.pending == nil || r.pending.write != write:
		case ok:
			r.fate, r.pending, r.holder, r.offered = r.pending.fate, nil, "", m.now
			if backoff(&m.settings, r.deliveries) == 0 {
				r.offered = -1
			}
			if int64(i) >= m.start && !r.stored.Fate.Settled() && (r.fate.Settled() || r.stored.Fate < r.fate || r.stored.Deliveries < r.deliveries && r.stored.Fate == share.Available) {
				m.Fatalf("offset %d is confirmed, but not stored: %+v", i, r)
			}
		case r.pending.owed:
			r.pending.write = nil
		default:
			r.pending = nil
		}
	}
}

func (m *model) reload() {
	state := share.State{Start: m.start}
	for i := range m.records {
		r, offset := &m.records[i], int64(i)
		r.fate, r.deliveries, r.holder, r.pending, r.offered = r.stored.Fate, r.stored.Deliveries, "", nil, m.now
		if backoff(&m.settings, r.deliveries) == 0 {
			r.offered = -1
		}
		if offset < m.start {
			r.fate = share.Archived
		} else if r.fate != share.Available || r.deliveries > 0 {
			state.Ranges = extend(state.Ranges, share.Range{First: offset, Last: offset, Fate: r.fate, Deliveries: r.deliveries})
		}
	}
	m.w, m.writes = New(state, m.settings, &Totals{}), nil
	m.w.Trim(m.floor, m.now)
}

// drain accepts all that is left, which must bring the stored start to the end of the log.
func (m *model) drain() {
	end := int64(len(m.records))
	for round := 0; m.start < end; round++ {
		if round > 1000 {
			m.Fatalf("stuck at %d of %d, with %v eligible", m.start, end, m.eligible())
		}
		m.pass(5)
		m.acquire("a")
		for offset := m.w.Start(); offset < end; offset++ {
			if m.holds("a", offset) {
				if err := m.w.Acknowledge(Holder{"a"}, []Ack{{offset, offset, []int8{Accept}}}, m.now); err != nil {
					m.Fatal(err)
				}
				m.records[offset].pending = &change{fate: share.Acknowledged}
			}
		}
		m.sendLetters()
		for m.write(); len(m.writes) > 0; {
			m.answer(0, true)
		}
	}
}
