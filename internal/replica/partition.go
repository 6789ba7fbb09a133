package replica

import (
	"slices"
	"sync"
	"sync/atomic"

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

	mu sync.Mutex
	// state is nil until this process has registered, and again once the partition is deleted.
	state *metadata.Partition
	// epochStart is the log's end when this leadership began.
	epochStart int64
	// acknowledged is the end of the writes that were answered without waiting to commit.
	acknowledged int64
	bounds       Bounds
	waiters      []*waiter
	watchers     []*fetchEntry
}

// Bounds are the offsets between which a consumer can read.
type Bounds struct {
	Start, HighWatermark int64
}

// ID names the partition.
func (p *Partition) ID() storage.PartitionID { return p.id }

// SizeBytes returns the size of the partition's log.
func (p *Partition) SizeBytes() int64 { return p.log.SizeBytes() }

func (p *Partition) attach(log *storage.Log) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.log = log
}

// update takes on a new state and settings. A nil state ends the partition's service.
func (p *Partition) update(state *metadata.Partition, settings *config.Topic) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if state == p.state && settings == p.log.Settings() {
		return
	}
	old := p.state
	p.state = state
	p.log.Configure(settings)
	if p.leads() {
		p.epochStart = p.log.BeginEpoch(state.LeaderEpoch)
		if p.countsOnlySynced() {
			p.log.RequestSync()
		}
	}
	if old != state {
		p.wakeFetches()
	}
	p.advance(p.log.Offsets())
}

func (p *Partition) leads() bool { return p.state != nil && p.state.Leader == p.manager.nodeID }

func (p *Partition) countsOnlySynced() bool {
	durability := p.log.Settings().Durability
	return durability == config.DurabilityFsync || durability == config.DurabilityAuto && len(p.state.ISR) == 1
}

// logChanged is the log's Notify.
func (p *Partition) logChanged() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.log == nil {
		return // The log is still being recovered.
	}
	if p.manager.dir.Err() != nil {
		p.wakeFetches()
	}
	p.advance(p.log.Offsets())
}

// advance brings the bounds up to date with the log, and wakes whoever waits for that. It needs p.mu.
func (p *Partition) advance(log storage.Offsets) {
	next := Bounds{Start: log.Start, HighWatermark: max(p.bounds.HighWatermark, log.Start)}
	if p.leads() {
		counted := log.End
		if p.countsOnlySynced() {
			counted = log.Synced
		}
		next.HighWatermark = max(next.HighWatermark, counted)
	}
	if next != p.bounds {
		p.bounds = next
		p.wakeFetches()
	}
	if len(p.waiters) > 0 {
		p.waiters = slices.DeleteFunc(p.waiters, func(w *waiter) bool {
			done, err := p.outcome(w.goal, log)
			if done {
				w.result <- err
			}
			return done
		})
	}
}

// checkLeader refuses a caller unless this replica leads, at the epoch that the caller believes. It needs p.mu.
func (p *Partition) checkLeader(callerEpoch int32) error {
	switch {
	case p.state == nil:
	case callerEpoch != AnyEpoch && callerEpoch < p.state.LeaderEpoch:
		return kafkaerr.New(kerr.FencedLeaderEpoch, "partition %s has moved on from leader epoch %d to %d", p.id, callerEpoch, p.state.LeaderEpoch)
	case callerEpoch > p.state.LeaderEpoch:
		return kafkaerr.New(kerr.UnknownLeaderEpoch, "partition %s is at leader epoch %d here, not yet %d", p.id, p.state.LeaderEpoch, callerEpoch)
	case p.leads():
		return p.manager.dir.Err()
	}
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
	return leadership{Bounds: p.bounds, epoch: p.state.LeaderEpoch, epochStart: p.epochStart}, nil
}

func (p *Partition) currentBounds() Bounds {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.bounds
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

func (p *Partition) wakeFetches() {
	for _, e := range p.watchers {
		e.session.noteChanged(e)
	}
}
