package storage

import (
	"math"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/kafkaerr"
	"github.com/klamm-io/klamm/internal/record"
)

// maxOpenTransactions leaves room among maxProducers for those that can be evicted.
const maxOpenTransactions = maxProducers / 2

// Guard is how a log stood for one producer before its coordinator was asked. A
// transactional batch is taken only if no marker that could have ended its
// transaction has been appended since. The zero Guard opens no transaction.
type Guard struct {
	// Open is set if the producer has a transaction open here at this epoch, so nobody need ask.
	Open bool
	// CoordinatorEpoch is that of the producer's last marker, or -1.
	CoordinatorEpoch int32

	taken bool
	end   int64
	cuts  uint64
}

// Guard comes before asking a coordinator whether a producer may write. It fails
// with kerr.InvalidProducerEpoch if the producer has moved on.
func (l *Log) Guard(producerID int64, epoch int16) (Guard, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if err := l.usable(); err != nil {
		return Guard{}, err
	}
	if current := l.producerEpoch(producerID); epoch < current {
		return Guard{}, staleEpoch(producerID, epoch, current)
	}
	txn := l.txns.of(producerID)
	return Guard{Open: txn != nil && txn.epoch == epoch, CoordinatorEpoch: l.producers[producerID].coordinatorEpoch(), taken: true, end: l.offsets.End, cuts: l.cuts}, nil
}

// AllowTransactions raises the directory's format, which the first time takes a sync. The appends
// do that themselves, so it is for a caller that is about to make one under a lock.
func (l *Log) AllowTransactions() error { return l.Dir().raiseFormat(TransactionalFormatVersion) }

// AppendTransactional is Append for a transactional batch. With v2, the rules are
// KIP-890's. A batch with no sequence is a coordinator's own, and may have any size.
func (l *Log) AppendTransactional(b record.Batch, g Guard, v2 bool, now time.Time) (Appended, error) {
	id, sequenced := b.ProducerID(), b.BaseSequence() >= 0
	if !b.Transactional() || b.Control() || id < 0 {
		return Appended{}, kafkaerr.New(kerr.InvalidRecord, "the batch is not a producer's transactional data")
	}
	if err := l.checkSize(b); err != nil && sequenced {
		return Appended{}, err
	}
	if err := l.AllowTransactions(); err != nil {
		return Appended{}, err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if err := l.appendable(); err != nil {
		return Appended{}, err
	}
	var original *producerBatch
	var outOfTurn error
	if sequenced {
		logEnd := l.offsets.End
		if v2 && l.txns.of(id) == nil {
			logEnd = 0 // Each transaction starts at sequence 0, so no history can have been lost.
			if p := l.producers[id]; p != nil && len(p.batches) == 0 {
				p.nextSequence = 0 // The batch that was postponed may not have been the first.
			}
		}
		original, outOfTurn = l.producers.check(b, logEnd)
	}
	if original == nil {
		if err := l.checkTransactional(id, b.ProducerEpoch(), g); err != nil {
			return Appended{}, err
		}
	}
	if outOfTurn != nil {
		return Appended{}, outOfTurn
	}
	return l.appendChecked(b, original, now.UnixMilli())
}

// CheckTransactional returns what AppendTransactional would say of a coordinator's batch.
func (l *Log) CheckTransactional(producerID int64, epoch int16, g Guard) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if err := l.appendable(); err != nil {
		return err
	}
	return l.checkTransactional(producerID, epoch, g)
}

func (l *Log) checkTransactional(id int64, epoch int16, g Guard) error {
	txn := l.txns.of(id)
	switch current := l.producerEpoch(id); {
	case epoch < current:
		return staleEpoch(id, epoch, current)
	case txn != nil && txn.epoch != epoch:
		// One marker would decide both, and might commit what was meant to be aborted.
		return kafkaerr.New(kerr.InvalidTxnState, "producer %d still has a transaction of epoch %d open at offset %d of partition %s, which must be aborted first",
			id, txn.epoch, txn.first, l.id)
	case txn == nil && (!g.taken || g.Open), g.taken && l.mayHaveEnded(id, g):
		return kafkaerr.New(kerr.InvalidTxnState, "the transaction of producer %d has ended in partition %s, or never included it", id, l.id)
	case txn == nil && l.txns != nil && len(l.txns.open) >= maxOpenTransactions:
		return kafkaerr.New(kerr.InvalidTxnState, "partition %s has %d open transactions, which is the limit", l.id, maxOpenTransactions)
	}
	return nil
}

// mayHaveEnded reports whether the transaction that a guard was taken for may be over.
func (l *Log) mayHaveEnded(id int64, g Guard) bool {
	if g.cuts != l.cuts {
		return true
	}
	if p := l.producers[id]; p != nil && p.marker != nil {
		// A v2 marker has the epoch of the next transaction, whose first batch may arrive before it.
		return p.marker.offset >= g.end && !p.marker.v2
	}
	return l.txns != nil && l.txns.expiredMarker > g.end
}

// AppendMarker ends a producer's transaction. The marker is written even if none is open.
func (l *Log) AppendMarker(m record.Marker, v2 bool, now time.Time) (Appended, error) {
	if err := l.AllowTransactions(); err != nil {
		return Appended{}, err
	}
	b := m.Batch(now.UnixMilli())
	l.mu.Lock()
	defer l.mu.Unlock()
	if err := l.checkMarker(m, v2); err != nil {
		return Appended{}, err
	}
	done, err := l.appendChecked(b, nil, now.UnixMilli())
	if err == nil {
		l.producers[m.ProducerID].marker.v2 = v2
	}
	return done, err
}

// CheckMarker returns what AppendMarker would say.
func (l *Log) CheckMarker(m record.Marker, v2 bool) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.checkMarker(m, v2)
}

func (l *Log) checkMarker(m record.Marker, v2 bool) error {
	if err := l.appendable(); err != nil {
		return err
	}
	id := m.ProducerID
	current, txn := l.producerEpoch(id), l.txns.of(id)
	switch known := l.producers[id].coordinatorEpoch(); {
	case id < 0:
		return kafkaerr.New(kerr.InvalidRecord, "a marker has the negative producer id %d", id)
	case m.Epoch < max(current, 0):
		return staleEpoch(id, m.Epoch, max(current, 0))
	case v2 && txn != nil && m.Epoch == current && current != math.MaxInt16:
		// With nothing open it would be a harmless repeat. The last epoch cannot be raised.
		return kafkaerr.New(kerr.InvalidProducerEpoch, "the marker for epoch %d of producer %d is late: its next transaction has begun", m.Epoch, id)
	case m.CoordinatorEpoch < known:
		return kafkaerr.New(kerr.TransactionCoordinatorFenced, "the coordinator of producer %d has moved on from epoch %d to %d", id, m.CoordinatorEpoch, known)
	}
	return nil
}

// producerEpoch returns -1 for an unknown producer. It needs l.mu.
func (l *Log) producerEpoch(id int64) int16 {
	// An open transaction has the epoch of the last batch in the log, which a failed write or a cut may not leave to its producer.
	if txn := l.txns.of(id); txn != nil {
		return txn.epoch
	}
	if p := l.producers[id]; p != nil {
		return p.epoch
	}
	return -1
}

// checkPlain refuses a batch that Append must not take. It needs l.mu.
func (l *Log) checkPlain(b record.Batch) error {
	if b.Transactional() {
		return kafkaerr.New(kerr.InvalidTxnState, "a transactional batch needs its coordinator's consent")
	}
	if txn := l.txns.of(b.ProducerID()); txn != nil {
		return kafkaerr.New(kerr.InvalidTxnState, "producer %d has a transaction open at offset %d, and sent a batch that is not part of it", txn.producerID, txn.first)
	}
	return nil
}
