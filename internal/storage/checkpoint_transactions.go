package storage

import "github.com/klamm-io/klamm/internal/storage/storagepb"

func (t *transactions) describe() *storagepb.Transactions {
	if t == nil {
		return nil
	}
	saved := &storagepb.Transactions{CommittedOffset: t.committed, AfterDamageOffset: t.afterDamage}
	for _, txn := range t.open {
		saved.Open = append(saved.Open, txn.describe())
	}
	for _, e := range t.ended {
		saved.Ended = append(saved.Ended, &storagepb.Ending{Transaction: e.describe(), MarkerOffset: e.marker, OldestOffset: e.oldest})
	}
	return saved
}

func restoreTransactions(saved *storagepb.Transactions) *transactions {
	if saved == nil {
		return nil
	}
	t := &transactions{committed: saved.GetCommittedOffset(), afterDamage: saved.GetAfterDamageOffset()}
	for _, txn := range saved.GetOpen() {
		t.begin(restoreTransaction(txn))
	}
	for _, e := range saved.GetEnded() {
		t.ended = append(t.ended, ending{restoreTransaction(e.GetTransaction()), e.GetMarkerOffset(), e.GetOldestOffset()})
	}
	return t
}

func (t transaction) describe() *storagepb.Transaction {
	return &storagepb.Transaction{ProducerId: t.producerID, Epoch: int32(t.epoch), FirstOffset: t.first, BeganMs: t.beganMs}
}

func restoreTransaction(saved *storagepb.Transaction) transaction {
	return transaction{producerID: saved.GetProducerId(), epoch: int16(saved.GetEpoch()), first: saved.GetFirstOffset(), beganMs: saved.GetBeganMs()}
}

func (x *aborts) describe() *storagepb.Aborts {
	if x == nil || x.pages+len(x.tail) == 0 && x.oldestOpen == noneOpen && !x.hasDoubt() {
		return nil
	}
	return &storagepb.Aborts{
		Stamp: x.stamp, Pages: int32(x.pages), Tail: appendAborts(nil, x.tail),
		OldestOpenOffset: x.oldestOpen, DoubtFromOffset: x.doubt.from, DoubtToOffset: x.doubt.to,
	}
}

func (l *Log) restoreAborts(s *segment, saved *storagepb.Aborts) {
	if saved == nil {
		return
	}
	x := l.abortsOf(s)
	x.stamp, x.pages, x.syncedPages, x.tail = saved.GetStamp(), int(saved.GetPages()), int(saved.GetPages()), decodeAborts(saved.GetTail())
	x.oldestOpen, x.doubt = saved.GetOldestOpenOffset(), offsetRange{saved.GetDoubtFromOffset(), saved.GetDoubtToOffset()}
	// Where recovery skipped the damage, it also notices when that is mended.
	x.inherited = s.skipped == nil
}

func (m *lastMarker) describe() *storagepb.Marker {
	if m == nil {
		return nil
	}
	return &storagepb.Marker{Offset: m.offset, Timestamp: m.timestamp, CoordinatorEpoch: m.coordinatorEpoch}
}

func restoreMarker(saved *storagepb.Marker) *lastMarker {
	if saved == nil {
		return nil
	}
	return &lastMarker{offset: saved.GetOffset(), timestamp: saved.GetTimestamp(), coordinatorEpoch: saved.GetCoordinatorEpoch()}
}
