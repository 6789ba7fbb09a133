package replica

import (
	"context"
	"iter"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"

	iradix "github.com/hashicorp/go-immutable-radix/v2"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/kafkaerr"
	"github.com/klamm-io/klamm/internal/metadata"
	"github.com/klamm-io/klamm/internal/storage"
)

// Manager holds the node's partitions.
type Manager struct {
	nodeID   int32
	dir      *storage.Dir
	logger   *slog.Logger
	current  atomic.Pointer[world]
	sessions sessionCache

	// spaceNeeded has a value if retention should not wait for its next check.
	spaceNeeded chan struct{}
	stop        context.CancelFunc
	upkeep      sync.WaitGroup
}

// world is the metadata, settings and partitions of one moment. It is immutable.
type world struct {
	image    *metadata.Image
	settings *config.Settings
	// hosted has a topic's partitions by index, with nil for those placed elsewhere.
	hosted *iradix.Tree[[]*Partition]
}

// Open recovers the logs that image places on this node. They serve nothing
// until a later change gives them a leader epoch of this process.
func Open(ctx context.Context, dir *storage.Dir, image *metadata.Image, settings *config.Settings, logger *slog.Logger) (*Manager, error) {
	m := &Manager{nodeID: settings.Broker().NodeID, dir: dir, logger: logger, spaceNeeded: make(chan struct{}, 1)}
	m.sessions.byID = map[int32]*session{}
	hosted := iradix.New[[]*Partition]().Txn()
	var partitions []*Partition
	var specs []storage.Spec
	for topic := range image.Topics() {
		hosted.Insert(topic.ID[:], m.host(topic, nil, settings.Topic(topic.Configs), func(p *Partition, spec storage.Spec) {
			partitions, specs = append(partitions, p), append(specs, spec)
		}))
	}
	logs, err := dir.Recover(ctx, image.Version, specs, image)
	if err != nil {
		return nil, err
	}
	for i, p := range partitions {
		p.attach(logs[i])
	}
	m.current.Store(&world{image: image, settings: settings, hosted: hosted.Commit()})
	m.startUpkeep()
	return m, nil
}

// Close stops the manager's background work. The logs close with their Dir.
func (m *Manager) Close() {
	m.stop()
	m.upkeep.Wait()
}

// host returns a topic's partitions, calling open for each that is new here.
func (m *Manager) host(topic *metadata.Topic, old []*Partition, settings *config.Topic, open func(*Partition, storage.Spec)) []*Partition {
	partitions := make([]*Partition, len(topic.Partitions))
	copy(partitions, old)
	for i, state := range topic.Partitions {
		if partitions[i] == nil && slices.Contains(state.Replicas, m.nodeID) {
			p := &Partition{id: storage.PartitionID{Topic: topic.Name, TopicID: topic.ID, Partition: int32(i)}, manager: m}
			open(p, storage.Spec{ID: p.id, Settings: settings, LeaderEpoch: state.LeaderEpoch, Notify: p.logChanged})
			partitions[i] = p
		}
	}
	return partitions
}

// Apply follows a change of metadata. When it returns, new partitions take
// writes and the data of deleted ones is durably out of the way.
func (m *Manager) Apply(change metadata.Change, settings *config.Settings) {
	m.dir.NoteMetadata(change.Image.Version)
	before := m.current.Load()
	topics := change.Topics
	if settings != before.settings {
		topics = slices.Clone(topics)
		for topic := range change.Image.Topics() {
			topics = append(topics, topic.ID)
		}
	}
	hosted := before.hosted.Txn()
	var deleted []*Partition
	for _, id := range topics {
		old, _ := hosted.Get(id[:])
		if topic := change.Image.TopicByID(id); topic != nil {
			hosted.Insert(topic.ID[:], m.applyTopic(topic, old, settings.Topic(topic.Configs)))
		} else {
			hosted.Delete(id[:])
			deleted = append(deleted, old...)
		}
	}
	// Published first, so that a fetch woken by a deletion finds the topic gone.
	m.current.Store(&world{image: change.Image, settings: settings, hosted: hosted.Commit()})
	m.delete(deleted)
	if len(topics) > 0 && m.dir.IsShortOfSpace() {
		m.needSpace() // The change may be an operator lowering retention.
	}
}

func (m *Manager) applyTopic(topic *metadata.Topic, old []*Partition, settings *config.Topic) []*Partition {
	partitions := m.host(topic, old, settings, func(p *Partition, spec storage.Spec) { p.attach(m.dir.NewLog(spec)) })
	for i, p := range partitions {
		if p != nil {
			p.update(topic.Partitions[i], settings)
		}
	}
	return partitions
}

func (m *Manager) delete(partitions []*Partition) {
	var logs []*storage.Log
	for _, p := range partitions {
		if p != nil {
			p.update(nil, p.log.Settings())
			logs = append(logs, p.log)
		}
	}
	if len(logs) > 0 {
		if err := m.dir.Delete(logs); err != nil {
			m.logger.Error("a deleted topic's data stays on disk until the next start", "err", err)
		}
	}
}

// Image returns the metadata that the partitions reflect.
func (m *Manager) Image() *metadata.Image { return m.current.Load().image }

// Settings returns the settings that the partitions reflect.
func (m *Manager) Settings() *config.Settings { return m.current.Load().settings }

// Key names a partition as a request does: by its topic's id if ByID, and otherwise by its topic's name.
type Key struct {
	Topic     string
	TopicID   metadata.ID
	ByID      bool
	Partition int32
}

// Partition returns a partition that is placed on this node.
func (m *Manager) Partition(key Key) (*Partition, error) {
	w := m.current.Load()
	var topic *metadata.Topic
	if !key.ByID {
		topic = w.image.Topic(key.Topic)
	} else if topic = w.image.TopicByID(key.TopicID); topic == nil {
		return nil, kerr.UnknownTopicID
	}
	if topic.Partition(key.Partition) == nil {
		return nil, kerr.UnknownTopicOrPartition
	}
	if partitions, _ := w.hosted.Get(topic.ID[:]); partitions[key.Partition] != nil {
		return partitions[key.Partition], nil
	}
	return nil, kafkaerr.New(kerr.NotLeaderForPartition, "partition %s-%d is not on this broker", topic.Name, key.Partition)
}

// Partitions yields the node's partitions, in order of topic name and index.
func (m *Manager) Partitions() iter.Seq[*Partition] {
	w := m.current.Load()
	return func(yield func(*Partition) bool) {
		for topic := range w.image.Topics() {
			partitions, _ := w.hosted.Get(topic.ID[:])
			for _, p := range partitions {
				if p != nil && !yield(p) {
					return
				}
			}
		}
	}
}
