package controller

import (
	"github.com/klamm-io/klamm/internal/metadata"
)

// RegisterBroker admits a process that has just started. Its Epoch is ignored.
type RegisterBroker metadata.Broker

// Decide implements Decision. The result is the broker's new epoch.
//
// The new process may have lost unsynced records that the old one served, so
// each of its leaderships gets a new epoch, by which clients detect that.
func (r RegisterBroker) Decide(s State) ([]*metadata.Record, int64) {
	broker := metadata.Broker(r)
	// Versions only rise, so this exceeds every epoch given before.
	broker.Epoch = int64(s.Image.Version) + 1
	return append(updateBroker(s.Image, broker), metadata.RenewLeadershipsRecord(broker.ID)), broker.Epoch
}

// ReportCleaned says that a broker holds no data of the topics that the image
// with a version had deleted.
type ReportCleaned struct {
	Broker  int32
	Through uint64
}

// Decide implements Decision. The result says whether the report was news.
func (r ReportCleaned) Decide(s State) ([]*metadata.Record, bool) {
	old := s.Image.Broker(r.Broker)
	if old == nil || r.Through <= old.CleanedThrough {
		return nil, false
	}
	broker := *old
	broker.CleanedThrough = r.Through
	return updateBroker(s.Image, broker), true
}

// updateBroker stores a registration and drops the tombstones that no broker needs any more.
func updateBroker(image *metadata.Image, broker metadata.Broker) []*metadata.Record {
	records := []*metadata.Record{metadata.BrokerRecord(broker)}
	if image.TombstoneCount() == 0 {
		return records
	}
	through := broker.CleanedThrough
	for _, other := range image.Brokers() {
		if other.ID != broker.ID {
			through = min(through, other.CleanedThrough)
		}
	}
	return append(records, metadata.ForgetDeletedTopicsRecord(through))
}
