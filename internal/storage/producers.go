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
	// seenMs is the broker's time, since a batch's own may be absent or far off.
	seenMs int64
	// batches is oldest first. It is empty if the producer's first write failed.
	batches      []producerBatch
	nextSequence int32
}

type producerBatch struct {
	firstSequence, lastSequence int32
	baseOffset                  int64
	timestamp                   int64
}

// ProducerState describes a producer's last write to a log.
type ProducerState struct {
	ID            int64
	Epoch         int16
	LastSequence  int32
	LastTimestamp int64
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
		return nil, kafkaerr.New(kerr.InvalidProducerEpoch, "producer %d has moved on from epoch %d to %d", id, epoch, p.epoch)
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
	if id := b.ProducerID(); id >= 0 && (*ps)[id] == nil {
		ps.insert(id, &producer{epoch: b.ProducerEpoch(), seenMs: nowMs, nextSequence: b.BaseSequence()})
	}
}

// record notes a batch that is in the log.
func (ps *producers) record(b record.Batch, nowMs int64) {
	id := b.ProducerID()
	if id < 0 {
		return
	}
	p := (*ps)[id]
	if p == nil || p.epoch != b.ProducerEpoch() {
		p = &producer{epoch: b.ProducerEpoch(), seenMs: nowMs}
		ps.insert(id, p)
	}
	p.seenMs = max(p.seenMs, nowMs)
	p.add(producerBatch{b.BaseSequence(), b.LastSequence(), b.BaseOffset(), b.MaxTimestamp()})
}

func (p *producer) add(b producerBatch) {
	if len(p.batches) == producerWindow {
		p.batches = slices.Delete(p.batches, 0, 1)
	}
	p.batches = append(p.batches, b)
	p.nextSequence = (b.lastSequence + 1) & math.MaxInt32
}

// cut forgets the batches from an offset on, and returns the producers that had
// any. It replaces those, so a shallow copy of the map leaves the original alone.
func (ps producers) cut(end int64) (touched []int64) {
	for _, id := range ps.written() {
		p := ps[id]
		if n := slices.IndexFunc(p.batches, func(b producerBatch) bool { return b.baseOffset >= end }); n >= 0 {
			ps[id] = &producer{epoch: p.epoch, seenMs: p.seenMs, batches: slices.Clone(p.batches[:n]), nextSequence: p.batches[n].firstSequence}
			touched = append(touched, id)
		}
	}
	return touched
}

// after returns p with its window filled from an older state. Either may be nil.
func (p *producer) after(older *producer) *producer {
	if p == nil || older == nil || p.epoch != older.epoch {
		return cmp.Or(p, older)
	}
	joined := &producer{epoch: p.epoch, seenMs: max(p.seenMs, older.seenMs)}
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
		for _, old := range idle[:maxProducers/10] {
			delete(all, old)
		}
	}
	(*ps)[id] = p
}

func (ps producers) expire(seenBeforeMs int64) {
	maps.DeleteFunc(ps, func(_ int64, p *producer) bool { return p.seenMs < seenBeforeMs })
}

// lastSequences returns the sequence with which each producer's last batch below
// an offset ends. If its whole window lies beyond, that is the batch which a cut would make its last.
func (ps producers) lastSequences(end int64) map[int64]int32 {
	last := make(map[int64]int32, len(ps))
	for id, p := range ps {
		next := p.nextSequence
		if i := slices.IndexFunc(p.batches, func(b producerBatch) bool { return b.baseOffset >= end }); i >= 0 {
			next = p.batches[i].firstSequence
		}
		last[id] = (next - 1) & math.MaxInt32
	}
	return last
}

// written returns the ids of the producers that have a batch in the log, in order.
func (ps producers) written() []int64 {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(ps)), func(id int64) bool { return len(ps[id].batches) == 0 })
}
