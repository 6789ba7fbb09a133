package window

import (
	"errors"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/coordinator/share"
	"github.com/klamm-io/klamm/internal/queue/source"
)

// record is what the model knows of one offset.
type record struct {
	exists, aborted bool
	key             uint64

	stored     share.Range // the merge of every write that landed
	fate       share.Fate
	deliveries int16
	holder     string        // while held, and while its acknowledgement is pending
	until      time.Duration // the end of its lock
	offered    time.Duration // when it last became available
	pending    *change
}

type change struct {
	fate  share.Fate
	owed  bool
	write *Write
}

// model runs a window beside a plain array of records.
type model struct {
	*testing.T
	rng      *rand.Rand
	w        *Window
	settings config.ShareGroup
	now      time.Duration
	records  []record
	batches  []source.Batch
	floor    int64
	start    int64 // as stored
	writes   []*Write
}

var members = []string{"a", "b", "c"}

func TestAgainstModel(t *testing.T) {
	for seed := range uint64(300) {
		m := &model{T: t, rng: rand.New(rand.NewPCG(seed, 1))}
		func() {
			defer func() {
				if t.Failed() {
					t.Logf("seed %d, settings %+v", seed, m.settings)
				}
			}()
			m.configure()
			m.reload()
			for range 300 {
				m.step()
			}
			m.drain()
		}()
	}
}

func (m *model) step() {
	member := members[m.rng.IntN(len(members))]
	switch n := m.rng.IntN(100); {
	case n < 8:
		m.produce()
	case n < 33:
		m.acquire(member)
	case n < 58:
		m.acknowledge(member)
	case n < 70:
		m.write()
	case n < 86 && len(m.writes) > 0:
		m.answer(m.rng.IntN(len(m.writes)), m.rng.IntN(5) > 0)
	case n < 90:
		m.pass(time.Duration(m.rng.IntN(8)))
	case n < 92:
		m.release(member)
	case n < 95:
		m.sendLetters()
	case n < 97:
		m.configure()
		m.w.Configure(m.settings)
	case n < 99:
		m.reload()
	default:
		m.floor = min(m.floor+m.rng.Int64N(10), int64(len(m.records)))
		m.w.Trim(m.floor, m.now)
	}
	for offset := range m.w.Start() {
		if r := &m.records[offset]; m.wanted(offset) && !r.fate.Settled() {
			m.Fatalf("start %d has passed offset %d: %+v", m.w.Start(), offset, r)
		}
	}
}

func (m *model) configure() {
	m.settings = config.ShareGroup{
		LockDuration: 10, DeliveryLimit: 2 + m.rng.IntN(5), MaxLocks: 4 + m.rng.IntN(30), MayRenew: true, ReadCommitted: true,
		Backoff: time.Duration(m.rng.IntN(2)), MaxBackoff: 6, OrderByKey: m.rng.IntN(2) == 0,
		DeadLetterTopic: []string{"", "dlq"}[m.rng.IntN(2)],
	}
}

func (m *model) wanted(offset int64) bool {
	r := &m.records[offset]
	return r.exists && !r.aborted && offset >= m.floor
}

func (m *model) produce() {
	b := source.Batch{First: int64(len(m.records)), Bytes: 10, Skip: m.rng.IntN(6) == 0}
	thinned := m.rng.IntN(4) == 0
	for i := range 1 + m.rng.IntN(8) {
		r := record{exists: i == 0 || !thinned || m.rng.IntN(2) == 0, aborted: b.Skip, key: m.rng.Uint64N(5)}
		b.Last = int64(len(m.records))
		if m.records = append(m.records, r); r.exists && !b.Skip {
			b.Records = append(b.Records, source.Entry{Offset: b.Last, Key: r.key})
		}
	}
	m.batches = append(m.batches, b)
}

// fill shows the window the log, a few batches at a time, until it wants no more.
func (m *model) fill(records int) {
	for scan, ok := m.w.Scan(records); ok && scan.From < int64(len(m.records)); scan, ok = m.w.Scan(records) {
		i := slices.IndexFunc(m.batches, func(b source.Batch) bool { return b.Last >= scan.From })
		found := slices.Clone(m.batches[i:min(i+2, len(m.batches))])
		for i, b := range found {
			if !scan.Keys && int64(len(b.Records)) == b.Last-b.First+1 {
				found[i].Records = nil
			}
		}
		m.w.Admit(scan, found, m.now)
	}
}

// eligible lists the offsets that the rules allow to be delivered, limits aside.
func (m *model) eligible() (offsets []int64) {
	busy := map[uint64]bool{}
	for i := range m.records {
		r := &m.records[i]
		if !m.wanted(int64(i)) || r.fate.Settled() {
			continue
		}
		behind := m.settings.OrderByKey && r.key != 0 && busy[r.key]
		busy[r.key] = true
		if !behind && r.fate == share.Available && r.pending == nil && r.holder == "" && m.mayBeDue(r) {
			offsets = append(offsets, int64(i))
		}
	}
	return offsets
}

func (m *model) mayBeDue(r *record) bool {
	return r.deliveries == 0 || m.now >= r.offered+min(m.settings.Backoff<<(r.deliveries-1), m.settings.MaxBackoff) || r.offered < 0
}

func (m *model) acquire(member string) {
	limits := Limits{MaxRecords: 1 + m.rng.IntN(12), MaxBytes: m.rng.IntN(50), BatchSize: m.rng.IntN(5), Strict: m.rng.IntN(2) == 0, AtLeastOne: true}
	m.pass(0)
	m.fill(limits.MaxRecords)
	eligible := m.eligible()
	acquired, n := m.w.Acquire(Holder{member}, limits, m.now)
	if (limits.Strict || m.settings.OrderByKey) && n > limits.MaxRecords {
		m.Fatalf("%d records for a strict limit of %d", n, limits.MaxRecords)
	}
	undo, previous := m.rng.IntN(10) == 0, int64(-1)
	for _, a := range acquired {
		for offset := a.First; offset <= a.Last; offset++ {
			r := &m.records[offset]
			if !slices.Contains(eligible, offset) || a.Deliveries != r.deliveries+1 || offset <= previous {
				m.Fatalf("acquired %v, but %d is %+v and the eligible are %v", acquired, offset, r, eligible)
			}
			if previous, n = offset, n-1; !undo {
				r.deliveries, r.holder, r.until = a.Deliveries, member, m.now+m.settings.LockDuration
			}
		}
	}
	if n != 0 {
		m.Fatalf("the count of %v is off by %d", acquired, n)
	}
	if undo {
		m.w.Undo(Holder{member}, acquired)
	}
}

func (m *model) holds(member string, offset int64) bool {
	return offset < int64(len(m.records)) && m.records[offset].holder == member && m.records[offset].pending == nil
}

func (m *model) acknowledge(member string) {
	start := m.w.Start()
	ack := Ack{First: start + m.rng.Int64N(5)}
	for m.rng.IntN(50) > 0 && ack.First < int64(len(m.records)) && !m.holds(member, ack.First) {
		ack.First++
	}
	valid := true
	for ack.Last = ack.First; ; ack.Last++ {
		valid = valid && m.holds(member, ack.Last)
		ack.Types = append(ack.Types, []int8{Accept, Accept, Accept, Release, Release, Reject, Gap, Renew}[m.rng.IntN(8)])
		if m.rng.IntN(10) == 0 || !m.holds(member, ack.Last+1) && m.rng.IntN(10) > 0 {
			break
		}
	}
	if m.rng.IntN(2) == 0 {
		ack.Types = ack.Types[:1]
	}
	err := m.w.Acknowledge(Holder{member}, []Ack{ack}, m.now)
	if valid != (err == nil) || err != nil && !errors.Is(err, kerr.InvalidRecordState) && !errors.Is(err, kerr.InvalidRequest) {
		m.Fatalf("%s acknowledged %v: %v, though valid is %v", member, ack, err, valid)
	}
	for i := 0; valid && ack.First+int64(i) <= ack.Last; i++ {
		switch r := &m.records[ack.First+int64(i)]; ack.Types[min(i, len(ack.Types)-1)] {
		case Accept:
			r.pending = &change{fate: share.Acknowledged}
		case Gap:
			r.pending = &change{fate: share.Archived}
		case Renew:
			r.until = m.now + m.settings.LockDuration
		case Release:
			m.giveBack(r, false, false)
		case Reject:
			m.giveBack(r, true, false)
		}
	}
}

func (m *model) giveBack(r *record, reject, owed bool) {
	r.pending = &change{owed: owed}
	if reject || int(r.deliveries) >= m.settings.DeliveryLimit {
		r.pending.fate = share.Archived
		if m.settings.DeadLetterTopic != "" {
			r.pending.fate = share.Archiving
		}
	}
}

func (m *model) release(member string) {
	m.w.Release(Holder{member})
	for i := range m.records {
		if r := &m.records[i]; m.holds(member, int64(i)) {
			m.giveBack(r, false, true)
		} else if r.holder == member {
			r.pending.owed = true
		}
	}
}

func (m *model) pass(d time.Duration) {
	m.now += d
	m.w.Expire(m.now)
	for i := range m.records {
		r := &m.records[i]
		if r.holder != "" && r.pending == nil && r.until <= m.now {
			m.giveBack(r, false, true)
		}
		if r.holder == "" && m.mayBeDue(r) {
			r.offered = -1 // a back-off that has ended is not revived by a change of settings
		}
	}
}
