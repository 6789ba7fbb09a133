//go:build integration

package soak

import (
	"errors"
	"fmt"
)

// findings keeps the first few breaches of a check, since one fault often causes thousands.
type findings struct {
	first []error
	total int
}

func (f *findings) addf(format string, args ...any) {
	if f.total++; f.total <= 8 {
		f.first = append(f.first, fmt.Errorf(format, args...))
	}
}

func (f *findings) err() error {
	if more := f.total - len(f.first); more > 0 {
		return fmt.Errorf("%w\nand %d more", errors.Join(f.first...), more)
	}
	return errors.Join(f.first...)
}

// checkLog wants one reader to have got every offset once and in order, each
// producer's records once and in order, and every acknowledged record at its offset.
func checkLog(acknowledged, read []entry) error {
	type stream struct {
		producer  string
		partition int32
	}
	var f findings
	next, last, seen := map[int32]int64{}, map[stream]int{}, map[id]place{}
	for _, e := range read {
		if e.offset != next[e.partition] {
			f.addf("%s was read where offset %d was due", e, next[e.partition])
		}
		s := stream{e.id.producer, e.partition}
		if _, twice := seen[e.id]; twice {
			f.addf("%s is a duplicate", e)
		} else if e.id.serial < last[s] {
			f.addf("%s is out of order, after serial %d", e, last[s])
		}
		next[e.partition], last[s], seen[e.id] = e.offset+1, e.id.serial, e.place
	}
	for _, e := range acknowledged {
		if at, ok := seen[e.id]; !ok {
			f.addf("%s was acknowledged and is lost", e)
		} else if at != e.place {
			f.addf("%s was acknowledged and has moved to %d/%d", e, at.partition, at.offset)
		}
	}
	return f.err()
}

// checkGroup wants a group to have got every acknowledged record, and no other at
// its offset. A group repeats what it could not commit, so repeats are allowed.
func checkGroup(group string, acknowledged, read []entry) error {
	var f findings
	owed := map[place]id{}
	for _, e := range acknowledged {
		owed[e.place] = e.id
	}
	got := map[place]bool{}
	for _, e := range read {
		if want, ok := owed[e.place]; ok && want != e.id {
			f.addf("group %s read %s in place of %q", group, e, want)
		}
		got[e.place] = true
	}
	for _, e := range acknowledged {
		if !got[e.place] {
			f.addf("group %s skipped %s", group, e)
		}
	}
	return f.err()
}

// checkTransactions wants exactly one output for each acknowledged input. A committed
// transaction is read whole, an aborted one not at all, and one in doubt either way.
func checkTransactions(inputs []entry, transactions []transaction, read []output) error {
	var f findings
	byInput, byTransaction := map[id]int{}, map[int]int{}
	for _, o := range read {
		if byInput[o.input]++; byInput[o.input] == 2 {
			f.addf("input %q was processed twice", o.input)
		}
		if byTransaction[o.transaction]++; o.transaction < 0 || o.transaction >= len(transactions) {
			f.addf("the output of %q is from no known transaction", o.input)
		}
	}
	for _, e := range inputs {
		if byInput[e.id] == 0 {
			f.addf("input %s has no output", e)
		}
	}
	for i, t := range transactions {
		switch got := byTransaction[i]; {
		case t.outcome == aborted && got > 0:
			f.addf("%d records of aborted transaction %d were read", got, i)
		case (t.outcome == committed || got > 0) && got != len(t.inputs):
			f.addf("transaction %d wrote %d records, of which %d were read", i, len(t.inputs), got)
		}
	}
	return f.err()
}

// checkQueue wants every job accepted or dead-lettered, and none in a fetch that began
// after its acceptance was confirmed. An acceptance in doubt counts, so the caller
// must know that the queue has no backlog.
func checkQueue(jobs []entry, deliveries []delivery, acceptances []acceptance, deadLetters []id) error {
	var f findings
	settled, first := map[id]bool{}, map[id]acceptance{}
	for _, a := range acceptances {
		settled[a.job] = true
		if before, ok := first[a.job]; !a.confirmed.IsZero() && (!ok || a.confirmed.Before(before.confirmed)) {
			first[a.job] = a
		}
	}
	delivered, undated := map[id]int{}, 0
	for _, d := range deliveries {
		if delivered[d.job]++; d.asked.IsZero() {
			undated++
		}
		if a, ok := first[d.job]; ok && d.asked.After(a.confirmed) {
			f.addf("job %q came back %s after its acceptance was confirmed", d.job, d.asked.Sub(a.confirmed))
		}
	}
	if 10*undated > len(deliveries) {
		f.addf("%d of %d deliveries have no time, so a job could come back unseen", undated, len(deliveries))
	}
	for _, job := range deadLetters {
		settled[job] = true
	}
	for _, e := range jobs {
		if !settled[e.id] {
			f.addf("job %s was neither accepted nor dead-lettered, after %d deliveries", e, delivered[e.id])
		}
	}
	return f.err()
}

// checkCompacted wants the topic to hold each key's last value and no deleted key,
// in at most half of the records that were written and with some tombstones gone.
func checkCompacted(written, read []change) error {
	var f findings
	want, tombstonesWritten := fold(written)
	got, tombstonesRead := fold(read)
	for key, value := range want {
		if got[key] != value {
			f.addf("key %s ends at %q and not at %q", key, got[key], value)
		}
	}
	for key := range got {
		if _, ok := want[key]; !ok {
			f.addf("key %s was deleted and is back", key)
		}
	}
	if 2*len(read) > len(written) {
		f.addf("not compacted: %d of %d records remain", len(read), len(written))
	}
	if tombstonesRead >= tombstonesWritten {
		f.addf("all %d tombstones remain", tombstonesWritten)
	}
	return f.err()
}

func fold(changes []change) (table map[string]string, tombstones int) {
	table = map[string]string{}
	for _, c := range changes {
		if table[c.key] = c.value; c.value == "" {
			delete(table, c.key)
			tombstones++
		}
	}
	return table, tombstones
}
