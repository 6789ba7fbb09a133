package mirror

import (
	"math/rand/v2"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"pgregory.net/rapid"

	"github.com/klamm-io/klamm/connect"
)

// model is one partition on its way through a mirror.
type model struct {
	// source has the offsets of records, and copies what each offset of the target holds, or -1.
	source, copies []int64
	next, stored   int
	id             kadm.TopicID
	tracker        tracker
	history        history
}

func (m *model) publish(s span, ok bool) {
	if ok {
		parsed, valid := parseOffsetSync(offsetSync{span: s, copyID: m.id}.record("syncs"))
		if !valid {
			panic(s)
		}
		m.history.add(parsed.span, parsed.copyID)
	}
}

func (m *model) copyOne(lag int64) (span, bool) {
	m.copies = append(m.copies, m.source[m.next])
	m.next++
	return m.tracker.written(m.source[m.next-1], int64(len(m.copies)-1), lag)
}

func (m *model) translate(offset int64) int64 {
	return m.history.translate(offset, copyLog{id: m.id, end: int64(len(m.copies))})
}

func TestATranslatedGroupNeverSkipsARecord(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		random := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))
		lag, odds := rapid.Int64Range(0, 20).Draw(t, "lag"), rapid.IntRange(2, 60).Draw(t, "odds")
		m, end := &model{id: kadm.TopicID{1}}, int64(0)
		for ; end < 600; end++ {
			if random.IntN(odds) > 0 { // Otherwise it is a marker, aborted, or compacted away.
				m.source = append(m.source, end)
			}
		}
		for m.next < len(m.source) {
			if random.IntN(odds) == 0 {
				m.copies = append(m.copies, -1)
			}
			switch n := random.IntN(1000); {
			case n < 10: // A restart repeats what came after the stored position.
				m.next, m.tracker = m.stored, tracker{}
			case n < 11: // The copy is created again.
				m.copies, m.tracker = nil, tracker{}
				m.id[0]++
			case n < 60:
				m.stored = m.next
			case n < 100:
				m.publish(m.tracker.rest())
			case n < 110:
				m.check(t, random, end)
			}
			if s, ok := m.copyOne(lag); random.IntN(10) > 0 || m.next == len(m.source) { // A sync may be lost.
				m.publish(s, ok)
			}
		}
		m.publish(m.tracker.rest())
		m.check(t, random, end)
		if at := m.translate(end); at != int64(len(m.copies)) {
			t.Fatalf("a group that has read all goes on at %d of %d", at, len(m.copies))
		}
	})
}

func TestAGroupRereadsLittle(t *testing.T) {
	const records, lag = 200000, 100
	for _, stride := range []int64{1, 2} {
		m := &model{}
		for i := range int64(records) {
			m.source = append(m.source, i*stride)
			m.publish(m.copyOne(lag))
		}
		m.publish(m.tracker.rest())
		for read := int64(0); read < records; read += 37 {
			most := (stride - 1) * (lag + (records-read)/5)
			if again := read - m.translate(read*stride); again < 0 || again > most {
				t.Fatalf("stride %d: after %d records a group re-reads %d, want at most %d", stride, read, again, most)
			}
		}
	}
}

func TestRecordsHaveMirrorMakersBytes(t *testing.T) {
	const five, nine = "\x00\x00\x00\x00\x00\x00\x00\x05", "\x00\x00\x00\x00\x00\x00\x00\x09"
	const key = "\x00\x01t\x00\x00\x00\x02"
	p := connect.TopicPartition{Topic: "t", Partition: 2}
	if r := (offsetSync{partition: p, span: span{3, 7, 3}}).record("s"); string(r.Key) != key || string(r.Value) != five+nine {
		t.Errorf("offset sync: %q %q", r.Key, r.Value)
	}
	if s, ok := parseOffsetSync(&kgo.Record{Key: []byte(key), Value: []byte(five + nine)}); !ok || s != (offsetSync{partition: p, span: span{5, 9, 1}}) {
		t.Errorf("parsed %v", s)
	}
	for _, value := range []string{"", five, five + "\xff" + nine[1:]} {
		if _, ok := parseOffsetSync(&kgo.Record{Key: []byte(key), Value: []byte(value)}); ok {
			t.Errorf("parsed %q", value)
		}
	}
	r := checkpoint{"g", p, 5, 9, "m"}.record("c")
	if string(bytesOf(r.Key)) != "\x00\x01g"+key || string(bytesOf(r.Value)) != "\x00\x00"+five+nine+"\x00\x01m" {
		t.Errorf("checkpoint: %v", r)
	}
}

// check translates offsets up to end, and fails if one would skip a record that has been copied.
func (m *model) check(t *rapid.T, random *rand.Rand, end int64) {
	latest := map[int64]int64{}
	for at, record := range m.copies {
		latest[record] = int64(at)
	}
	for range 20 {
		offset := random.Int64N(end + 2)
		at := m.translate(offset)
		for _, record := range m.source[:m.next] {
			if copied, found := latest[record]; found && record >= offset && copied < at {
				t.Fatalf("%d became %d, which skips %d at %d", offset, at, record, copied)
			}
		}
		if at > int64(len(m.copies)) || len(m.history.spans) > maxSpans {
			t.Fatalf("%d became %d of %d, with %d spans", offset, at, len(m.copies), len(m.history.spans))
		}
	}
}
