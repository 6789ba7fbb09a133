package controller

import (
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/kafkaerr"
	"github.com/klamm-io/klamm/internal/metadata"
)

// noEpoch stands for the epoch of a registration that does not exist.
const noEpoch = -1

// RegisterBroker admits a process that has just started, unfenced.
type RegisterBroker struct {
	// Broker's Epoch, Fenced and Stopping are ignored.
	Broker    metadata.Broker
	ClusterID string
	// CleanEpoch is the epoch at which the broker last stopped with all its data synced, or -1.
	CleanEpoch int64
	// Replaces is the epoch of the registration that the process saw when it started, or -1.
	Replaces int64
	// OldIsGone says that the registered endpoint refuses connections or is the caller's own.
	OldIsGone bool
	// Offline has the replicas that are, or may be, in a directory that has failed.
	// Lost has those that the broker begins afresh, having found them in no directory.
	Offline, Lost []metadata.PartitionKey
}

// Registered is a broker's epoch, or an error.
type Registered struct {
	Epoch int64
	Err   error
}

// Decide implements Decision.
//
// The new process may have lost unsynced records that the old one served, so
// each of its leaderships ends, and it leads again only in a new epoch.
func (r RegisterBroker) Decide(s State) ([]*metadata.Record, Registered) {
	broker, old := r.Broker, s.Image.Broker(r.Broker.ID)
	if r.ClusterID != s.Image.ClusterID {
		return nil, Registered{noEpoch, kafkaerr.New(kerr.InconsistentClusterID,
			"broker %d belongs to cluster %s, and this is cluster %s", broker.ID, r.ClusterID, s.Image.ClusterID)}
	}
	if old != nil && old.Incarnation == broker.Incarnation && old.Incarnation != (metadata.ID{}) {
		return nil, Registered{Epoch: old.Epoch}
	}
	if err := r.check(s.Image, old); err != nil {
		return nil, Registered{noEpoch, err}
	}
	// Versions only rise, so this exceeds every epoch given before.
	broker.Epoch, broker.Fenced, broker.Stopping = int64(s.Image.Version)+1, false, false
	e, err := editsAfter(s.Image, metadata.BrokerRecord(broker))
	if err != nil {
		return nil, Registered{noEpoch, err}
	}
	// The records of single partitions come later, and so override this one.
	e.records = append(e.records, metadata.RenewLeadershipsRecord(broker.ID))
	wiped := old == nil || old.DirectoryID != broker.DirectoryID
	clean := !wiped && r.CleanEpoch == old.Epoch
	offline, lost := keySet(r.Offline), keySet(r.Lost)
	for d := range e.hostedBy(broker.ID) {
		wiped := wiped || lost[d.key()]
		d.setOffline(broker.ID, offline[d.key()])
		switch alone := len(d.Replicas) == 1; {
		case offline[d.key()] && !lost[d.key()]: // It may still have its records, whatever became of the other directories.
		case offline[d.key()]:
			d.forget(broker.ID)
		case d.Leader == broker.ID && (clean && !wiped || alone):
			continue
		case alone:
			d.setISR(d.Replicas)
		case wiped:
			d.forget(broker.ID)
		case !clean:
			d.distrust(broker.ID)
		}
		e.save(d)
	}
	return append(e.records, forgetCleaned(e.image, broker)...), Registered{Epoch: broker.Epoch}
}

func (r RegisterBroker) check(image *metadata.Image, old *metadata.Broker) error {
	id, current := r.Broker.ID, int64(noEpoch)
	if old != nil {
		current = old.Epoch
	}
	switch {
	case id < 0:
		return kafkaerr.New(kerr.InvalidRequest, "a broker's id cannot be negative, and %d is", id)
	case old != nil && !old.Fenced && !r.OldIsGone:
		return kafkaerr.New(kerr.DuplicateBrokerRegistration, "another process is running as broker %d at %s", id, old.PeerAddress())
	case r.Replaces != current:
		return kafkaerr.New(kerr.StaleBrokerEpoch, "broker %d is registered with epoch %d, not the %d that this process saw when it started", id, current, r.Replaces)
	case !reads(r.Broker.MaxLevel, image.Level):
		return kafkaerr.New(kerr.UnsupportedVersion, "the cluster is at %s %d, and broker %d supports up to %d: run a newer release",
			metadata.LevelFeature, image.Level, id, r.Broker.MaxLevel)
	case image.Level < metadata.LevelTiered && (len(r.Offline) > 0 || r.Broker.Cordoned):
		return needDirs(image, "a log directory that is offline or cordoned")
	case image.HasOtherBroker(id):
		return needReplicated(image, "a second broker")
	}
	return nil
}

// UnregisterBroker removes a broker that is gone for good. Partitions keep it
// as a replica until they are reassigned, but no election waits for it.
type UnregisterBroker struct{ ID int32 }

// Decide implements Decision.
func (r UnregisterBroker) Decide(s State) ([]*metadata.Record, error) {
	if s.Image.Broker(r.ID) == nil {
		return nil, kafkaerr.New(kerr.BrokerIDNotRegistered, "broker %d is not registered", r.ID)
	}
	if err := needReplicated(s.Image, "unregistering a broker"); err != nil {
		return nil, err
	}
	e, err := editsAfter(s.Image, metadata.UnregisteredBrokerRecord(r.ID))
	if err != nil {
		return nil, err
	}
	for d := range e.hostedBy(r.ID) {
		d.forget(r.ID)
		e.save(d)
	}
	if rest := e.image.Brokers(); len(rest) > 0 {
		return append(e.records, forgetCleaned(e.image, *rest[0])...), nil
	}
	return e.records, nil
}
