package coordinatortest

import (
	"math/rand/v2"

	"github.com/klamm-io/klamm/internal/coordinator"
)

// part is what an entry of the log is to a producer's transaction.
type part struct {
	producer       int64
	marker, commit bool
}

// Transact is Do for a step whose records belong to a producer's transaction. The machine must be a Participant.
func (b *Bench[M]) Transact(producerID int64, decide func(*coordinator.Step)) {
	b.tb.Helper()
	before := len(b.Log)
	b.step(coordinator.AsProducer(b.participant(), producerID), decide)
	b.assign(b.Log[before:], part{producer: producerID})
}

// End writes a producer's marker, which the Log shows as a record without a key.
func (b *Bench[M]) End(producerID int64, commit bool) {
	b.participant().ApplyMarker(producerID, commit)
	b.Log = append(b.Log, coordinator.Record{})
	b.assign(b.Log[len(b.Log)-1:], part{producer: producerID, marker: true, commit: commit})
}

func (b *Bench[M]) participant() coordinator.Participant {
	return any(b.Machine).(coordinator.Participant)
}

// assign gives records an Offset by which their part is found, wherever they move in the Log.
func (b *Bench[M]) assign(records []coordinator.Record, p part) {
	for i := range records {
		records[i].Offset = int64(len(b.parts) + 1)
		b.parts[records[i].Offset] = p
	}
}

func (b *Bench[M]) replay(r coordinator.Record) error {
	switch p, ok := b.parts[r.Offset]; {
	case !ok:
		return b.Machine.Apply(r)
	case p.marker:
		b.participant().ApplyMarker(p.producer, p.commit)
		return nil
	default:
		return b.participant().ApplyPending(p.producer, r)
	}
}

// fates returns where the first open transaction begins, and which entries of the Log are aborted.
func (b *Bench[M]) fates() (stable int, aborted map[int]bool) {
	stable, aborted = len(b.Log), map[int]bool{}
	commits := map[int64]bool{}
	for i := len(b.Log) - 1; i >= 0; i-- {
		p, ok := b.parts[b.Log[i].Offset]
		switch commit, ended := commits[p.producer]; {
		case !ok:
		case p.marker:
			commits[p.producer] = p.commit
		case !ended:
			stable = i
		default:
			aborted[i] = !commit
		}
	}
	return stable, aborted
}

// Compact drops records as cleanings might have, up to the first open transaction:
// some or all that are aborted or that a later one supersedes, and some of the
// tombstones and markers that are left with nothing before them.
func (b *Bench[M]) Compact(dice *rand.Rand) {
	stable, aborted := b.fates()
	last, kept, thorough := map[string]int{}, map[string]bool{}, dice.IntN(2) == 0
	for i, r := range b.Log[:stable] {
		if !aborted[i] && !b.parts[r.Offset].marker {
			last[string(r.Key)] = i
		}
	}
	var log []coordinator.Record
	needsMarker := map[int64]bool{}
	for i, r := range b.Log[:stable] {
		p, ofProducer := b.parts[r.Offset]
		removable := aborted[i] || i < last[string(r.Key)] || r.Value == nil && !kept[string(r.Key)]
		if p.marker {
			removable = !needsMarker[p.producer]
		}
		if !removable || !thorough && dice.IntN(2) == 0 {
			if log, kept[string(r.Key)] = append(log, r), true; ofProducer {
				needsMarker[p.producer] = !p.marker
			}
		}
	}
	b.Log = append(log, b.Log[stable:]...)
}
