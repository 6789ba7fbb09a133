package storage

import (
	"errors"
	"math"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/record"
	"github.com/klamm-io/klamm/internal/storage/compact"
)

// abortedWindow is how many offsets' aborted transactions a cleaning holds at a time.
const abortedWindow = 1 << 16

// outcomes tells a cleaning which batches below the last stable offset were aborted.
type outcomes struct {
	log *Log
	// byProducer has the aborted transactions that overlap the offsets from one up to another, in order.
	from, to   int64
	byProducer map[int64][]Aborted
}

// isAborted is quickest for batches in order of offset.
func (o *outcomes) isAborted(b record.Batch) (bool, error) {
	if !b.Transactional() || b.Control() {
		return false, nil
	}
	// The batch may begin below the log's start.
	id, offset := b.ProducerID(), b.LastOffset()
	if offset < o.from || offset >= o.to {
		all, err := o.log.Aborted(nil, offset, offset+abortedWindow)
		if errors.Is(err, kerr.OffsetOutOfRange) {
			return false, errTrimmed
		} else if err != nil {
			return false, err
		}
		o.to, o.byProducer = offset+abortedWindow, map[int64][]Aborted{}
		for _, a := range all {
			o.byProducer[a.ProducerID] = append(o.byProducer[a.ProducerID], a)
		}
	}
	o.from = offset
	left := o.byProducer[id]
	for len(left) > 0 && left[0].MarkerOffset < offset {
		left = left[1:]
		o.byProducer[id] = left
	}
	return len(left) > 0 && left[0].FirstOffset <= offset, nil
}

// lastWrites describes each producer's last marker, and its last batch below an
// offset. If its whole window lies beyond, that is the batch which a cut would make its last.
func (ps producers) lastWrites(end int64) map[int64]compact.Producer {
	all := make(map[int64]compact.Producer, len(ps))
	for id, p := range ps {
		next := p.nextSequence
		if i := slices.IndexFunc(p.batches, func(b producerBatch) bool { return b.baseOffset >= end }); i >= 0 {
			next = p.batches[i].firstSequence
		}
		last := compact.Producer{Epoch: p.epoch, LastSequence: (next - 1) & math.MaxInt32, MarkerOffset: NoOffset}
		if p.marker != nil {
			last.MarkerOffset = p.marker.offset
		}
		all[id] = last
	}
	return all
}
