package metadata

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/klamm-io/klamm/internal/metadata/metapb"
)

// Change is an image and what sets it apart from the one before.
type Change struct {
	Image *Image
	// Topics lists the topics created, changed or deleted, in order of first mention.
	Topics []ID
	// Chains lists the partitions whose chain changed, perhaps more than once. That
	// alone does not put a topic in Topics; any chain of a topic there may have changed.
	Chains []PartitionKey
	// NodeConfigs is set if any node's dynamic settings, or the agreed defaults, changed.
	NodeConfigs bool
	// Brokers is set if any registration changed.
	Brokers bool
}

// Apply returns the image that follows from records, leaving m as it is. An
// error means that the records do not fit m or come from a newer release.
func (m *Image) Apply(version uint64, records []*Record) (Change, error) {
	next := *m
	next.Version = version
	e := editor{Change: Change{Image: &next}, drafts: map[ID]*Topic{}}
	for i, r := range records {
		if err := e.apply(r); err != nil {
			return Change{}, fmt.Errorf("metadata record %d of version %d: %w", i, version, err)
		}
	}
	e.NodeConfigs = e.NodeConfigs || e.Brokers && next.AgreedDefaults() != m.AgreedDefaults()
	return e.Change, nil
}

// editor changes an image that nobody else can see yet.
type editor struct {
	Change
	// drafts holds the topics that this batch has copied and may change in place.
	drafts map[ID]*Topic
}

func (e *editor) apply(r *Record) error {
	if need := levelOf(r); need > e.Image.Level {
		return fmt.Errorf("the record needs %s %d, and the cluster is at %d", LevelFeature, need, e.Image.Level)
	}
	switch r := r.GetKind().(type) {
	case *metapb.Record_Cluster:
		e.Image.ClusterID = r.Cluster.GetId()
	case *metapb.Record_Broker:
		return e.broker(r.Broker)
	case *metapb.Record_UnregisteredBroker:
		e.Image.brokers, e.Brokers = maps.Clone(e.Image.brokers), true
		delete(e.Image.brokers, r.UnregisteredBroker.GetId())
		e.setDrained(r.UnregisteredBroker.GetId(), false)
	case *metapb.Record_DrainedBroker:
		e.setDrained(r.DrainedBroker.GetId(), r.DrainedBroker.GetDrained())
	case *metapb.Record_BalanceJob:
		return e.balanceJob(r.BalanceJob)
	case *metapb.Record_UsersSeeded:
		return e.usersSeeded(r.UsersSeeded)
	case *metapb.Record_ScramCredential:
		return e.scramCredential(r.ScramCredential)
	case *metapb.Record_DelegationToken:
		e.token(r.DelegationToken)
	case *metapb.Record_RemovedDelegationToken:
		e.Image.tokens, _, _ = e.Image.tokens.Delete([]byte(r.RemovedDelegationToken.GetId()))
	case *metapb.Record_Level:
		return e.level(r.Level.GetLevel())
	case *metapb.Record_Topic:
		return e.topic(r.Topic)
	case *metapb.Record_Partition:
		return e.partition(r.Partition)
	case *metapb.Record_RenewLeaderships:
		return e.renewLeaderships(r.RenewLeaderships.GetBroker())
	case *metapb.Record_DeletedTopic:
		return e.deleteTopic(r.DeletedTopic)
	case *metapb.Record_ForgetDeletedTopics:
		e.forgetDeleted(r.ForgetDeletedTopics.GetThrough())
	case *metapb.Record_Configs:
		return e.configs(r.Configs)
	case *metapb.Record_Acl:
		return e.acl(r.Acl, true)
	case *metapb.Record_RemovedAcl:
		return e.acl(r.RemovedAcl, false)
	case *metapb.Record_ClientQuotas:
		return e.quotas(r.ClientQuotas)
	case *metapb.Record_TierId:
		return e.tierID(r.TierId)
	case *metapb.Record_Chain:
		return e.chain(r.Chain)
	case *metapb.Record_DroppedChains:
		return e.dropChains(r.DroppedChains.GetTopicId())
	case *metapb.Record_ProducerIds:
		return e.producerIDs(r.ProducerIds.GetNext())
	default:
		return errors.New("unknown kind of record, perhaps from a newer release")
	}
	return nil
}

func (e *editor) producerIDs(next int64) error {
	if next < e.Image.NextProducerID {
		return fmt.Errorf("the next producer id would fall from %d to %d", e.Image.NextProducerID, next)
	}
	e.Image.NextProducerID = next
	return nil
}

func (e *editor) broker(r *metapb.Broker) error {
	dir, err := idFromBytes(r.GetDirectoryId())
	if err != nil {
		return err
	}
	b := &Broker{
		ID: r.GetId(), Epoch: r.GetEpoch(), DirectoryID: dir, Rack: r.GetRack(), CleanedThrough: r.GetCleanedThrough(),
		Fenced: r.GetFenced(), Stopping: r.GetStopping(), MaxLevel: Level(r.GetMaxLevel()), LogDirs: r.GetLogDirs(), Cordoned: r.GetCordoned(),
		Defaults: Defaults{MinInSyncReplicas: int(r.GetMinInSyncReplicas()), Durability: r.GetDurability()},
	}
	copy(b.Incarnation[:], r.GetIncarnation())
	for _, at := range r.GetEndpoints() {
		b.Endpoints = append(b.Endpoints, Endpoint{Listener: at.GetListener(), Host: at.GetHost(), Port: at.GetPort()})
	}
	e.Image.brokers, e.Brokers = with(e.Image.brokers, b.ID, b), true
	return nil
}

func (e *editor) topic(r *metapb.Topic) error {
	id, err := idFromBytes(r.GetId())
	if err = errors.Join(err, CheckTopicName(r.GetName())); err != nil {
		return err
	}
	m := e.Image
	if m.Topic(r.GetName()) != nil || m.TopicByID(id) != nil {
		return fmt.Errorf("topic %s exists already", r.GetName())
	}
	if other, ok := m.Colliding(r.GetName()); ok {
		return fmt.Errorf("topic %s collides with topic %s", r.GetName(), other)
	}
	if m.WasDeleted(id) {
		return fmt.Errorf("topic %s has the id of a deleted topic", r.GetName())
	}
	m.collisions, _, _ = m.collisions.Insert([]byte(CollisionKey(r.GetName())), r.GetName())
	e.store(&Topic{ID: id, Name: r.GetName()})
	return nil
}

func (e *editor) store(t *Topic) {
	m := e.Image
	m.byName, _, _ = m.byName.Insert([]byte(t.Name), t)
	m.byID, _, _ = m.byID.Insert(t.ID[:], t)
	e.drafts[t.ID] = t
	e.Topics = append(e.Topics, t.ID)
}

func (e *editor) draft(rawID []byte) (*Topic, error) {
	id, err := idFromBytes(rawID)
	if err != nil {
		return nil, err
	}
	if t := e.drafts[id]; t != nil {
		return t, nil
	}
	old := e.Image.TopicByID(id)
	if old == nil {
		return nil, fmt.Errorf("topic %s does not exist", id)
	}
	t := *old
	t.Partitions = slices.Clone(old.Partitions)
	e.store(&t)
	return &t, nil
}

func (e *editor) partition(r *metapb.Partition) error {
	t, err := e.draft(r.GetTopicId())
	if err != nil {
		return err
	}
	p := &Partition{
		Replicas: r.GetReplicas(), ISR: r.GetIsr(), Eligible: r.GetEligible(), LastKnown: r.GetLastKnown(), Adding: r.GetAdding(), Removing: r.GetRemoving(),
		Leader: r.GetLeader(), LeaderEpoch: r.GetLeaderEpoch(), PartitionEpoch: r.GetPartitionEpoch(), Offline: r.GetOffline(),
	}
	switch old := t.Partition(r.GetIndex()); {
	case old != nil && p.LeaderEpoch < old.LeaderEpoch:
		return fmt.Errorf("the leader epoch of %s-%d would fall from %d to %d", t.Name, r.GetIndex(), old.LeaderEpoch, p.LeaderEpoch)
	case old != nil:
		t.Partitions[r.GetIndex()] = p
	case int(r.GetIndex()) == len(t.Partitions):
		t.Partitions = append(t.Partitions, p)
		e.Image.partitions++
	default:
		return fmt.Errorf("topic %s has %d partitions, so the next cannot be %d", t.Name, len(t.Partitions), r.GetIndex())
	}
	return nil
}

func (e *editor) renewLeaderships(broker int32) error {
	for topic := range e.Image.Topics() {
		for i, p := range topic.Partitions {
			if p.Leader != broker {
				continue
			}
			t, err := e.draft(topic.ID[:])
			if err != nil {
				return err
			}
			next := *p
			next.LeaderEpoch++
			next.PartitionEpoch++
			t.Partitions[i] = &next
		}
	}
	return nil
}

func (e *editor) deleteTopic(r *metapb.DeletedTopic) error {
	id, err := idFromBytes(r.GetId())
	if err != nil {
		return err
	}
	m := e.Image
	m.deleted, _, _ = m.deleted.Insert(id[:], tombstone{name: r.GetName(), basedOn: r.GetBasedOn()})
	t := m.TopicByID(id)
	if t == nil {
		return nil // A snapshot carries the tombstone alone.
	}
	m.byName, _, _ = m.byName.Delete([]byte(t.Name))
	m.byID, _, _ = m.byID.Delete(id[:])
	m.collisions, _, _ = m.collisions.Delete([]byte(CollisionKey(t.Name)))
	m.partitions -= len(t.Partitions)
	if e.drafts[id] == nil {
		e.Topics = append(e.Topics, id)
	}
	delete(e.drafts, id)
	return e.dropChains(id[:])
}

func (e *editor) forgetDeleted(through uint64) {
	txn := e.Image.deleted.Txn()
	e.Image.deleted.Root().Walk(func(id []byte, t tombstone) (stop bool) {
		if t.basedOn < through {
			txn.Delete(id)
		}
		return false
	})
	e.Image.deleted = txn.Commit()
}

func (e *editor) configs(r *metapb.Configs) error {
	var configs map[string]string
	if len(r.GetEntries()) > 0 {
		configs = make(map[string]string, len(r.GetEntries()))
	}
	for _, c := range r.GetEntries() {
		configs[c.GetName()] = string(c.GetValue())
	}
	switch resource := r.GetResource().(type) {
	case *metapb.Configs_TopicId:
		t, err := e.draft(resource.TopicId)
		if err != nil {
			return err
		}
		t.Configs = configs
	case *metapb.Configs_NodeId:
		e.Image.nodeConfigs = with(e.Image.nodeConfigs, resource.NodeId, configs)
		e.NodeConfigs = true
	case *metapb.Configs_GroupId:
		if configs == nil {
			e.Image.groupConfigs, _, _ = e.Image.groupConfigs.Delete(resource.GroupId)
		} else {
			e.Image.groupConfigs, _, _ = e.Image.groupConfigs.Insert(resource.GroupId, configs)
		}
	default:
		return errors.New("unknown kind of configured resource, perhaps from a newer release")
	}
	return nil
}

// with returns a copy of m in which key has value.
func with[V any](m map[int32]V, key int32, value V) map[int32]V {
	out := make(map[int32]V, len(m)+1)
	maps.Copy(out, m)
	out[key] = value
	return out
}
