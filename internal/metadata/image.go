// Package metadata holds what a cluster has agreed on: its brokers, topics,
// partitions and dynamic settings.
//
// # Contract
//
// An Image is immutable, down to the slices and maps that it hands out, so any
// goroutine may read one without a lock. Only Apply makes a new Image, live and
// in recovery alike, and it shares all that a batch of records left alone: a
// change costs the size of the topics it touches, not of the cluster.
package metadata

import (
	"iter"
	"maps"
	"slices"

	iradix "github.com/hashicorp/go-immutable-radix/v2"
)

// AllNodes in place of a node id names the settings that every node inherits.
const AllNodes int32 = -1

// NoLeader is the leader of a partition that has none.
const NoLeader int32 = -1

// Image is the cluster's metadata at one point of the metadata log.
type Image struct {
	// Version is the log index of the last batch applied.
	Version   uint64
	ClusterID string
	// Level says which records the log may hold.
	Level Level
	// NextProducerID is the lowest producer id that no broker has reserved.
	NextProducerID int64
	Quotas         Quotas
	ACLs           ACLs
	Balance        BalanceJob

	brokers      map[int32]*Broker
	drained      map[int32]bool
	nodeConfigs  map[int32]map[string]string
	groupConfigs *iradix.Tree[map[string]string]
	credentials  *iradix.Tree[*ScramCredential]
	decoyKey     []byte
	tokens       *iradix.Tree[*Token]
	byName       *iradix.Tree[*Topic]
	byID         *iradix.Tree[*Topic]
	// collisions maps a CollisionKey to the name that holds it.
	collisions *iradix.Tree[string]
	// deleted, by topic id, lets a broker tell data that it must delete from
	// data that the metadata has lost track of.
	deleted    *iradix.Tree[tombstone]
	partitions int

	tier         Tier
	chains       *iradix.Tree[*Chain]
	tieredWeight int
}

type tombstone struct {
	name string
	// basedOn is the version of the last image that had the topic.
	basedOn uint64
}

// Topic is a topic with its partitions, by index, and its overridden settings.
type Topic struct {
	ID         ID
	Name       string
	Partitions []*Partition
	Configs    map[string]string
}

// Partition is the placement and leadership of one partition.
type Partition struct {
	// Replicas has the preferred leader first. During a reassignment it is the target, then Removing.
	Replicas []int32
	// ISR is empty only while there is no leader.
	ISR []int32
	// Eligible replicas left an in-sync set that was too small to commit without
	// them, so they hold every committed record and may lead.
	Eligible []int32
	// LastKnown replicas would be in ISR or Eligible but may have lost records.
	LastKnown []int32
	// Offline replicas are in a directory that has failed. They are in neither ISR nor Eligible.
	Offline []int32
	// Adding and Removing are empty unless a reassignment is under way.
	Adding, Removing []int32
	Leader           int32
	LeaderEpoch      int32
	PartitionEpoch   int32
}

// Reassigning reports whether a reassignment is under way.
func (p *Partition) Reassigning() bool { return len(p.Adding)+len(p.Removing) > 0 }

// PartitionKey names a partition of one incarnation of a topic.
type PartitionKey struct {
	Topic ID
	Index int32
}

// Empty returns the image to which a cluster's first records apply.
func Empty() *Image {
	return &Image{
		Level:        LevelSingleBroker,
		groupConfigs: iradix.New[map[string]string](),
		credentials:  iradix.New[*ScramCredential](),
		tokens:       iradix.New[*Token](),
		byName:       iradix.New[*Topic](),
		byID:         iradix.New[*Topic](),
		collisions:   iradix.New[string](),
		deleted:      iradix.New[tombstone](),
		chains:       iradix.New[*Chain](),
	}
}

// Broker returns a registration, or nil.
func (m *Image) Broker(id int32) *Broker { return m.brokers[id] }

// Brokers returns the registrations in order of id.
func (m *Image) Brokers() []*Broker {
	return slices.SortedFunc(maps.Values(m.brokers), func(a, b *Broker) int { return int(a.ID) - int(b.ID) })
}

// NodeConfigs returns the dynamic settings of one node, or of AllNodes.
func (m *Image) NodeConfigs(id int32) map[string]string { return m.nodeConfigs[id] }

// GroupConfigs returns the overrides of a group, which need not exist.
func (m *Image) GroupConfigs(id string) map[string]string {
	configs, _ := m.groupConfigs.Get([]byte(id))
	return configs
}

// ConfiguredGroups yields the groups that have overrides, in order of id.
func (m *Image) ConfiguredGroups() iter.Seq2[string, map[string]string] {
	return func(yield func(string, map[string]string) bool) {
		m.groupConfigs.Root().Walk(func(id []byte, configs map[string]string) (stop bool) { return !yield(string(id), configs) })
	}
}

// ConfiguredGroupCount returns the number of groups that have overrides.
func (m *Image) ConfiguredGroupCount() int { return m.groupConfigs.Len() }

// Topic returns the topic with a name, or nil.
func (m *Image) Topic(name string) *Topic {
	t, _ := m.byName.Get([]byte(name))
	return t
}

// TopicByID returns the topic with an id, or nil.
func (m *Image) TopicByID(id ID) *Topic {
	t, _ := m.byID.Get(id[:])
	return t
}

// Topics yields the topics in order of name.
func (m *Image) Topics() iter.Seq[*Topic] { return m.TopicsFrom("") }

// TopicsFrom is Topics, starting at the first name that is not below first.
func (m *Image) TopicsFrom(first string) iter.Seq[*Topic] {
	return func(yield func(*Topic) bool) {
		it := m.byName.Root().Iterator()
		if first != "" {
			it.SeekLowerBound([]byte(first))
		}
		for _, t, ok := it.Next(); ok; _, t, ok = it.Next() {
			if !yield(t) {
				return
			}
		}
	}
}

// TopicCount returns the number of topics.
func (m *Image) TopicCount() int { return m.byName.Len() }

// PartitionCount returns the number of partitions in all topics.
func (m *Image) PartitionCount() int { return m.partitions }

// Colliding returns the name of the topic with the same CollisionKey, if any.
func (m *Image) Colliding(name string) (string, bool) {
	return m.collisions.Get([]byte(CollisionKey(name)))
}

// WasDeleted reports whether the image has a tombstone for a topic.
func (m *Image) WasDeleted(id ID) bool {
	_, ok := m.deleted.Get(id[:])
	return ok
}

// NameWasDeleted reports whether some tombstone has a name. It looks at them all.
func (m *Image) NameWasDeleted(name string) (found bool) {
	m.deleted.Root().Walk(func(_ []byte, t tombstone) (stop bool) {
		found = t.name == name
		return found
	})
	return found
}

// TombstoneCount returns the number of deleted topics still remembered.
func (m *Image) TombstoneCount() int { return m.deleted.Len() }

// Partition returns a partition, or nil if the index or the topic itself does not exist.
func (t *Topic) Partition(index int32) *Partition {
	if t == nil || index < 0 || int(index) >= len(t.Partitions) {
		return nil
	}
	return t.Partitions[index]
}
