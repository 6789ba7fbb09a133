package storage

import (
	"math"
	"slices"
	"sort"

	"github.com/klamm-io/klamm/internal/record"
)

// noneOpen stands for the first offset of the oldest open transaction when there is none.
const noneOpen int64 = math.MaxInt64

// transaction is one producer's, from its first batch in a log on.
type transaction struct {
	producerID, first int64
	// beganMs is the broker's time.
	beganMs int64
	epoch   int16
}

// ending is a transaction with its marker.
type ending struct {
	transaction
	marker int64
	// oldest is the first offset of the oldest transaction that was open just before the marker.
	oldest int64
}

// transactions is what a log's readers must wait for. It is apart from the
// producers, which may be forgotten. A log that has seen none has nil.
type transactions struct {
	// open is in order of first offset, and firsts finds a producer's in it.
	open   []transaction
	firsts map[int64]int64
	// ended is in order of marker, and has those whose marker is not below committed.
	ended     []ending
	committed int64
	// afterDamage is the end of the last stretch of the log that could not be replayed.
	afterDamage int64
	// expiredMarker is the offset after the latest marker whose producer has expired.
	expiredMarker int64
}

func (t *transactions) position(first int64) int {
	return sort.Search(len(t.open), func(i int) bool { return t.open[i].first >= first })
}

// of returns a producer's open transaction, valid until the next change, or nil.
func (t *transactions) of(producerID int64) *transaction {
	if t == nil {
		return nil
	}
	if first, open := t.firsts[producerID]; open {
		return &t.open[t.position(first)]
	}
	return nil
}

func (t *transactions) oldest() int64 {
	if t == nil || len(t.open) == 0 {
		return noneOpen
	}
	return t.open[0].first
}

// begin opens a transaction, unless its producer has one.
func (t *transactions) begin(txn transaction) {
	at := t.position(txn.first)
	if t.of(txn.producerID) != nil || at < len(t.open) && t.open[at].first == txn.first {
		return
	}
	if t.firsts == nil {
		t.firsts = map[int64]int64{}
	}
	t.open, t.firsts[txn.producerID] = slices.Insert(t.open, at, txn), txn.first
}

// apply notes a transactional batch, which is whole if it is a marker, and
// returns the index entry of a transaction that it aborts.
func (t *transactions) apply(b record.Batch, nowMs int64) (entry abortEntry, aborts bool) {
	id := b.ProducerID()
	txn := t.of(id)
	if !b.Control() {
		switch {
		case txn != nil:
			txn.epoch = b.ProducerEpoch()
		case b.Count() > 0: // Compaction empties a batch only once it is decided, and its marker may be gone.
			t.begin(transaction{producerID: id, first: b.BaseOffset(), beganMs: nowMs, epoch: b.ProducerEpoch()})
		}
		return abortEntry{}, false
	}
	m, intact := b.Marker()
	if txn == nil || !intact && b.Count() > 0 {
		return abortEntry{}, false
	}
	first, at := txn.first, t.position(txn.first)
	t.ended = append(t.ended, ending{*txn, b.BaseOffset(), t.oldest()})
	t.open = slices.Delete(t.open, at, at+1)
	delete(t.firsts, id)
	// An emptied marker has no records left to hide, and would not tell a consumer where to stop hiding.
	return abortEntry{Aborted{id, first, b.BaseOffset()}, min(t.oldest(), b.NextOffset())}, intact && !m.Commit
}

// endedBelow counts the endings whose marker is below an offset.
func (t *transactions) endedBelow(offset int64) int {
	return sort.Search(len(t.ended), func(i int) bool { return t.ended[i].marker >= offset })
}

// commit forgets the endings below a high watermark.
func (t *transactions) commit(highWatermark int64) {
	if t == nil || highWatermark <= t.committed {
		return
	}
	if t.ended, t.committed = t.ended[t.endedBelow(highWatermark):], highWatermark; len(t.ended) == 0 {
		t.ended = nil
	}
}

// passDamage gives up the open transactions, whose markers may lie in a stretch
// that cannot be read. Left open, each would share the fate of its producer's
// next. It returns the offsets whose records are now of unknown outcome.
func (t *transactions) passDamage(damaged offsetRange) offsetRange {
	if t == nil {
		return offsetRange{}
	}
	doubt := offsetRange{t.oldest(), damaged.from}
	t.open, t.firsts, t.afterDamage = nil, nil, max(t.afterDamage, damaged.to)
	return doubt
}

// LastStable returns the offset below which every transaction has a marker below
// highWatermark, held within the log's start and highWatermark. Markers below the
// saved high watermark count in any case.
func (l *Log) LastStable(highWatermark int64) int64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.lastStable(highWatermark)
}

// lastStable needs l.mu.
func (l *Log) lastStable(highWatermark int64) int64 {
	t := l.txns
	if t == nil {
		return highWatermark
	}
	oldest := t.oldest()
	if n := t.endedBelow(highWatermark); n < len(t.ended) {
		oldest = t.ended[n].oldest
	}
	return min(max(oldest, l.offsets.Start), highWatermark)
}

// OpenTransactions counts the transactions that have no marker yet, and gives
// the broker's time of the first batch of the oldest, or 0.
func (l *Log) OpenTransactions() (count int, oldestMs int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.txns.oldest() == noneOpen {
		return 0, 0
	}
	return len(l.txns.open), l.txns.open[0].beganMs
}

// accountTransactional is the part of account for a log that has transactions.
func (l *Log) accountTransactional(s *segment, b record.Batch, nowMs int64) {
	if l.txns == nil {
		l.txns = &transactions{committed: l.highWatermark}
	}
	if id := b.ProducerID(); id >= 0 {
		if b.Transactional() {
			if entry, aborts := l.txns.apply(b, nowMs); aborts {
				l.abortsOf(s).add(l.dir.files, entry)
			}
		}
		if p := l.producers[id]; p != nil {
			p.inTransaction = l.txns.of(id) != nil
		}
	}
	l.noteOldestOpen(s, l.txns.oldest())
}
