package controller

import (
	"slices"

	"github.com/klamm-io/klamm/internal/metadata"
)

// draft is the next state of a partition. Its slices are shared with the image,
// so they are replaced and never changed in place.
//
// Every committed record was on all of an in-sync set of at least MinISR
// replicas, and nothing commits while the set is smaller. So whoever leaves it
// then is still complete, and is kept in Eligible, or in LastKnown once it may
// have lost records. The three sets together always cover one that committed
// the last record, less the replicas that are known to be destroyed.
type draft struct {
	metadata.Partition
	topic *metadata.Topic
	index int32
	old   *metadata.Partition
	// newLeaderEpoch and newPartitionEpoch raise an epoch even if nothing calls for it.
	newLeaderEpoch, newPartitionEpoch bool
}

func (d *draft) key() metadata.PartitionKey {
	return metadata.PartitionKey{Topic: d.topic.ID, Index: d.index}
}

// setISR makes those who leave eligible, which lasts only if the set is too small.
func (d *draft) setISR(isr []int32) {
	d.Eligible = without(slices.Concat(d.Eligible, d.ISR), isr...)
	d.LastKnown = without(d.LastKnown, isr...)
	d.ISR = isr
}

// complete reports whether a replica is known to hold every committed record.
func (d *draft) complete(id int32) bool {
	return slices.Contains(d.ISR, id) || slices.Contains(d.Eligible, id)
}

// distrust notes that a replica may have lost the end of its log.
func (d *draft) distrust(id int32) {
	if d.complete(id) {
		d.forget(id)
		d.LastKnown = slices.Concat(d.LastKnown, []int32{id})
	}
}

// forget notes that nothing can be expected of some replicas.
func (d *draft) forget(ids ...int32) {
	d.ISR, d.Eligible, d.LastKnown = without(d.ISR, ids...), without(d.Eligible, ids...), without(d.LastKnown, ids...)
}

// endReassignment drops the replicas that lost out.
func (d *draft) endReassignment(dropped []int32) {
	d.forget(dropped...)
	d.Replicas, d.Adding, d.Removing = without(d.Replicas, dropped...), nil, nil
	d.Offline = without(d.Offline, dropped...)
	d.newLeaderEpoch = d.newLeaderEpoch || len(dropped) > 0
}

// canEndReassignment reports whether the target can stand alone. Beyond Kafka's
// conditions it must have enough replicas in sync to commit, since the
// committed records would otherwise be left on fewer replicas than promised.
func (d *draft) canEndReassignment(minInSync int) bool {
	target, isr := without(d.Replicas, d.Removing...), without(d.ISR, d.Removing...)
	switch {
	case len(without(d.Adding, isr...)) > 0:
		return false
	case len(d.Adding) < len(d.Removing):
		return len(isr) == len(target)
	}
	return len(isr) >= min(minInSync, len(target))
}

// ensureLeader keeps a leader that is in sync, and otherwise takes the first
// replica that is in sync or, failing that, eligible and active.
func (d *draft) ensureLeader(image *metadata.Image) {
	if slices.Contains(d.ISR, d.Leader) {
		return
	}
	d.Leader = metadata.NoLeader
	for _, id := range d.Replicas {
		if len(d.ISR) == 0 && slices.Contains(d.Eligible, id) && image.Broker(id).Active() {
			d.setISR([]int32{id})
		}
		if slices.Contains(d.ISR, id) {
			d.Leader = id
			return
		}
	}
}

// conclude draws the consequences of a change, and reports whether there was any.
func (d *draft) conclude(image *metadata.Image) bool {
	minInSync := image.MinInSyncReplicas(d.topic)
	d.setISR(activeAmong(image, d.ISR))
	d.ensureLeader(image)
	if d.Reassigning() && d.canEndReassignment(minInSync) {
		d.endReassignment(d.Removing)
		d.ensureLeader(image)
	}
	if len(d.ISR) >= d.MinISR(minInSync) {
		d.Eligible, d.LastKnown = nil, nil
	}
	if d.newLeaderEpoch || d.Leader != d.old.Leader {
		d.LeaderEpoch++
	} else if !d.newPartitionEpoch && sameSets(&d.Partition, d.old) {
		return false
	}
	d.PartitionEpoch++
	return true
}

func sameSets(a, b *metadata.Partition) bool {
	return slices.Equal(a.Replicas, b.Replicas) && slices.Equal(a.ISR, b.ISR) &&
		slices.Equal(a.Eligible, b.Eligible) && slices.Equal(a.LastKnown, b.LastKnown) &&
		slices.Equal(a.Adding, b.Adding) && slices.Equal(a.Removing, b.Removing) && slices.Equal(a.Offline, b.Offline)
}

// without returns a copy of ids that lacks the others.
func without(ids []int32, others ...int32) []int32 {
	return filter(ids, func(id int32) bool { return !slices.Contains(others, id) })
}

func activeAmong(image *metadata.Image, ids []int32) []int32 {
	return filter(ids, func(id int32) bool { return image.Broker(id).Active() })
}

func filter(ids []int32, keep func(int32) bool) (kept []int32) {
	for _, id := range ids {
		if keep(id) {
			kept = append(kept, id)
		}
	}
	return kept
}
