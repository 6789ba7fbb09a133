package controller

import (
	"slices"

	"github.com/klamm-io/klamm/internal/metadata"
)

type modelRecord struct {
	epoch  int32
	serial int
}

// modelReplica is a broker with its replica of the one partition. It acts on
// its own view of the metadata, which may be far behind.
type modelReplica struct {
	id               int32
	epoch            int64
	up, clean, wiped bool
	// lossy lasts from a loss of records until the replica is in a large enough in-sync set again.
	lossy  bool
	log    []modelRecord
	synced int

	view      *metadata.Partition
	minInSync int
	// The rest is a leader's.
	epochStart, highWatermark int
	fetched                   map[int32]modelFetch
	proposal                  *AlterISR
}

type modelFetch struct {
	end   int
	epoch int64
}

func (r *modelReplica) leads() bool { return r.up && r.view.Leader == r.id }

func (r *modelReplica) cut(end int) { r.log, r.synced = r.log[:end:end], min(r.synced, end) }

func commonPrefix(a, b []modelRecord) (n int) {
	for n < min(len(a), len(b)) && a[n] == b[n] {
		n++
	}
	return n
}

func (m *model) refresh(r *modelReplica) {
	p := m.current()
	if r.view == nil || p.LeaderEpoch != r.view.LeaderEpoch {
		r.epochStart, r.highWatermark, r.fetched = len(r.log), 0, map[int32]modelFetch{}
	}
	if r.view == nil || p.PartitionEpoch != r.view.PartitionEpoch {
		r.proposal = nil
	}
	r.view, r.minInSync = p, m.Image.MinInSyncReplicas(m.Image.Topic("t"))
	if !slices.Contains(p.Replicas, r.id) {
		r.cut(0)
	}
}

func (m *model) produce(r *modelReplica) {
	if r.leads() {
		m.serial++
		r.log = append(r.log, modelRecord{r.view.LeaderEpoch, m.serial})
	}
}

func (m *model) fetch(r *modelReplica) {
	if r.view.Leader == metadata.NoLeader || r.leads() || !slices.Contains(r.view.Replicas, r.id) {
		return
	}
	leader := m.replicas[r.view.Leader]
	if !leader.leads() || leader.view.LeaderEpoch != r.view.LeaderEpoch {
		return
	}
	r.cut(commonPrefix(r.log, leader.log))
	r.log = append(r.log, leader.log[len(r.log):min(len(leader.log), len(r.log)+1+m.random.IntN(8))]...)
	leader.fetched[r.id] = modelFetch{m.counted(r), r.epoch}
	m.advance(leader)
}

// counted is how much of a log counts toward the high watermark.
func (m *model) counted(r *modelReplica) int {
	if m.fsync {
		r.synced = len(r.log)
	}
	return len(r.log)
}

func (m *model) advance(r *modelReplica) {
	if !r.leads() || len(r.view.ISR) < r.view.MinISR(r.minInSync) {
		return
	}
	members, end := r.view.ISR, m.counted(r)
	if r.proposal != nil {
		members = slices.Concat(members, each(r.proposal.Changes[0].ISR, func(m ISRMember) int32 { return m.ID }))
	}
	for _, id := range without(members, r.id) {
		end = min(end, r.fetched[id].end)
	}
	r.highWatermark = max(r.highWatermark, end)
	if commonPrefix(r.log[:end], m.committed) < min(end, len(m.committed)) {
		m.fail("broker %d committed records in place of others", r.id)
	}
	if end > len(m.committed) {
		m.committed = slices.Clone(r.log[:end])
	}
}

// propose adds the followers that have caught up, and may drop one.
func (m *model) propose(r *modelReplica, drop int32) {
	if !r.leads() || r.proposal != nil {
		return
	}
	change := ISRChange{Partition: m.key, LeaderEpoch: r.view.LeaderEpoch, PartitionEpoch: r.view.PartitionEpoch}
	for _, id := range r.view.Replicas {
		switch at, fetched := r.fetched[id]; {
		case id == drop && id != r.id:
		case slices.Contains(r.view.ISR, id):
			change.ISR = append(change.ISR, ISRMember{id, noEpoch})
		case fetched && at.end >= max(r.highWatermark, r.epochStart):
			change.ISR = append(change.ISR, ISRMember{id, at.epoch})
		}
	}
	r.proposal = &AlterISR{r.id, r.epoch, []ISRChange{change}}
	m.inFlight = append(m.inFlight, r.proposal)
}

// deliver brings any one proposal to the controller, perhaps long after its sender's death.
func (m *model) deliver() {
	if len(m.inFlight) == 0 {
		return
	}
	i := m.random.IntN(len(m.inFlight))
	proposal := m.inFlight[i]
	m.inFlight = slices.Delete(m.inFlight, i, i+1)
	refused := step(m, *proposal)[0].State == nil
	if r := m.replicas[proposal.Broker]; refused && r.proposal == proposal && r.view.PartitionEpoch == m.current().PartitionEpoch {
		r.proposal = nil
	}
}

func (m *model) reportPosition(r *modelReplica) {
	if r.view.Leader != metadata.NoLeader {
		return
	}
	at := Position{BrokerEpoch: r.epoch, LeaderEpoch: r.view.LeaderEpoch, LastEpoch: -1, End: int64(len(r.log))}
	if len(r.log) > 0 {
		at.LastEpoch = r.log[len(r.log)-1].epoch
	}
	m.setPosition(m.key, r.id, at)
	m.recoveries += len(step(m, Recover{}))
}
