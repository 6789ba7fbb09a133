package controller

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/kafkaerr"
	"github.com/klamm-io/klamm/internal/metadata"
)

// AlterISR is a leader's proposal of new in-sync sets.
type AlterISR struct {
	Broker      int32
	BrokerEpoch int64
	Changes     []ISRChange
}

// ISRChange replaces the in-sync set of the state with the given epochs. An
// unchanged set raises the partition epoch too, which defeats any earlier
// proposal that is still on its way.
type ISRChange struct {
	Partition                   metadata.PartitionKey
	LeaderEpoch, PartitionEpoch int32
	ISR                         []ISRMember
}

// ISRMember is a replica and the broker epoch with which it fetched. One that
// is in sync already may have the epoch -1.
type ISRMember struct {
	ID    int32
	Epoch int64
}

// AlteredISR is a partition's new state, or an error. It is both if the change
// completed a reassignment that removed the leader: NEW_LEADER_ELECTED is no refusal.
type AlteredISR struct {
	State *metadata.Partition
	Err   error
}

// Decide implements Decision.
func (r AlterISR) Decide(s State) ([]*metadata.Record, []AlteredISR) {
	if err := checkBrokerEpoch(s.Image, r.Broker, r.BrokerEpoch); err != nil {
		return nil, slices.Repeat([]AlteredISR{{Err: err}}, len(r.Changes))
	}
	e, results := newEdits(s.Image), make([]AlteredISR, len(r.Changes))
	for i, c := range r.Changes {
		results[i].State, results[i].Err = c.decide(e, r.Broker)
	}
	return e.records, results
}

func (c ISRChange) decide(e *edits, leader int32) (*metadata.Partition, error) {
	d, err := e.byKey(c.Partition)
	if err != nil {
		return nil, err
	}
	if err := c.checkEpochs(d, leader); err != nil {
		return nil, err
	}
	isr, err := c.members(e.image, d)
	if err != nil {
		return nil, err
	}
	d.setISR(isr)
	d.newPartitionEpoch = true
	e.save(d)
	if d.Leader != leader {
		return &d.Partition, kafkaerr.New(kerr.NewLeaderElected, "the change completed a reassignment, and broker %d now leads", d.Leader)
	}
	return &d.Partition, nil
}

func (c ISRChange) checkEpochs(d *draft, leader int32) error {
	switch {
	case c.LeaderEpoch > d.LeaderEpoch || c.PartitionEpoch > d.PartitionEpoch:
		return kafkaerr.New(kerr.NotController, "the leader has seen a later state of the partition than this controller")
	case c.LeaderEpoch < d.LeaderEpoch:
		return kafkaerr.New(kerr.FencedLeaderEpoch, "the leader epoch is %d, not %d", d.LeaderEpoch, c.LeaderEpoch)
	case leader != d.Leader:
		return kafkaerr.New(kerr.InvalidRequest, "broker %d does not lead the partition", leader)
	case c.PartitionEpoch < d.PartitionEpoch:
		return kafkaerr.New(kerr.InvalidUpdateVersion, "the partition epoch is %d, not %d", d.PartitionEpoch, c.PartitionEpoch)
	}
	return nil
}

func (c ISRChange) members(image *metadata.Image, d *draft) (isr []int32, err error) {
	for _, m := range c.ISR {
		if !slices.Contains(d.Replicas, m.ID) || slices.Contains(isr, m.ID) {
			return nil, kafkaerr.New(kerr.InvalidRequest, "broker %d is no replica, or is named twice", m.ID)
		}
		isr = append(isr, m.ID)
	}
	if !slices.Contains(isr, d.Leader) {
		return nil, kafkaerr.New(kerr.InvalidRequest, "the in-sync set lacks the leader")
	}
	for _, m := range c.ISR {
		switch b := image.Broker(m.ID); {
		case !b.Active():
			return nil, kafkaerr.New(kerr.IneligibleReplica, "broker %d is fenced, stopping or not registered", m.ID)
		case slices.Contains(d.Offline, m.ID):
			return nil, kafkaerr.New(kerr.IneligibleReplica, "the replica on broker %d is in a directory that is offline", m.ID)
		case m.Epoch != b.Epoch && (m.Epoch != noEpoch || !slices.Contains(d.ISR, m.ID)):
			return nil, kafkaerr.New(kerr.IneligibleReplica, "broker %d is registered with epoch %d, not %d", m.ID, b.Epoch, m.Epoch)
		}
	}
	return isr, nil
}

// ReportDamage says that a broker's logs of some partitions are damaged. Each
// replica ceases to count as complete, in a new leader epoch, so that no
// proposal on its way can bring it back. The last complete replica stays as it
// is, since no other can replace what it has. Partitions that the broker does
// not host are skipped.
type ReportDamage struct {
	Broker      int32
	BrokerEpoch int64
	Partitions  []metadata.PartitionKey
}

// Decide implements Decision.
func (r ReportDamage) Decide(s State) ([]*metadata.Record, error) {
	if err := checkBrokerEpoch(s.Image, r.Broker, r.BrokerEpoch); err != nil {
		return nil, err
	}
	e := newEdits(s.Image)
	for _, key := range r.Partitions {
		d, err := e.byKey(key)
		if err != nil || !slices.Contains(d.Replicas, r.Broker) || d.complete(r.Broker) && len(d.ISR)+len(d.Eligible) == 1 {
			continue
		}
		d.forget(r.Broker)
		d.newLeaderEpoch = true
		e.save(d)
	}
	return e.records, nil
}
