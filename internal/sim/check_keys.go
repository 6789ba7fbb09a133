package sim

import (
	"maps"
	"slices"
)

// table is all that anyone has been told about one compacted partition.
type table struct {
	*verdict
	partition Partition
	sent      map[int]Entry
	offsets   map[int]int64
	serials   map[int64]int
	// latest is the last entry sent for each key, and ackedTo the end of what was acknowledged.
	latest  map[string]Entry
	ackedTo int64
	// unscanned is set while no final scan has followed the last acknowledgement.
	unscanned bool
}

// checkKeys holds every scan of a replica to the last entry of each key.
//
// A key is judged unless the last entry sent for it lies past the scan's end, or
// nobody ever saw it: the replica may have copied a log in which that entry had
// already replaced the others. A final scan ends past every acknowledged entry.
func checkKeys(v *verdict, events []Event) {
	var tables []*table
	of := func(p Partition) *table {
		if i := slices.IndexFunc(tables, func(t *table) bool { return t.partition == p }); i >= 0 {
			return tables[i]
		}
		tables = append(tables, &table{
			verdict: v, partition: p, sent: map[int]Entry{}, offsets: map[int]int64{}, serials: map[int64]int{}, latest: map[string]Entry{},
		})
		return tables[len(tables)-1]
	}
	for _, e := range events {
		switch e := e.(type) {
		case Put:
			t := of(e.Partition)
			t.sent[e.Entry.Serial], t.latest[e.Entry.Key] = e.Entry, e.Entry
		case Stored:
			t := of(e.Partition)
			t.place(e.Record)
			t.ackedTo, t.unscanned = max(t.ackedTo, e.Record.Offset+1), true
		case Scanned:
			of(e.Partition).scan(e)
		}
	}
	for _, t := range tables {
		t.finish()
	}
}

func (t *table) place(r PlacedEntry) {
	if sent, ok := t.sent[r.Serial]; !ok || sent != r.Entry {
		t.broke(NothingInvented, "%s has %+v", t.partition, r)
	}
	if other, ok := t.serials[r.Offset]; ok && other != r.Serial {
		t.broke(NothingReplaced, "offset %d of %s held entry %d and then %d", r.Offset, t.partition, other, r.Serial)
	}
	if other, ok := t.offsets[r.Serial]; ok && other != r.Offset {
		t.broke(NothingDuplicated, "entry %d is at offsets %d and %d of %s", r.Serial, other, r.Offset, t.partition)
	}
	t.serials[r.Offset], t.offsets[r.Serial] = r.Serial, r.Offset
}

func (t *table) scan(s Scanned) {
	shown := map[string]PlacedEntry{}
	for i, r := range s.Records {
		if i > 0 && r.Offset <= s.Records[i-1].Offset {
			t.broke(InOrder, "node %d has offset %d of %s after %d", s.Node, r.Offset, t.partition, s.Records[i-1].Offset)
		}
		t.place(r)
		shown[r.Key] = r
	}
	if t.unscanned = t.unscanned && !s.Final; s.Final && s.End < t.ackedTo {
		t.broke(NothingLost, "%s ends at %d on node %d, and was acknowledged to %d", t.partition, s.End, s.Node, t.ackedTo)
	}
	for _, key := range slices.Sorted(maps.Keys(t.latest)) {
		want := t.latest[key]
		offset, placed := t.offsets[want.Serial]
		switch got, ok := shown[key]; {
		case !placed || offset >= s.End:
		case want.Tombstone && ok && !got.Tombstone:
			t.broke(DeletedStaysDeleted, "node %d has %+v in %s, which was deleted at offset %d", s.Node, got, t.partition, offset)
		case !want.Tombstone && got.Entry != want:
			t.broke(LastValueStays, "node %d has %+v in %s, in place of %+v at offset %d", s.Node, got, t.partition, want, offset)
		}
	}
}

func (t *table) finish() {
	if t.unscanned {
		t.broke(NothingLost, "no final scan of %s shows its last acknowledged entries", t.partition)
	}
	last := 0
	for _, offset := range slices.Sorted(maps.Keys(t.serials)) {
		if t.serials[offset] < last {
			t.broke(InOrder, "entry %d is at offset %d of %s, after entry %d", t.serials[offset], offset, t.partition, last)
		}
		last = t.serials[offset]
	}
}
