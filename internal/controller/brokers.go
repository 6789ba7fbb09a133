package controller

import (
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/kafkaerr"
	"github.com/klamm-io/klamm/internal/metadata"
)

// FenceBroker takes a broker for dead: it leads nothing and is in sync nowhere.
type FenceBroker struct {
	ID    int32
	Epoch int64
}

// Decide implements Decision.
func (r FenceBroker) Decide(s State) ([]*metadata.Record, error) {
	return changeBroker(s.Image, r.ID, r.Epoch, func(b *metadata.Broker) { b.Fenced = true })
}

// UnfenceBroker takes back a fenced broker, unless it has asked to stop.
type UnfenceBroker struct {
	ID    int32
	Epoch int64
}

// Decide implements Decision.
func (r UnfenceBroker) Decide(s State) ([]*metadata.Record, error) {
	return changeBroker(s.Image, r.ID, r.Epoch, func(b *metadata.Broker) { b.Fenced = b.Fenced && b.Stopping })
}

// StopBroker hands over the work of a broker that is about to stop. A cluster's
// only broker keeps its leaderships, which spares it a record for every
// partition now and another at its next start.
type StopBroker struct {
	ID    int32
	Epoch int64
}

// Decide implements Decision.
func (r StopBroker) Decide(s State) ([]*metadata.Record, error) {
	return changeBroker(s.Image, r.ID, r.Epoch, func(b *metadata.Broker) { b.Stopping = true })
}

// changeBroker does nothing at LevelSingleBroker, whose broker is always in service.
func changeBroker(image *metadata.Image, id int32, epoch int64, change func(*metadata.Broker)) ([]*metadata.Record, error) {
	if err := checkBrokerEpoch(image, id, epoch); err != nil || image.Level < metadata.LevelReplicated {
		return nil, err
	}
	old := image.Broker(id)
	broker := *old
	change(&broker)
	if broker.Fenced == old.Fenced && broker.Stopping == old.Stopping {
		return nil, nil
	}
	e, err := editsAfter(image, metadata.BrokerRecord(broker))
	if err != nil {
		return nil, err
	}
	if !broker.Stopping || image.HasOtherBroker(id) {
		for d := range e.hostedBy(id) {
			e.save(d)
		}
	}
	return e.records, nil
}

func checkBrokerEpoch(image *metadata.Image, id int32, epoch int64) error {
	switch b := image.Broker(id); {
	case b == nil:
		return kafkaerr.New(kerr.StaleBrokerEpoch, "broker %d is not registered", id)
	case b.Epoch != epoch:
		return kafkaerr.New(kerr.StaleBrokerEpoch, "broker %d is registered with epoch %d, not %d", id, b.Epoch, epoch)
	}
	return nil
}

// ReportCleaned says that a broker holds no data of the topics that the image
// with a version had deleted.
type ReportCleaned struct {
	Broker  int32
	Epoch   int64
	Through uint64
}

// Decide implements Decision. The result says whether the report was news.
func (r ReportCleaned) Decide(s State) ([]*metadata.Record, bool) {
	old := s.Image.Broker(r.Broker)
	if old == nil || old.Epoch != r.Epoch || r.Through <= old.CleanedThrough {
		return nil, false
	}
	broker := *old
	broker.CleanedThrough = r.Through
	return append([]*metadata.Record{metadata.BrokerRecord(broker)}, forgetCleaned(s.Image, broker)...), true
}

// forgetCleaned drops the tombstones that neither a broker nor the image's others need any more.
func forgetCleaned(image *metadata.Image, broker metadata.Broker) []*metadata.Record {
	if image.TombstoneCount() == 0 {
		return nil
	}
	through := broker.CleanedThrough
	for _, other := range image.Brokers() {
		if other.ID != broker.ID {
			through = min(through, other.CleanedThrough)
		}
	}
	return []*metadata.Record{metadata.ForgetDeletedTopicsRecord(through)}
}
