package replica

import (
	"context"
	"iter"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"

	iradix "github.com/hashicorp/go-immutable-radix/v2"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/controller"
	"github.com/klamm-io/klamm/internal/kafkaerr"
	"github.com/klamm-io/klamm/internal/metadata"
	"github.com/klamm-io/klamm/internal/storage"
	"github.com/klamm-io/klamm/internal/storage/tier"
)

// Controller reaches the active controller, wherever that is.
type Controller interface {
	AlterISR(context.Context, controller.AlterISR) ([]controller.AlteredISR, error)
	Report(context.Context, controller.Report) (version uint64, err error)
	AlterTier(context.Context, controller.AlterTier) (refusals []error, version uint64, err error)
}

// Config is what New needs.
type Config struct {
	Dirs       *storage.Dirs
	Settings   *config.Settings
	Controller Controller
	Dial       func(ctx context.Context, address string) (net.Conn, error)
	Logger     *slog.Logger
	// Tier is nil if the broker has none.
	Tier *tier.Tier
}

// Manager holds the node's partitions.
type Manager struct {
	nodeID     int32
	dirs       *storage.Dirs
	controller Controller
	dial       func(ctx context.Context, address string) (net.Conn, error)
	listener   string // the inter-broker listener, whose protocol dial speaks
	logger     *slog.Logger
	// brokerEpoch is set by Activate, before any partition has a state.
	brokerEpoch int64

	current  atomic.Pointer[world]
	progress atomic.Pointer[progress]
	// arriving is the image that the partitions are taking on. It runs ahead of current.
	arriving atomic.Pointer[metadata.Image]
	sessions sessionCache
	counters counters
	contacts contacts
	cutOff   atomic.Bool
	// fetchers belongs to the goroutine that applies changes.
	fetchers                         map[lane]*fetcher
	leaderThrottle, followerThrottle throttle
	balanceOut, balanceIn            throttle
	// proposing holds the leaders with an in-sync set to send, and reporting the
	// replicas that the controller may need to hear of.
	proposing, reporting *workList
	moves                *moves
	// spaceNeeded has a value if retention should not wait for its next check.
	spaceNeeded chan struct{}
	tiering     tiering

	// spawn runs background work until stop.
	spawn   func(work func(context.Context))
	stop    context.CancelFunc
	running sync.WaitGroup
}

// world is the metadata, settings and partitions of one moment. It is immutable.
type world struct {
	image    *metadata.Image
	settings *config.Settings
	// hosted has a topic's partitions by index, with nil for those placed elsewhere.
	hosted *iradix.Tree[[]*Partition]
}

// New returns a manager without partitions. Call Recover, and then Activate.
func New(cfg Config) *Manager {
	m := &Manager{
		nodeID: cfg.Settings.Broker().NodeID, dirs: cfg.Dirs, controller: cfg.Controller, dial: cfg.Dial, logger: cfg.Logger,
		listener: cfg.Settings.Broker().InterBrokerListener,
		fetchers: map[lane]*fetcher{}, proposing: newWorkList(), reporting: newWorkList(), spaceNeeded: make(chan struct{}, 1),
	}
	m.moves = &moves{waiting: newWorkList(), wanted: map[*Partition]*move{}, preferred: map[Key]*storage.Dir{}}
	m.current.Store(&world{image: metadata.Empty(), settings: cfg.Settings, hosted: iradix.New[[]*Partition]()})
	m.progress.Store(&progress{next: make(chan struct{})})
	ctx, stop := context.WithCancel(context.Background())
	m.tiering = tiering{
		tier: cfg.Tier, life: ctx, uploading: newWorkList(), trimming: newWorkList(), restoring: newWorkList(), due: make(chan struct{}, 1),
	}
	m.spawn, m.stop = func(work func(context.Context)) { m.running.Go(func() { work(ctx) }) }, stop
	return m
}

// Close stops the manager's background work. Changes must have stopped arriving.
// The logs close with their Dir.
func (m *Manager) Close() {
	m.stop()
	m.running.Wait()
}

// Image returns the metadata that the partitions reflect.
func (m *Manager) Image() *metadata.Image { return m.current.Load().image }

// Settings returns the settings that the partitions reflect.
func (m *Manager) Settings() *config.Settings { return m.current.Load().settings }

func (m *Manager) replication() *config.ReplicationSettings {
	return &m.Settings().Broker().Replication
}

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

// Hosted returns a partition, or nil if it is not on this node.
func (m *Manager) Hosted(key metadata.PartitionKey) *Partition {
	p, _ := m.Partition(Key{TopicID: key.Topic, ByID: true, Partition: key.Index})
	return p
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
