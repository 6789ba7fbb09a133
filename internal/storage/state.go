package storage

import (
	"fmt"

	"google.golang.org/protobuf/proto"

	"github.com/klamm-io/klamm/internal/storage/storagepb"
)

// State is a log's producers and open transactions at one offset. It never
// changes. The zero State has none.
type State struct {
	producers []*storagepb.Producer
	open      []*storagepb.Transaction
}

// MarshalBinary encodes the state as a checkpoint that has nothing else.
func (s State) MarshalBinary() ([]byte, error) { return proto.Marshal(s.describe()) }

// ParseState is the inverse of MarshalBinary.
func ParseState(data []byte) (State, error) {
	saved := new(storagepb.Checkpoint)
	if err := proto.Unmarshal(data, saved); err != nil {
		return State{}, fmt.Errorf("the state of a partition's producers cannot be decoded: %w", err)
	}
	return stateIn(saved), nil
}

func stateIn(saved *storagepb.Checkpoint) State {
	return State{producers: saved.GetProducers(), open: saved.GetTransactions().GetOpen()}
}

func (s State) describe() *storagepb.Checkpoint {
	saved := &storagepb.Checkpoint{Producers: s.producers}
	if len(s.open) > 0 {
		saved.Transactions = &storagepb.Transactions{Open: s.open}
	}
	return saved
}

// restore returns a copy that the caller may change.
func (s State) restore() (producers, *transactions) {
	txns := restoreTransactions(s.describe().GetTransactions())
	return restoreProducers(s.producers, txns), txns
}

func (ps producers) describe() (all []*storagepb.Producer) {
	for _, id := range ps.written() {
		p := ps[id]
		saved := &storagepb.Producer{Id: id, Epoch: int32(p.epoch), SeenMs: p.seenMs, Marker: p.marker.describe()}
		if len(p.batches) == 0 {
			saved.NextSequence = p.nextSequence
		}
		for _, b := range p.batches {
			saved.Batches = append(saved.Batches, &storagepb.ProducerBatch{
				FirstSequence: b.firstSequence, LastSequence: b.lastSequence, BaseOffset: b.baseOffset, Timestamp: b.timestamp,
			})
		}
		all = append(all, saved)
	}
	return all
}

func restoreProducers(all []*storagepb.Producer, txns *transactions) (ps producers) {
	for _, saved := range all {
		p := &producer{epoch: int16(saved.GetEpoch()), seenMs: saved.GetSeenMs(), marker: restoreMarker(saved.GetMarker())}
		p.inTransaction, p.nextSequence = txns.of(saved.GetId()) != nil, saved.GetNextSequence()
		for _, b := range saved.GetBatches() {
			p.add(producerBatch{b.GetFirstSequence(), b.GetLastSequence(), b.GetBaseOffset(), b.GetTimestamp()})
		}
		ps.insert(saved.GetId(), p)
	}
	return ps
}
