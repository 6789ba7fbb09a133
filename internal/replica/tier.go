package replica

import (
	"context"
	"errors"
	"sort"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/controller"
	"github.com/klamm-io/klamm/internal/kafkaerr"
	"github.com/klamm-io/klamm/internal/metadata"
	"github.com/klamm-io/klamm/internal/storage"
	"github.com/klamm-io/klamm/internal/storage/tier"
)

// tierChores is how many replicas may wait for the store at once to restore their logs, and as many to trim them.
const tierChores = 4

var errNoTier = kafkaerr.New(kerr.KafkaStorageError, "the topic is tiered, and this broker has no klamm.tier.url")

// tiering is a manager's work on tiered partitions. Each kind has its own
// goroutines, so that none waits behind another for a slow store.
type tiering struct {
	// tier is nil if this broker has none.
	tier                           *tier.Tier
	uploading, trimming, restoring *workList
	// due has a value if total retention should not wait for its interval.
	due chan struct{}
	// life ends when the manager closes.
	life context.Context
	// warned is set once the lack of a tier has been logged.
	warned                           atomic.Bool
	failedUploads, restores, rejoins atomic.Int64
}

// cold is the tiered part of a partition at one moment. It is zero unless the topic is tiered.
type cold struct {
	place tier.Place
	chain *metadata.Chain
	on    bool
}

// tiered is what a replica keeps while its topic is tiered. Its partition's lock guards it.
type tiered struct {
	cold
	// uploading is set from when an upload is asked for until it, and any pause after it, has ended.
	uploading bool
	// inDoubt is an upload that the controller may or may not have recorded.
	inDoubt *controller.TierChange
	backoff time.Duration
	// trimming and restoring are set while a goroutine does that.
	trimming, restoring bool
	// trimFailed is set if the last trim failed, and restoreFailure if the last restore did.
	trimFailed     bool
	restoreFailure error
}

func (m *Manager) startTiering() {
	t := &m.tiering
	chores := func() int { return tierChores }
	m.pool(t.uploading, func() int { return m.Settings().Broker().Tier.Uploads }, (*Partition).uploadNext)
	m.pool(t.trimming, chores, (*Partition).trimLocal)
	m.pool(t.restoring, chores, (*Partition).restore)
	m.every(func(b *config.Broker) time.Duration { return min(b.Tier.TaskInterval, b.RetentionCheckInterval) }, t.due, m.reviewTiered)
}

// pool works on the partitions of a list in their order, with up to size goroutines at once.
func (m *Manager) pool(list *workList, size func() int, work func(*Partition, context.Context)) {
	var busy atomic.Int64
	freed := make(chan struct{}, 1)
	m.spawn(func(ctx context.Context) {
		for ctx.Err() == nil {
			if busy.Load() >= int64(size()) {
				select {
				case <-freed:
				case <-ctx.Done():
				}
				continue
			}
			for _, p := range list.next(ctx, 1) {
				busy.Add(1)
				m.spawn(func(ctx context.Context) {
					work(p, ctx)
					busy.Add(-1)
					signal(freed)
				})
			}
		}
	})
}

// arrivingCold returns the tiered part by the image that the partitions are taking on.
func (p *Partition) arrivingCold(state *metadata.Partition, settings *config.Topic) cold {
	if state == nil || !settings.Tier.Enabled {
		return cold{}
	}
	image := p.manager.arriving.Load()
	return cold{place: tier.Place{TierID: image.TierID(), Partition: p.key()}, chain: image.Chain(p.key()), on: true}
}

// updateChains passes on the chains that have changed.
func (m *Manager) updateChains(keys []metadata.PartitionKey) {
	for _, key := range keys {
		if p := m.Hosted(key); p != nil {
			p.update(p.state, p.log.Settings(), p.minISR)
		}
	}
}

// setCold needs p.mu.
func (p *Partition) setCold(next cold) {
	old, t := p.cold(), &p.manager.tiering
	// A chain never goes back, unless tiering has been off between two images.
	if !next.on || next.chain.End() < old.chain.End() {
		p.tiered = nil
	}
	if !next.on {
		if old.on && p.fetcher != nil {
			p.fetcher.changed.add(p)
		}
		return
	}
	if p.tiered == nil {
		p.tiered = &tiered{}
	}
	p.tiered.cold = next
	if p.fetcher != nil && next.chain.Start() != old.chain.Start() {
		p.fetcher.changed.add(p) // A DeleteRecords waits to hear of it.
	}
	if t.tier != nil && next.chain.End() != old.chain.End() {
		t.trimming.add(p)
	}
}

// cold needs p.mu.
func (p *Partition) cold() cold {
	if p.tiered == nil {
		return cold{}
	}
	return p.tiered.cold
}

// currentCold has all that local retention has so far taken from the log.
func (p *Partition) currentCold() cold {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.cold()
}

// start returns the partition's, given the log's. The log starts past the chain's
// end only if records were deleted while this replica did not take the topic for tiered.
func (c cold) start(local int64) int64 {
	if local <= c.chain.End() {
		return c.chain.Start()
	}
	return local
}

// startOf returns the partition's start. A follower's is never past what it holds. It needs p.mu.
func (p *Partition) startOf(log storage.Offsets) int64 {
	if p.tiered == nil {
		return log.Start
	}
	return min(p.tiered.start(log.Start), log.End)
}

// floorOf returns how far the log is committed, whatever the replicas have said. It needs p.mu.
func (p *Partition) floorOf(log storage.Offsets) int64 {
	switch {
	case p.tiered == nil:
		return log.Start
	case p.leader == nil: // Its log may yet turn out to differ from the chain.
		return max(log.Start, p.startOf(log))
	}
	return max(log.Start, min(p.tiered.chain.End(), log.End))
}

// epochAt returns the leader epoch of an offset in either tier.
func (p *Partition) epochAt(offset int64) int32 {
	if epoch := p.log.EpochAt(offset); epoch != storage.NoEpoch {
		return epoch
	}
	return p.currentCold().chain.EpochAt(offset)
}

// endOfEpoch is the log's EndOfEpoch, with the chain's history before the log's. It needs p.mu.
func (p *Partition) endOfEpoch(epoch int32) (int32, int64) {
	found, end := p.log.EndOfEpoch(epoch)
	if p.tiered == nil || found == storage.NoEpoch {
		return found, end
	}
	local := p.log.Offsets().Start
	if end > local || p.tiered.start(local) >= local || p.log.EpochAt(local) <= epoch {
		return found, end
	}
	history := p.tiered.chain.Epochs()
	switch next := sort.Search(len(history), func(i int) bool { return history[i].Epoch > epoch }); next {
	case 0:
		return epoch, p.tiered.chain.Start()
	case len(history):
		return history[next-1].Epoch, local
	default:
		return history[next-1].Epoch, history[next].Offset
	}
}

// alterTier returns once this node's partitions show the outcome, which is an error for each change that was refused.
func (m *Manager) alterTier(ctx context.Context, changes ...controller.TierChange) (refusals []error, err error) {
	ctx, cancel := context.WithTimeout(ctx, m.replication().SocketTimeout)
	defer cancel()
	refusals, version, err := m.controller.AlterTier(ctx, controller.AlterTier{Broker: m.nodeID, BrokerEpoch: m.brokerEpoch, Changes: changes})
	if err != nil {
		return nil, err
	}
	return refusals, m.Await(ctx, version)
}

// storeFault gives a failure of the store a code at which clients try again.
func (p *Partition) storeFault(err error) error {
	_, coded := errors.AsType[*kerr.Error](err)
	switch {
	case err == nil || coded:
		return err
	case errors.Is(err, context.DeadlineExceeded) || errors.Is(err, context.Canceled):
		return kafkaerr.New(kerr.RequestTimedOut, "the tier did not answer in time for partition %s", p.id)
	}
	return kafkaerr.New(kerr.KafkaStorageError, "partition %s cannot be read from the tier: %w", p.id, err)
}
