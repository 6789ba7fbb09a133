package storage

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/kafkaerr"
	"github.com/klamm-io/klamm/internal/record"
)

const (
	// producerWindow is how many batches a client may have in flight, and so may retry.
	producerWindow = 5
	// maxProducers bounds one log's producer state. Past it, the tenth that has
	// been idle longest expires early.
	maxProducers = 100_000
)

// producers is the state by which a log recognises a retried batch, by producer id.
type producers map[int64]*producer

type producer struct {
	epoch int16
	// inTransaction keeps the producer from being evicted.
	inTransaction bool
	nextSequence  int32
	// seenMs is the broker's time, since a batch's own may be absent or far off.
	seenMs int64
	// batches is oldest first. It is empty if the first write failed, or a marker began the epoch.
	batches []producerBatch
	marker  *lastMarker
}

type lastMarker struct {
	offset, timestamp int64
	coordinatorEpoch  int32
	// v2 is known only to the leader that appended the marker, which alone has guards from before it.
	v2 bool
}

type producerBatch struct {
	firstSequence, lastSequence int32
	baseOffset                  int64
	timestamp                   int64
}

// coordinatorEpoch returns -1 if p is nil or has no marker.
func (p *producer) coordinatorEpoch() int32 {
	if p == nil || p.marker == nil {
		return -1
	}
	return p.marker.coordinatorEpoch
}

func staleEpoch(id int64, epoch, current int16) error {
	return kafkaerr.New(kerr.InvalidProducerEpoch, "producer %d has moved on from epoch %d to %d", id, epoch, current)
}

// check refuses a batch that is out of turn, and returns the original of one that is a retry.
func (ps producers) check(b record.Batch, logEnd int64) (original *producerBatch, err error) {
	id, epoch, sequence := b.ProducerID(), b.ProducerEpoch(), b.BaseSequence()
	if id < 0 {
		return nil, nil
	}
	p, want := ps[id], int32(0)
	switch {
	case p == nil && logEnd > 0:
		return nil, nil // Its state may have expired.
	case p == nil || epoch > p.epoch:
	case epoch < p.epoch:
		return nil, staleEpoch(id, epoch, p.epoch)
	default:
		for i, old := range p.batches {
			if old.firstSequence == sequence && old.lastSequence == b.LastSequence() {
				return &p.batches[i], nil
			}
		}
		want = p.nextSequence
	}
	if sequence != want {
		return nil, kafkaerr.New(kerr.OutOfOrderSequenceNumber, "producer %d sent sequence %d at epoch %d, and the next is %d", id, sequence, epoch, want)
	}
	return nil, nil
}

// expect notes a batch that passed check but could not be written. An unknown
// producer may start anywhere, so without this its next batch could overtake
// this one's retry.
func (ps *producers) expect(b record.Batch, nowMs int64) {
	if id := b.ProducerID(); id >= 0 && b.BaseSequence() >= 0 && (*ps)[id] == nil {
		ps.insert(id, &producer{epoch: b.ProducerEpoch(), seenMs: nowMs, nextSequence: b.BaseSequence()})
	}
}

// record notes a batch that is in the log. A marker must be whole.
func (ps *producers) record(b record.Batch, nowMs int64) {
	id := b.ProducerID()
	if id < 0 {
		return
	}
	p := (*ps)[id]
	if p == nil {
		p = &producer{epoch: b.ProducerEpoch(), seenMs: nowMs}
		ps.insert(id, p)
	} else if p.epoch != b.ProducerEpoch() {
		p.epoch, p.batches, p.nextSequence = b.ProducerEpoch(), nil, 0
	}
	p.seenMs = max(p.seenMs, nowMs)
	if !b.Control() {
		p.add(producerBatch{b.BaseSequence(), b.LastSequence(), b.BaseOffset(), b.MaxTimestamp()})
		return
	}
	last := &lastMarker{offset: b.BaseOffset(), timestamp: b.MaxTimestamp(), coordinatorEpoch: p.coordinatorEpoch()}
	if m, intact := b.Marker(); intact {
		last.coordinatorEpoch = m.CoordinatorEpoch
	}
	p.marker = last
}

func (p *producer) add(b producerBatch) {
	if len(p.batches) == producerWindow {
		p.batches = slices.Delete(p.batches, 0, 1)
	}
	p.batches = append(p.batches, b)
	p.nextSequence = (b.lastSequence + 1) & math.MaxInt32
}

// cut forgets the batches and markers from an offset on, and returns the producers that
// had any. It replaces those, so a shallow copy of the map leaves the original alone.
func (ps producers) cut(end int64) (touched []int64) {
	for _, id := range ps.written() {
		p := *ps[id]
		n := slices.IndexFunc(p.batches, func(b producerBatch) bool { return b.baseOffset >= end })
		losesMarker := p.marker != nil && p.marker.offset >= end
		if n < 0 && !losesMarker {
			continue
		}
		if n >= 0 {
			p.batches, p.nextSequence = p.batches[:n], max(p.batches[n].firstSequence, 0)
		}
		p.batches, ps[id], touched = slices.Clone(p.batches), &p, append(touched, id)
		if losesMarker {
			if p.marker = nil; len(p.batches) == 0 {
				delete(ps, id) // Its epoch may have come from the marker.
			}
		}
	}
	return touched
}

// after returns p with its window and marker filled from an older state. Either may be nil.
func (p *producer) after(older *producer) *producer {
	if p == nil || older == nil {
		return cmp.Or(p, older)
	}
	joined := &producer{epoch: p.epoch, seenMs: max(p.seenMs, older.seenMs), marker: cmp.Or(p.marker, older.marker)}
	if p.epoch != older.epoch {
		joined.batches, joined.nextSequence = p.batches, p.nextSequence
		return joined
	}
	joined.nextSequence = older.nextSequence
	// Either may have batches in the middle that compaction has taken from the other.
	all := slices.Concat(p.batches, older.batches)
	slices.SortStableFunc(all, func(a, b producerBatch) int { return cmp.Compare(a.baseOffset, b.baseOffset) })
	for _, b := range slices.CompactFunc(all, func(a, b producerBatch) bool { return a.baseOffset == b.baseOffset }) {
		joined.add(b)
	}
	return joined
}

func (ps *producers) insert(id int64, p *producer) {
	if *ps == nil {
		*ps = producers{}
	}
	if all := *ps; len(all) >= maxProducers {
		idle := slices.SortedFunc(maps.Keys(all), func(a, b int64) int {
			return cmp.Or(cmp.Compare(all[a].seenMs, all[b].seenMs), cmp.Compare(a, b))
		})
		idle = slices.DeleteFunc(idle, func(id int64) bool { return all[id].inTransaction })
		for _, old := range idle[:min(len(idle), maxProducers/10)] {
			delete(all, old)
		}
	}
	(*ps)[id] = p
}

// written returns the ids of the producers that have a batch or a marker in the log, in order.
func (ps producers) written() []int64 {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(ps)), func(id int64) bool { return len(ps[id].batches) == 0 && ps[id].marker == nil })
}
