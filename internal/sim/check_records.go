package sim

import (
	"maps"
	"slices"
)

// ledger is all that anyone has been told about one partition.
type ledger struct {
	*verdict
	partition Partition
	sent      map[Value]bool
	values    map[int64]Value
	offsets   map[Value]int64
	epochs    map[int64]int32
	acked     []Acked
	read      []Placed
	// committed is the first that any replica showed below its high watermark, by offset.
	committed map[int64]witness
	trimmedTo int64
	// releasedTo is where the records start that must still exist.
	releasedTo int64
	// unaudited is set while no audit has followed the last acknowledgement.
	unaudited bool
}

// witness is a record and the replica that held it.
type witness struct {
	Placed
	node int32
}

func checkRecords(v *verdict, events []Event) {
	var ledgers []*ledger
	of := func(p Partition) *ledger {
		if i := slices.IndexFunc(ledgers, func(l *ledger) bool { return l.partition == p }); i >= 0 {
			return ledgers[i]
		}
		ledgers = append(ledgers, &ledger{
			verdict: v, partition: p, committed: map[int64]witness{},
			sent: map[Value]bool{}, values: map[int64]Value{}, offsets: map[Value]int64{}, epochs: map[int64]int32{},
		})
		return ledgers[len(ledgers)-1]
	}
	for _, e := range events {
		switch e := e.(type) {
		case Sent:
			of(e.Partition).sent[e.Value] = true
		case Acked:
			l := of(e.Partition)
			l.place(e.Offset, e.Value)
			l.acked, l.unaudited = append(l.acked, e), true
		case Read:
			of(e.Partition).tail(e.Record)
		case Trimmed:
			l := of(e.Partition)
			l.trimmedTo, l.releasedTo = max(l.trimmedTo, e.Before), max(l.releasedTo, e.Before)
		case Released:
			l := of(e.Partition)
			l.releasedTo = max(l.releasedTo, e.Before)
		case Held:
			of(e.Partition).hold(e)
		case Audited:
			of(e.Partition).audit(e)
		}
	}
	for _, l := range ledgers {
		l.finish()
	}
}

func (l *ledger) place(offset int64, value Value) {
	if !l.sent[value] {
		l.broke(NothingInvented, "%s has %v at offset %d", l.partition, value, offset)
	}
	if other, ok := l.values[offset]; ok && other != value {
		l.broke(NothingReplaced, "offset %d of %s held %v and then %v", offset, l.partition, other, value)
	}
	if other, ok := l.offsets[value]; ok && other != offset {
		l.broke(NothingDuplicated, "%v is at offsets %d and %d of %s", value, other, offset, l.partition)
	}
	l.values[offset], l.offsets[value] = value, offset
}

func (l *ledger) serve(r Placed) {
	l.place(r.Offset, r.Value)
	if epoch, ok := l.epochs[r.Offset]; ok && epoch != r.LeaderEpoch {
		l.broke(ReadsStay, "offset %d of %s had epoch %d and then %d", r.Offset, l.partition, epoch, r.LeaderEpoch)
	}
	if epoch, ok := l.epochs[r.Offset-1]; ok && epoch > r.LeaderEpoch {
		l.broke(EpochsRise, "offset %d of %s has epoch %d after %d", r.Offset, l.partition, r.LeaderEpoch, epoch)
	}
	l.epochs[r.Offset] = r.LeaderEpoch
}

func (l *ledger) tail(r Placed) {
	var next int64
	if len(l.read) > 0 {
		next = l.read[len(l.read)-1].Offset + 1
	}
	if r.Offset != next {
		l.broke(NoGaps, "the consumer of %s got offset %d in place of %d", l.partition, r.Offset, next)
	}
	l.serve(r)
	l.read = append(l.read, r)
}

func (l *ledger) hold(h Held) {
	for i, r := range h.Records {
		if want := h.Records[0].Offset + int64(i); r.Offset != want {
			l.broke(NoGaps, "node %d has offset %d of %s in place of %d", h.Node, r.Offset, l.partition, want)
		}
		switch first, ok := l.committed[r.Offset]; {
		case !ok:
			l.committed[r.Offset] = witness{r, h.Node}
			l.serve(r)
		case first.Placed != r:
			l.broke(ReplicasAgree, "in %s, node %d had %+v and node %d has %+v", l.partition, first.node, first.Placed, h.Node, r)
		}
	}
}

func (l *ledger) audit(a Audited) {
	l.unaudited = false
	if a.Start < l.trimmedTo {
		l.broke(ChangesStay, "%s starts at %d, and was trimmed to %d", l.partition, a.Start, l.trimmedTo)
	}
	held := map[int64]Value{}
	for i, r := range a.Records {
		if r.Offset != a.Start+int64(i) {
			l.broke(NoGaps, "%s served offset %d in place of %d", l.partition, r.Offset, a.Start+int64(i))
		}
		l.serve(r)
		held[r.Offset] = r.Value
	}
	if int64(len(a.Records)) != a.End-a.Start {
		l.broke(NoGaps, "%s served %d records from %d to %d", l.partition, len(a.Records), a.Start, a.End)
	}
	for _, ack := range l.acked {
		if ack.Offset >= l.releasedTo && held[ack.Offset] != ack.Value {
			l.broke(NothingLost, "%v is gone from offset %d of %s", ack.Value, ack.Offset, l.partition)
		}
	}
	for _, r := range l.read {
		if r.Offset >= l.releasedTo && held[r.Offset] != r.Value {
			l.broke(ReadsStay, "%v is gone from offset %d of %s", r.Value, r.Offset, l.partition)
		}
	}
	for _, offset := range slices.Sorted(maps.Keys(l.committed)) {
		if w := l.committed[offset]; offset >= l.releasedTo && held[offset] != w.Value {
			l.broke(ReplicasAgree, "%v is gone from offset %d of %s, where node %d had it committed", w.Value, offset, l.partition, w.node)
		}
	}
}

func (l *ledger) finish() {
	if l.unaudited {
		l.broke(NothingLost, "no audit of %s shows its last acknowledged records", l.partition)
	}
	last := map[string]int{}
	for _, offset := range slices.Sorted(maps.Keys(l.values)) {
		value := l.values[offset]
		if serial, ok := last[value.Producer]; ok && value.Serial < serial {
			l.broke(InOrder, "%v is at offset %d of %s, after that producer's %d", value, offset, l.partition, serial)
		}
		last[value.Producer] = value.Serial
	}
}
