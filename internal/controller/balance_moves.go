package controller

import (
	"slices"

	"github.com/klamm-io/klamm/internal/controller/balance"
	"github.com/klamm-io/klamm/internal/metadata"
)

// advanceJob ends the moves of a job that are over, and begins the next of a queue.
type advanceJob struct {
	id    uint64
	queue []metadata.BalanceMove
	// lapsed brokers have been down for too long to be waited for as targets.
	lapsed []int32
}

// advance is what an advanceJob did.
type advance struct {
	// taken counts the moves off the front of the queue. failed is set if one of those, or one under way, came to nothing.
	taken  int
	failed bool
	// overruled has the partitions whose move an operator cancelled or replaced.
	overruled []metadata.PartitionKey
	pause     string
}

// mover changes a job and its partitions together.
type mover struct {
	terrain
	*edits
	advance
	edited bool
}

func newMover(s State) *mover { return &mover{terrain: newTerrain(s), edits: newEdits(s.Image)} }

func (m *mover) conclude() []*metadata.Record {
	if !m.edited {
		return nil
	}
	return append(m.records, metadata.BalanceJobRecord(m.job))
}

// Decide implements Decision.
func (r advanceJob) Decide(s State) ([]*metadata.Record, advance) {
	m := newMover(s)
	if m.job.ID != r.id || !m.job.Running() {
		return nil, advance{}
	}
	// A broker that has come back must be away for the whole time again.
	if back := activeAmong(s.Image, m.job.Dead); len(back) > 0 {
		m.job.Dead, m.edited = without(m.job.Dead, back...), true
	}
	copying := m.review(func(p *metadata.Partition, target int32) bool {
		return m.role(target) == balance.Leaving || m.isLost(p, target) || slices.Contains(r.lapsed, target)
	})
	m.pause = m.trouble()
	for _, move := range r.queue[:min(len(r.queue), maxElectionsPerRebalance)] {
		copies := len(without(move.To, move.From...)) > 0
		if copies && copying >= m.settings.MaxMoves || m.pause != "" && !m.rebuilds(move) {
			break
		}
		m.taken++
		if !m.begin(move) {
			m.failed = true
		} else if copies {
			copying++
		}
	}
	return m.conclude(), m.advance
}

// review drops the moves that are over, gives up those with a hopeless target, and counts the rest that can copy.
func (m *mover) review(hopeless func(p *metadata.Partition, target int32) bool) (copying int) {
	var left []metadata.BalanceMove
	for _, move := range m.job.Moves {
		d, err := m.byKey(move.Partition)
		switch {
		case err != nil: // The topic has been deleted.
		case !slices.Equal(without(d.Replicas, d.Removing...), move.To):
			m.overruled, m.failed = append(m.overruled, move.Partition), true
			m.job.GivenUp++
		case !d.Reassigning():
			m.arrive(d, move)
		case slices.ContainsFunc(d.Adding, func(id int32) bool { return hopeless(d.old, id) }) && d.canRetreat(m.MinInSyncReplicas(d.topic)):
			d.endReassignment(d.Adding)
			d.Replicas = move.From
			m.save(d)
			m.failed = true
			m.job.GivenUp++
		default:
			if left = append(left, move); d.Leader != metadata.NoLeader {
				copying++
			}
		}
	}
	m.edited = m.edited || len(left) != len(m.job.Moves)
	m.job.Moves = left
	return copying
}

// canRetreat reports whether the original replicas are all that the partition relies on.
func (d *draft) canRetreat(minInSync int) bool {
	if !slices.ContainsFunc(d.Adding, func(id int32) bool { return d.complete(id) || slices.Contains(d.LastKnown, id) }) {
		return d.Leader != metadata.NoLeader
	}
	return len(without(d.ISR, d.Adding...)) >= d.MinISR(minInSync)
}

// arrive hands the partition to its preferred leader, which an ordinary reassignment leaves for later.
func (m *mover) arrive(d *draft, move metadata.BalanceMove) {
	if slices.Contains(d.ISR, move.To[0]) {
		d.Leader = move.To[0]
	}
	m.save(d)
	m.job.Moved++
	m.job.MovedBytes += move.Bytes
}

// begin reports false if the cluster is no longer as the plan found it.
func (m *mover) begin(move metadata.BalanceMove) bool {
	d, err := m.byKey(move.Partition)
	if err != nil || d.Reassigning() || d.Leader == metadata.NoLeader || !slices.Equal(d.Replicas, move.From) ||
		slices.ContainsFunc(without(move.To, move.From...), func(id int32) bool { return m.role(id) != balance.Open }) {
		return false
	}
	// Unlike an operator's target, this may keep a replica on an unregistered broker, if no other can take it.
	d.retarget(move.To)
	if m.edited = true; d.Reassigning() {
		m.job.Moves = append(m.job.Moves, move)
		m.save(d)
	} else {
		m.arrive(d, move)
	}
	return true
}

// endJob ends the job with an id, or with zero any. A move that cannot safely be
// taken back goes on as an ordinary reassignment.
type endJob struct {
	id     uint64
	halted bool
}

// Decide implements Decision.
func (r endJob) Decide(s State) ([]*metadata.Record, error) {
	m := newMover(s)
	if !m.job.Running() || r.id != 0 && r.id != m.job.ID {
		return nil, nil
	}
	m.review(func(*metadata.Partition, int32) bool { return true })
	m.job.Ended, m.job.Halted, m.job.Moves, m.job.Dead, m.edited = true, r.halted, nil, nil, true
	return m.conclude(), nil
}

// aimJob begins a job, or adds to the aims of the one that is running. Either way the plan is made anew.
type aimJob struct {
	aim metadata.BalanceJob
	// drain and undrain list brokers.
	drain, undrain []int32
}

// Decide implements Decision.
func (r aimJob) Decide(s State) (records []*metadata.Record, _ error) {
	if err := needTiered(s.Image, "balancing"); err != nil {
		return nil, err
	}
	for _, id := range r.drain {
		if s.Image.Broker(id) != nil {
			records = append(records, metadata.DrainedBrokerRecord(id, true))
		}
	}
	for _, id := range r.undrain {
		records = append(records, metadata.DrainedBrokerRecord(id, false))
	}
	job := r.aim
	switch old := s.Image.Balance; {
	case old.Running():
		job = old
		job.Even, job.Drain, job.Auto = old.Even || r.aim.Even, old.Drain || r.aim.Drain, old.Auto && (r.aim.Auto || len(r.undrain) > 0)
		job.Dead = slices.Concat(without(old.Dead, r.aim.Dead...), r.aim.Dead)
		if r.aim.Throttle > 0 {
			job.Throttle = r.aim.Throttle
		}
	case len(r.undrain) > 0:
		return records, nil
	}
	job.ID = s.Image.Version + 1
	return append(records, metadata.BalanceJobRecord(job)), nil
}
