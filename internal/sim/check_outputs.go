package sim

import (
	"maps"
	"slices"
)

// checkOutputs holds every replica to the committed transactions, and every live read to the replicas.
func (j *journal) checkOutputs(replicas []Settled, reads []Consumed) {
	due := map[Partition][]Output{}
	for _, t := range j.begun {
		for _, o := range t.Outputs {
			if t.committed() {
				due[o.Partition] = append(due[o.Partition], o)
			}
		}
	}
	first := map[Partition]Settled{}
	for _, s := range replicas {
		if s.Stable != s.End {
			// What lies past the stable offset could not be read, which is no loss.
			j.broke(StableOffsetMoves, "%s is stable to %d on node %d, and ends at %d", s.Partition, s.Stable, s.Node, s.End)
			delete(due, s.Partition)
			continue
		}
		plain, keyed := j.checkPlain(s, due[s.Partition]), j.checkKeyed(s, due[s.Partition])
		if other, ok := first[s.Partition]; !ok {
			first[s.Partition] = s
		} else if plain && keyed && !slices.Equal(lasting(s.Records, 0, s.End), lasting(other.Records, 0, other.End)) {
			j.broke(ReplicasAgree, "nodes %d and %d have different outputs in %s", other.Node, s.Node, s.Partition)
		}
	}
	for p := range due {
		if _, ok := first[p]; !ok {
			j.broke(TransactionsStay, "no last read of %s shows its committed outputs", p)
		}
	}
	for _, r := range reads {
		s, ok := first[r.Partition]
		if want := lasting(s.Records, r.From, r.To); ok && !j.anyExposed(r.Records) && !slices.Equal(lasting(r.Records, r.From, r.To), want) {
			j.broke(ReadsAreWhole, "from %d to %d of %s, %s got %v, and node %d has %v", r.From, r.To, r.Partition, r.Reader, r.Records, s.Node, want)
		}
	}
}

func (j *journal) anyExposed(records []PlacedOutput) bool {
	return slices.ContainsFunc(records, func(r PlacedOutput) bool { t := j.numbered[r.Transaction]; return t == nil || t.exposed })
}

// lasting returns the records in a range of offsets that compaction never removes.
func lasting(records []PlacedOutput, from, to int64) (kept []PlacedOutput) {
	for _, r := range records {
		if r.Key == "" && from <= r.Offset && r.Offset < to {
			kept = append(kept, r)
		}
	}
	return kept
}

// checkPlain reports whether a replica has each output without a key once.
func (j *journal) checkPlain(s Settled, due []Output) bool {
	before, copies := len(*j.verdict), map[Output]int{}
	for _, r := range s.Records {
		if copies[r.Output]++; copies[r.Output] == 2 {
			j.broke(ExactlyOnce, "node %d has %+v twice", s.Node, r)
		}
	}
	for _, o := range due {
		if o.Key == "" && copies[o] == 0 {
			j.broke(j.numbered[o.Transaction].atStake(), "node %d lacks %+v", s.Node, o)
		}
	}
	return len(*j.verdict) == before
}

// checkKeyed reports whether a replica has the last committed output of each key.
func (j *journal) checkKeyed(s Settled, due []Output) bool {
	before, latest, shown := len(*j.verdict), map[string]Output{}, map[string]Output{}
	for _, o := range due {
		latest[o.Key] = o
	}
	delete(latest, "")
	for _, r := range s.Records {
		shown[r.Key] = r.Output
	}
	for _, key := range slices.Sorted(maps.Keys(latest)) {
		switch got, ok := shown[key]; {
		case latest[key].Tombstone && ok && !got.Tombstone:
			j.broke(DeletedStaysDeleted, "node %d has %+v, which %+v deleted", s.Node, got, latest[key])
		case !latest[key].Tombstone && got != latest[key]:
			j.broke(LastValueStays, "node %d has %+v in place of %+v", s.Node, got, latest[key])
		}
	}
	return len(*j.verdict) == before
}
