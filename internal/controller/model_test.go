package controller

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/metadata"
)

const (
	modelSeeds, modelSteps    = 400, 4000
	modelBrokers, modelFactor = 4, 3
)

// model runs one partition through random faults that stay within the promise:
// any number of power cuts under fsync, and otherwise fewer replicas than
// min.insync.replicas losing records at a time.
type model struct {
	*script
	seed   uint64
	random *rand.Rand
	fsync  bool
	// floor is the lowest min.insync.replicas that the topic ever has.
	floor              int
	key                metadata.PartitionKey
	replicas           []*modelReplica
	inFlight           []*AlterISR
	committed          []modelRecord
	serial, recoveries int
}

func TestNothingCommittedIsLostAndEveryPartitionRecovers(t *testing.T) {
	var committed, recoveries int
	base := newScript(t, metadata.MaxLevel)
	for seed := range uint64(modelSeeds) {
		m := newModel(t, base.State, seed)
		calm := 1
		for i := range modelSteps {
			// Storms of faults alternate with spells in which records commit.
			if i%50 == 0 {
				calm = []int{4, 20, 100, 100}[m.random.IntN(4)]
			}
			if r := m.replicas[m.random.IntN(modelBrokers)]; m.random.IntN(calm) == 0 {
				m.disturb(r)
			} else {
				m.work(r)
			}
		}
		committed, recoveries = committed+len(m.committed), recoveries+m.recoveries
		m.heal()
	}
	if committed < 10*modelSeeds || recoveries < modelSeeds {
		t.Errorf("the runs were too quiet to prove much: %d records and %d recoveries", committed, recoveries)
	}
}

func newModel(t *testing.T, state State, seed uint64) *model {
	m := &model{script: &script{t: t, State: state}, seed: seed, random: rand.New(rand.NewPCG(seed, 0)), fsync: seed%4 == 0}
	m.Positions, m.floor = map[metadata.PartitionKey]map[int32]Position{}, []int{1, 2, 2, 2, 3}[seed%5]
	for id := range int32(modelBrokers) {
		m.replicas = append(m.replicas, &modelReplica{id: id, up: true, epoch: decide(m.script, m.restart(id)).Epoch})
	}
	m.key.Topic = decide(m.script, CreateTopics{Topics: []NewTopic{{Name: "t", Partitions: 1, ReplicationFactor: modelFactor}}})[0].Topic.ID
	m.setMinInSync(m.floor)
	for _, r := range m.replicas {
		m.refresh(r)
	}
	return m
}

func (m *model) current() *metadata.Partition { return m.Image.Topic("t").Partitions[0] }

func (m *model) fail(format string, args ...any) {
	history := strings.Split(m.out.String(), "\n")
	m.t.Fatalf("seed %d: %s, after\n%s", m.seed, fmt.Sprintf(format, args...), strings.Join(history[max(len(history)-90, 0):], "\n"))
}

// step makes a decision and checks what must always hold.
func step[R any](m *model, request Decision[R]) R {
	before := m.current()
	result := decide(m.script, request)
	p := m.current()
	if p == before {
		return result
	}
	fmt.Fprintf(&m.out, "%T: %s\n", request, describe(p))
	sets := slices.Concat(p.ISR, p.Eligible, p.LastKnown)
	enough := len(p.ISR) >= p.MinISR(m.Image.MinInSyncReplicas(m.Image.Topic("t")))
	switch {
	case p.Leader != metadata.NoLeader && !slices.Contains(p.ISR, p.Leader), p.Leader == metadata.NoLeader && len(p.ISR) > 0:
		m.fail("the leader does not match the in-sync set")
	case distinct(sets) != len(sets) || len(without(sets, p.Replicas...)) > 0:
		m.fail("the sets overlap, or hold a stranger")
	case len(activeAmong(m.Image, p.ISR)) != len(p.ISR):
		m.fail("an inactive broker is in sync")
	case enough && len(sets) > len(p.ISR):
		m.fail("records can commit without an eligible or last known replica")
	case p.PartitionEpoch <= before.PartitionEpoch || p.LeaderEpoch < before.LeaderEpoch || p.Leader != before.Leader && p.LeaderEpoch == before.LeaderEpoch:
		m.fail("an epoch did not rise")
	}
	for _, r := range m.replicas {
		// The controller cannot know what a broker that is down has lost.
		if r.up && (slices.Contains(p.ISR, r.id) || slices.Contains(p.Eligible, r.id)) && commonPrefix(r.log, m.committed) < len(m.committed) {
			m.fail("broker %d may lead, and lacks committed records", r.id)
		}
		if r.up && enough && slices.Contains(p.ISR, r.id) {
			r.lossy = false
		}
	}
	return result
}

func (m *model) work(r *modelReplica) {
	if !r.up {
		if m.random.IntN(4) == 0 {
			m.start(r)
		}
		return
	}
	switch n := m.random.IntN(16); {
	case n < 3:
		m.refresh(r)
	case n < 5:
		m.produce(r)
	case n < 10:
		m.fetch(r)
		m.advance(r)
	case n < 12:
		m.propose(r, -1)
	case n < 14:
		m.deliver()
	case n < 15:
		m.reportPosition(r)
	default:
		_ = step(m, UnfenceBroker{r.id, r.epoch})
	}
}

func (m *model) disturb(r *modelReplica) {
	switch m.random.IntN(14) {
	case 0, 1:
		_ = step(m, FenceBroker{r.id, r.epoch})
	case 2, 3:
		m.crash(r)
	case 4:
		if m.random.IntN(2) == 0 {
			for _, r := range m.replicas {
				m.crash(r)
			}
		}
	case 5:
		if r.up && m.random.IntN(2) == 0 {
			_ = step(m, StopBroker{r.id, r.epoch})
		}
		r.clean = r.clean || r.up
		r.up, r.synced = false, len(r.log)
	case 6:
		if m.mayLose(r) {
			r.up, r.wiped, r.lossy = false, true, true
			r.cut(0)
		}
	case 7:
		m.damage(r)
	case 8, 9:
		m.propose(r, m.random.Int32N(modelBrokers))
	case 10:
		step(m, Rebalance{})
	case 11:
		m.setMinInSync(m.floor + m.random.IntN(2))
	case 12:
		target := each(m.random.Perm(modelBrokers)[:modelFactor], func(id int) int32 { return int32(id) })
		step(m, Reassign{Targets: []Target{{PartitionRef{"t", 0}, target}}})
	case 13:
		// To cancel is to destroy the new replicas, so enough others must be in sync.
		if p := m.current(); len(without(p.ISR, p.Adding...)) >= m.floor {
			step(m, Reassign{Targets: []Target{{PartitionRef: PartitionRef{"t", 0}}}})
		}
	}
}

func (m *model) setMinInSync(n int) {
	step(m, AlterConfigs{Changes: []ConfigChange{{
		Resource: Resource{kmsg.ConfigResourceTypeTopic, "t"}, Settings: []Setting{{metadata.MinInSyncReplicasKey, new(strconv.Itoa(n))}},
	}}})
}

func (m *model) mayLose(r *modelReplica) bool {
	return r.lossy || countBy(m.replicas, func(r *modelReplica) bool { return r.lossy })[true]+1 < m.floor
}

func (m *model) crash(r *modelReplica) {
	if r.up && (m.fsync || m.mayLose(r)) {
		r.cut(r.synced + m.random.IntN(len(r.log)-r.synced+1))
		r.lossy = r.lossy || !m.fsync
	}
	r.up = false
}

func (m *model) damage(r *modelReplica) {
	if !r.up || !m.mayLose(r) {
		return
	}
	_ = step(m, ReportDamage{r.id, r.epoch, []metadata.PartitionKey{m.key}})
	if p := m.current(); !slices.Contains(slices.Concat(p.ISR, p.Eligible), r.id) {
		r.cut(m.random.IntN(len(r.log) + 1))
		r.lossy = true
		m.refresh(r)
	}
}

func (m *model) start(r *modelReplica) {
	request := m.restart(r.id)
	if r.clean {
		request.CleanEpoch = r.epoch
	}
	if r.wiped {
		request.Broker.DirectoryID = request.Broker.Incarnation
	}
	r.up, r.clean, r.wiped, r.view = true, false, false, nil
	r.epoch = step(m, request).Epoch
	m.refresh(r)
}

// heal ends the faults, after which every replica must come back into sync.
func (m *model) heal() {
	for range 200 {
		for _, r := range m.replicas {
			if !r.up {
				m.start(r)
			}
			_ = step(m, UnfenceBroker{r.id, r.epoch})
			m.refresh(r)
			m.reportPosition(r)
			m.fetch(r)
			m.propose(r, -1)
			m.deliver()
		}
		if p := m.current(); len(p.ISR) == len(p.Replicas) && !p.Reassigning() {
			return
		}
	}
	m.fail("the partition did not recover")
}
