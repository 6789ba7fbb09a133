package controller

import (
	"cmp"
	"slices"

	"github.com/klamm-io/klamm/internal/metadata"
)

// Election is a change of leader. An unclean one may have lost committed records.
type Election struct {
	Topic             string
	Partition, Leader int32
	Unclean           bool
}

// Recover finds leaders, by the replicas' positions, for partitions that have none.
//
// It waits for any eligible replica. With none left, it waits for the positions
// of the last known replicas and of all active ones. If it finds only damaged
// or wiped logs, it waits for every replica that is registered. A topic with
// unclean.leader.election.enable waits for the active replicas alone.
type Recover struct{}

// Decide implements Decision.
func (Recover) Decide(s State) ([]*metadata.Record, []Election) {
	var elections []Election
	e := newEdits(s.Image)
	for d := range e.where(func(p *metadata.Partition) bool { return p.Leader == metadata.NoLeader }) {
		v := newSurvey(s, d)
		leader, safe := v.safeLeader()
		if !safe {
			if len(v.active) == 0 || !v.allReported(v.active) || !s.Settings.Topic(d.topic.Configs).UncleanLeaderElection {
				continue
			}
			leader = v.best(v.active)
		}
		d.recoverWith(leader, safe)
		e.save(d)
		elections = append(elections, Election{d.topic.Name, d.index, d.Leader, !safe})
	}
	return e.records, elections
}

// recoverWith makes a replica's log the partition's. After a safe choice the
// last known replicas still back it up, should it lose unsynced records.
func (d *draft) recoverWith(leader int32, safe bool) {
	if !safe {
		d.forget(d.Replicas...)
	}
	d.setISR([]int32{leader})
}

// survey is what is known of the logs of a partition with no leader.
type survey struct {
	*draft
	registered, active []int32
	positions          map[int32]Position
}

func newSurvey(s State, d *draft) survey {
	v := survey{draft: d, active: activeAmong(s.Image, without(d.Replicas, d.Offline...)), positions: map[int32]Position{}}
	v.registered = filter(d.Replicas, func(id int32) bool { return s.Image.Broker(id) != nil })
	for _, id := range v.registered {
		if at, ok := s.Positions[d.key()][id]; ok && at.BrokerEpoch == s.Image.Broker(id).Epoch && at.LeaderEpoch == d.LeaderEpoch {
			v.positions[id] = at
		}
	}
	return v
}

func (v survey) allReported(ids []int32) bool {
	return !slices.ContainsFunc(ids, func(id int32) bool { return v.condition(id) == logUnknown })
}

// safeLeader returns a leader if waiting for more replicas could bring no better one.
func (v survey) safeLeader() (int32, bool) {
	// The active come first, so that they win ties.
	awaited := slices.Concat(v.active, without(v.LastKnown, v.active...))
	if len(v.Eligible) > 0 || len(v.active) == 0 || !v.allReported(awaited) {
		return metadata.NoLeader, false
	}
	witnesses := filter(v.LastKnown, func(id int32) bool { return !v.positions[id].Damaged })
	if len(witnesses) > 0 {
		witness := v.positions[v.best(witnesses)]
		awaited = filter(awaited, func(id int32) bool { return slices.Contains(witnesses, id) || v.follows(v.positions[id], witness) })
	}
	leader := v.best(awaited)
	// An empty log is a wiped one, unless a witness agrees that nothing was written.
	trusted := v.condition(leader) == logIntact || v.condition(leader) == logEmpty && len(witnesses) > 0
	return leader, slices.Contains(v.active, leader) && (trusted || len(v.active) == len(v.registered))
}

// follows reports whether a log that ranks above the best last known one is
// sure to hold all that the latter has committed. A later last epoch does not
// prove it: a leader can commit records of an old epoch without writing any of
// its own, while a replica that was away keeps records of an epoch in between.
func (v survey) follows(other, witness Position) bool {
	return witness.End == 0 || other.LastEpoch == witness.LastEpoch || other.LastEpoch == v.LeaderEpoch-1
}

// logCondition ranks logs before their positions do.
type logCondition int

const (
	logEmpty logCondition = iota
	logDamaged
	logUnknown
	logIntact
)

func (v survey) condition(id int32) logCondition {
	switch at, reported := v.positions[id]; {
	case !reported:
		return logUnknown
	case at.End == 0:
		return logEmpty
	case at.Damaged:
		return logDamaged
	}
	return logIntact
}

// best returns the first of some replicas with the greatest log.
func (v survey) best(ids []int32) int32 {
	return slices.MaxFunc(ids, func(a, b int32) int {
		p, q := v.positions[a], v.positions[b]
		byEpoch := cmp.Compare(p.LastEpoch, q.LastEpoch)
		// A log that retention has emptied has no last epoch, and all below its end was committed.
		if p.LastEpoch < 0 || q.LastEpoch < 0 {
			byEpoch = 0
		}
		return cmp.Or(cmp.Compare(v.condition(a), v.condition(b)), byEpoch, cmp.Compare(p.End, q.End))
	})
}
