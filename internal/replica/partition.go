package replica

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/kafkaerr"
	"github.com/klamm-io/klamm/internal/metadata"
	"github.com/klamm-io/klamm/internal/storage"
)

// AnyEpoch in place of a caller's leader epoch skips the check of it.
const AnyEpoch = storage.NoEpoch

// Partition is this node's replica of one partition.
type Partition struct {
	id      storage.PartitionID
	manager *Manager
	log     *storage.Log

	bytesIn, recordsIn, bytesOut atomic.Int64

	// gate keeps the state from changing while a follower writes to or cuts the log.
	gate gate

	mu sync.Mutex
	// state is nil until this process has registered, and again once the partition has left the node.
	state  *metadata.Partition
	minISR int
	// leader is set while this replica leads, and fetcher while it follows another.
	leader  *leader
	fetcher *fetcher
	// leaderHighWatermark is the last that a follower was told.
	leaderHighWatermark int64
	damaged             bool
	// switching is set while a move holds appends back, and closed after that.
	switching chan struct{}
	// marked is set once this replica has appended a marker.
	marked bool
	bounds Bounds
	// compaction is the log's, as last passed on.
	compaction Compaction
	// tiered is nil unless the topic is.
	tiered   *tiered
	waiters  []*waiter
	watchers []*fetchEntry
}

// ID names the partition.
func (p *Partition) ID() storage.PartitionID { return p.id }

func (p *Partition) key() metadata.PartitionKey {
	return metadata.PartitionKey{Topic: p.id.TopicID, Index: p.id.Partition}
}

// Dir returns the directory that holds the replica.
func (p *Partition) Dir() *storage.Dir { return p.log.Dir() }

// SizeBytes returns the size of the partition's log.
func (p *Partition) SizeBytes() int64 { return p.log.SizeBytes() }

func (p *Partition) attach(log *storage.Log) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.log, p.bounds.HighWatermark = log, max(log.SavedHighWatermark(), 0)
	p.bounds.LastStable = log.LastStable(p.bounds.HighWatermark)
	_, p.damaged = log.Damage()
}

// update takes on a new state and settings. A nil state ends the partition's service.
func (p *Partition) update(state *metadata.Partition, settings *config.Topic, minISR int) {
	tiers := p.arrivingCold(state, settings)
	// Only this goroutine writes what is compared.
	if state == p.state && settings == p.log.Settings() && minISR == p.minISR && tiers == p.cold() {
		return
	}
	p.gate.enter()
	defer p.gate.leave()
	leads := state != nil && state.Leader == p.manager.nodeID && p.joinChain(tiers)
	if leads {
		p.limitBound()
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	old, now := p.state, time.Now()
	p.state, p.minISR = state, minISR
	p.log.Configure(settings)
	p.setCold(tiers)
	p.log.Commit(p.bounds.LastStable)
	p.noteCompaction()
	newEpoch := old == nil || state == nil || old.LeaderEpoch != state.LeaderEpoch
	if leads {
		p.lead(old, newEpoch, now)
	} else {
		p.leader = nil
	}
	p.follow(newEpoch)
	if state != nil && (p.damaged || state.Leader == metadata.NoLeader) || p.hasDirNews() {
		p.manager.reporting.add(p)
	}
	if old != state {
		p.wakeFetches(everyone)
	}
	p.advance(p.log.Offsets())
	p.offerUpload()
}

// countsOnlySynced is for a leader.
func (p *Partition) countsOnlySynced() bool {
	durability := p.log.Settings().Durability
	return durability == config.DurabilityFsync || durability == config.DurabilityAuto && len(p.state.ISR) == 1
}

func (p *Partition) inSync(broker int32) bool { return slices.Contains(p.state.ISR, broker) }

// logChanged is the log's Notify.
func (p *Partition) logChanged() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.log == nil {
		return // The log is still being recovered.
	}
	if p.log.Dir().Err() != nil {
		p.wakeFetches(everyone)
		p.manager.reporting.add(p)
	}
	if _, damaged := p.log.Damage(); damaged && !p.damaged {
		p.damaged = true
		p.manager.reporting.add(p)
	}
	p.noteCompaction()
	p.advance(p.log.Offsets())
}

// checkEpoch refuses a caller that believes in another leader epoch. It needs p.mu.
func (p *Partition) checkEpoch(callerEpoch int32) error {
	switch {
	case p.state == nil:
		return p.notLeader()
	case callerEpoch != AnyEpoch && callerEpoch < p.state.LeaderEpoch:
		return kafkaerr.New(kerr.FencedLeaderEpoch, "partition %s has moved on from leader epoch %d to %d", p.id, callerEpoch, p.state.LeaderEpoch)
	case callerEpoch > p.state.LeaderEpoch:
		return kafkaerr.New(kerr.UnknownLeaderEpoch, "partition %s is at leader epoch %d here, not yet %d", p.id, p.state.LeaderEpoch, callerEpoch)
	}
	return nil
}

// checkLeader refuses a caller unless this replica leads, at the epoch that the caller believes. It needs p.mu.
func (p *Partition) checkLeader(callerEpoch int32) error {
	if err := p.checkEpoch(callerEpoch); err != nil {
		return err
	}
	if p.leader == nil {
		return p.notLeader()
	}
	return p.log.Dir().Err()
}

func (p *Partition) notLeader() error {
	return kafkaerr.New(kerr.NotLeaderForPartition, "this broker does not lead partition %s", p.id)
}

// leadership is what a reader needs to know of a leader at one moment.
type leadership struct {
	Bounds
	epoch      int32
	epochStart int64
}

func (p *Partition) asLeader(callerEpoch int32) (leadership, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if err := p.checkLeader(callerEpoch); err != nil {
		return leadership{}, err
	}
	return leadership{Bounds: p.bounds, epoch: p.state.LeaderEpoch, epochStart: p.leader.epochStart}, nil
}

func (p *Partition) watch(e *fetchEntry) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.watchers = append(p.watchers, e)
}

func (p *Partition) unwatch(e *fetchEntry) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if i := slices.Index(p.watchers, e); i >= 0 {
		p.watchers = slices.Delete(p.watchers, i, i+1)
	}
}

// audience says which waiting fetches a change concerns.
type audience int

const (
	everyone audience = iota
	followersOnly
)

func (p *Partition) wakeFetches(who audience) {
	for _, e := range p.watchers {
		if e.reader == byFollower || who == everyone {
			e.session.noteChanged(e, true)
		}
	}
}
