package controller

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/kafkaerr"
	"github.com/klamm-io/klamm/internal/metadata"
)

// maxElectionsPerRebalance bounds the leaderships that one Rebalance moves.
const maxElectionsPerRebalance = 1000

// Rebalance gives leaderships back to preferred leaders that are in sync.
type Rebalance struct{}

// Decide implements Decision.
func (Rebalance) Decide(s State) ([]*metadata.Record, []Election) {
	var elections []Election
	e := newEdits(s.Image)
	for d := range e.where(func(p *metadata.Partition) bool {
		return p.Leader != p.Replicas[0] && slices.Contains(p.ISR, p.Replicas[0])
	}) {
		d.Leader = d.Replicas[0]
		e.save(d)
		elections = append(elections, Election{Topic: d.topic.Name, Partition: d.index, Leader: d.Leader})
		if len(elections) == maxElectionsPerRebalance {
			break
		}
	}
	return e.records, elections
}

// ElectLeaders is an operator's request for preferred leaders or, if Unclean,
// for the best active replica of partitions that have no leader.
type ElectLeaders struct {
	// All stands for every partition. The results then leave out those that need no election.
	Unclean, All bool
	Partitions   []PartitionRef
}

// Decide implements Decision.
func (r ElectLeaders) Decide(s State) ([]*metadata.Record, []PartitionResult) {
	var results []PartitionResult
	e := newEdits(s.Image)
	if r.All {
		for d := range e.where(r.needed) {
			results = append(results, PartitionResult{PartitionRef{d.topic.Name, d.index}, r.elect(s, e, d)})
		}
		return e.records, results
	}
	for _, ref := range r.Partitions {
		d, err := e.byName(ref)
		if err == nil {
			err = r.elect(s, e, d)
		}
		results = append(results, PartitionResult{ref, err})
	}
	return e.records, results
}

func (r ElectLeaders) needed(p *metadata.Partition) bool {
	return p.Leader == metadata.NoLeader || !r.Unclean && p.Leader != p.Replicas[0]
}

func (r ElectLeaders) elect(s State, e *edits, d *draft) error {
	switch {
	case !r.needed(d.old):
		return kafkaerr.New(kerr.ElectionNotNeeded, "broker %d leads the partition already", d.Leader)
	case r.Unclean:
		v := newSurvey(s, d)
		if len(v.active) == 0 {
			return kafkaerr.New(kerr.EligibleLeadersNotAvailable, "no replica of the partition is on an active broker")
		}
		leader, safe := v.safeLeader()
		if !safe {
			leader = v.best(v.active)
		}
		d.recoverWith(leader, safe)
	case slices.Contains(d.ISR, d.Replicas[0]):
		d.Leader = d.Replicas[0]
	default:
		return kafkaerr.New(kerr.PreferredLeaderNotAvailable, "the preferred leader, broker %d, is not in sync", d.Replicas[0])
	}
	e.save(d)
	return nil
}
