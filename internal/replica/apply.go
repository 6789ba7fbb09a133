package replica

import (
	"context"
	"slices"
	"time"

	iradix "github.com/hashicorp/go-immutable-radix/v2"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/metadata"
	"github.com/klamm-io/klamm/internal/storage"
)

// progress is the last version whose change is carried out, and a channel that closes at the next.
type progress struct {
	version uint64
	next    chan struct{}
}

// Recover opens the logs that image places on this node. They serve nothing yet.
func (m *Manager) Recover(ctx context.Context, image *metadata.Image, settings *config.Settings) error {
	hosted := iradix.New[[]*Partition]().Txn()
	var partitions []*Partition
	var specs []storage.Spec
	for topic := range image.Topics() {
		placed, _ := m.place(topic, nil, settings.Topic(topic.Configs), func(p *Partition, spec storage.Spec) {
			partitions, specs = append(partitions, p), append(specs, spec)
		})
		hosted.Insert(topic.ID[:], placed)
	}
	logs, err := m.dirs.Recover(ctx, image.Version, specs, image)
	if err != nil {
		return err
	}
	for i, p := range partitions {
		p.attach(logs[i])
	}
	m.current.Store(&world{image: image, settings: settings, hosted: hosted.Commit()})
	return nil
}

// Activate is the first Apply. The change must hold this process's registration,
// which has ended every leadership of the last process.
func (m *Manager) Activate(change metadata.Change, settings *config.Settings) {
	m.brokerEpoch = change.Image.Broker(m.nodeID).Epoch
	m.apply(change, settings, true)
	m.spawn(m.sendProposals)
	m.spawn(m.sendReports)
	m.startUpkeep()
	m.startTiering()
	m.startMoves()
}

// Apply follows a change of metadata. When it returns, new partitions take
// writes and the data of those that have gone is durably out of the way.
func (m *Manager) Apply(change metadata.Change, settings *config.Settings) {
	m.apply(change, settings, settings != m.Settings() || change.Image.TierID() != m.Image().TierID())
}

func (m *Manager) apply(change metadata.Change, settings *config.Settings, allTopics bool) {
	image, ids := change.Image, change.Topics
	m.arriving.Store(image)
	m.dirs.NoteMetadata(image.Version)
	if allTopics {
		ids = slices.DeleteFunc(slices.Clone(ids), func(id metadata.ID) bool { return image.TopicByID(id) != nil })
		for topic := range image.Topics() {
			ids = append(ids, topic.ID)
		}
	}
	hosted := m.current.Load().hosted.Txn()
	var gone []*Partition
	var late []func()
	for _, id := range ids {
		old, _ := hosted.Get(id[:])
		topic := image.TopicByID(id)
		if topic == nil {
			hosted.Delete(id[:])
			gone = append(gone, old...)
			continue
		}
		own := settings.Topic(topic.Configs)
		placed, moved := m.place(topic, old, own, func(p *Partition, spec storage.Spec) { p.attach(m.dirs.NewLog(spec, m.moves.takePreference(spec.ID))) })
		hosted.Insert(topic.ID[:], placed)
		gone = append(gone, moved...)
		update := func() { m.updateTopic(placed, topic, own, image.MinInSyncReplicas(topic)) }
		// A topic that takes over a name must not write until the old one's directories are gone.
		if namesake := m.Image().Topic(topic.Name); namesake != nil && namesake.ID != id {
			late = append(late, update)
		} else {
			update()
		}
	}
	// Published first, so that a fetch woken by a deletion finds the topic gone.
	m.current.Store(&world{image: image, settings: settings, hosted: hosted.Commit()})
	m.delete(gone)
	for _, update := range late {
		update()
	}
	m.dirs.RecordPlacements()
	m.updateChains(change.Chains)
	if change.Brokers {
		m.reviewFollowers(time.Now())
	}
	if len(ids) > 0 && m.dirs.IsShortOfSpace() {
		m.needSpace() // The change may be an operator lowering retention.
	}
	close(m.progress.Swap(&progress{version: image.Version, next: make(chan struct{})}).next)
}

// place returns a topic's partitions on this node, calling open for each that
// is new here, and those that have moved away.
func (m *Manager) place(topic *metadata.Topic, old []*Partition, settings *config.Topic, open func(*Partition, storage.Spec)) (placed, moved []*Partition) {
	placed = make([]*Partition, len(topic.Partitions))
	copy(placed, old)
	for i, state := range topic.Partitions {
		switch here := slices.Contains(state.Replicas, m.nodeID); {
		case here && placed[i] == nil:
			p := &Partition{id: storage.PartitionID{Topic: topic.Name, TopicID: topic.ID, Partition: int32(i)}, manager: m, gate: make(gate, 1)}
			open(p, storage.Spec{ID: p.id, Settings: settings, LeaderEpoch: state.LeaderEpoch, Notify: p.logChanged})
			placed[i] = p
		case !here && placed[i] != nil:
			moved, placed[i] = append(moved, placed[i]), nil
		}
	}
	return placed, moved
}

func (m *Manager) updateTopic(placed []*Partition, topic *metadata.Topic, settings *config.Topic, minISR int) {
	for i, p := range placed {
		if p != nil {
			p.update(topic.Partitions[i], settings, topic.Partitions[i].MinISR(minISR))
		}
	}
}

func (m *Manager) delete(partitions []*Partition) {
	var logs []*storage.Log
	for _, p := range partitions {
		if p != nil {
			p.update(nil, p.log.Settings(), 0)
			m.moves.abandon(p)
			logs = append(logs, p.log)
		}
	}
	if len(logs) > 0 {
		if err := m.dirs.Delete(logs); err != nil {
			m.logger.Error("the data of partitions that have left this broker stays on disk until the next start", "err", err)
		}
	}
}

// Applied returns the version of the last change that is wholly carried out.
func (m *Manager) Applied() uint64 { return m.progress.Load().version }

// Await returns once Applied has reached a version.
func (m *Manager) Await(ctx context.Context, version uint64) error {
	for at := m.progress.Load(); at.version < version; at = m.progress.Load() {
		select {
		case <-at.next:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}
