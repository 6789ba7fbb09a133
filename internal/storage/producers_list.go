package storage

import (
	"cmp"
	"slices"
	"time"
)

// ProducerState describes a producer's last write to a log.
type ProducerState struct {
	ID    int64
	Epoch int16
	// LastSequence is -1 if the producer has no batch at its epoch.
	LastSequence  int32
	LastTimestamp int64
	// CoordinatorEpoch is that of the last marker, and OpenOffset the first of the open transaction. Each is -1 if there is none.
	CoordinatorEpoch int32
	OpenOffset       int64
}

// Producers returns the producers whose state has not expired, in order of id.
func (l *Log) Producers() []ProducerState {
	l.mu.Lock()
	defer l.mu.Unlock()
	var states []ProducerState
	for _, id := range l.producers.written() {
		if l.txns.of(id) == nil {
			states = append(states, l.producerState(id, NoOffset))
		}
	}
	if l.txns != nil {
		// A cut can reopen a transaction whose batches lie too far back to be looked for.
		for _, txn := range l.txns.open {
			states = append(states, l.producerState(txn.producerID, txn.first))
		}
		slices.SortFunc(states, func(a, b ProducerState) int { return cmp.Compare(a.ID, b.ID) })
	}
	return states
}

func (l *Log) producerState(id, openOffset int64) ProducerState {
	p := l.producers[id]
	state := ProducerState{
		ID: id, Epoch: l.producerEpoch(id), LastSequence: -1, LastTimestamp: noTimestamp,
		CoordinatorEpoch: p.coordinatorEpoch(), OpenOffset: openOffset,
	}
	if p == nil {
		return state
	}
	// A cut may have taken every batch that was remembered.
	state.LastSequence = p.nextSequence - 1
	lastOffset := NoOffset
	if n := len(p.batches); n > 0 {
		last := p.batches[n-1]
		state.LastSequence, state.LastTimestamp, lastOffset = last.lastSequence, last.timestamp, last.baseOffset
	}
	if p.marker != nil && p.marker.offset > lastOffset {
		state.LastTimestamp = p.marker.timestamp
	}
	return state
}

// ExpireProducers forgets the producers that have not written since a time, and have no transaction open.
func (l *Log) ExpireProducers(idleSince time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for id, p := range l.producers {
		if p.seenMs >= idleSince.UnixMilli() || l.txns.of(id) != nil {
			continue
		}
		if p.marker != nil && l.txns != nil {
			l.txns.expiredMarker = max(l.txns.expiredMarker, p.marker.offset+1)
		}
		delete(l.producers, id)
	}
}

// pinProducers keeps those with open transactions from eviction, after either has been replaced. It needs l.mu.
func (l *Log) pinProducers() {
	for id, p := range l.producers {
		p.inTransaction = l.txns.of(id) != nil
	}
}
