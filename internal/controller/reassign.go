package controller

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/kafkaerr"
	"github.com/klamm-io/klamm/internal/metadata"
)

// Reassign moves partitions to other brokers. A partition has both its old and
// its new replicas until the new ones are in sync.
type Reassign struct {
	AllowFactorChange bool
	Targets           []Target
}

// Target is a partition's new replicas, the preferred leader first. Nil cancels a reassignment.
type Target struct {
	PartitionRef
	Replicas []int32
}

// Decide implements Decision.
func (r Reassign) Decide(s State) ([]*metadata.Record, []PartitionResult) {
	e, results := newEdits(s.Image), make([]PartitionResult, len(r.Targets))
	shrunk := map[metadata.ID]bool{}
	for i, target := range r.Targets {
		d, err := e.byName(target.PartitionRef)
		switch {
		case err != nil:
		case target.Replicas == nil:
			err = cancelReassignment(s, d)
		default:
			err = r.begin(s, d, target.Replicas)
		}
		if err == nil {
			// The controller must not give back the replicas that an operator takes away.
			if hasGoal(d.topic) && !shrunk[d.topic.ID] && (target.Replicas == nil || len(target.Replicas) < len(d.old.Replicas)-len(d.old.Removing)) {
				shrunk[d.topic.ID], e.records = true, append(e.records, withoutGoal(d.topic))
			}
			e.save(d)
		}
		results[i] = PartitionResult{target.PartitionRef, err}
	}
	return e.records, results
}

// begin replaces the target of any reassignment under way.
func (r Reassign) begin(s State, d *draft, target []int32) error {
	if err := checkReplicas(s.Image, target); err != nil {
		return err
	}
	if err := checkUndrained(s.Image, without(target, d.Replicas...)); err != nil {
		return err
	}
	if factor := len(d.Replicas) - len(d.Removing); factor != len(target) && !r.AllowFactorChange {
		return kafkaerr.New(kerr.InvalidReplicationFactor, "the replication factor would change from %d to %d, which the request forbids", factor, len(target))
	}
	d.retarget(target)
	return nil
}

func (d *draft) retarget(target []int32) {
	d.Adding, d.Removing = without(target, without(d.Replicas, d.Adding...)...), without(d.Replicas, target...)
	slices.Sort(d.Adding)
	slices.Sort(d.Removing)
	d.Replicas = slices.Concat(target, d.Removing)
}

func cancelReassignment(s State, d *draft) error {
	if !d.Reassigning() {
		return kafkaerr.New(kerr.NoReassignmentInProgress, "the partition is not being reassigned")
	}
	if !slices.ContainsFunc(without(d.Replicas, d.Adding...), d.complete) && !s.Settings.Topic(d.topic.Configs).UncleanLeaderElection {
		return kafkaerr.New(kerr.InvalidReplicaAssignment, "none of the original replicas is known to hold every committed record, so cancelling needs unclean.leader.election.enable")
	}
	d.endReassignment(d.Adding)
	return nil
}
