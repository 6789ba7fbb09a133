package metadata

import (
	"maps"
	"slices"

	"github.com/klamm-io/klamm/internal/metadata/metapb"
)

// Record is one change to an image.
type Record = metapb.Record

// ClusterRecord names a new cluster.
func ClusterRecord(id string) *Record {
	return &Record{Kind: &metapb.Record_Cluster{Cluster: &metapb.Cluster{Id: id}}}
}

// BrokerRecord replaces a registration.
func BrokerRecord(b Broker) *Record {
	r := &metapb.Broker{
		Id: b.ID, Epoch: b.Epoch, DirectoryId: b.DirectoryID[:], Rack: b.Rack, CleanedThrough: b.CleanedThrough,
		Incarnation: b.Incarnation[:], Fenced: b.Fenced, Stopping: b.Stopping, MaxLevel: int32(b.MaxLevel),
		MinInSyncReplicas: int32(b.Defaults.MinInSyncReplicas), Durability: b.Defaults.Durability, LogDirs: b.LogDirs, Cordoned: b.Cordoned,
	}
	for _, e := range b.Endpoints {
		r.Endpoints = append(r.Endpoints, &metapb.Endpoint{Listener: e.Listener, Host: e.Host, Port: e.Port})
	}
	return &Record{Kind: &metapb.Record_Broker{Broker: r}}
}

// UnregisteredBrokerRecord removes a registration.
func UnregisteredBrokerRecord(id int32) *Record {
	return &Record{Kind: &metapb.Record_UnregisteredBroker{UnregisteredBroker: &metapb.UnregisteredBroker{Id: id}}}
}

// LevelRecord raises the feature level.
func LevelRecord(level Level) *Record {
	return &Record{Kind: &metapb.Record_Level{Level: &metapb.Level{Level: int32(level)}}}
}

// TopicRecords create a topic with its settings and partitions.
func TopicRecords(t *Topic) []*Record {
	records := []*Record{{Kind: &metapb.Record_Topic{Topic: &metapb.Topic{Id: t.ID[:], Name: t.Name}}}}
	if len(t.Configs) > 0 {
		records = append(records, TopicConfigsRecord(t.ID, t.Configs))
	}
	for i, p := range t.Partitions {
		records = append(records, PartitionRecord(t.ID, int32(i), p))
	}
	return records
}

// PartitionRecord replaces a partition, or adds the topic's next one.
func PartitionRecord(topic ID, index int32, p *Partition) *Record {
	return &Record{Kind: &metapb.Record_Partition{Partition: &metapb.Partition{
		TopicId: topic[:], Index: index, Replicas: p.Replicas, Isr: p.ISR,
		Eligible: p.Eligible, LastKnown: p.LastKnown, Adding: p.Adding, Removing: p.Removing, Offline: p.Offline,
		Leader: p.Leader, LeaderEpoch: p.LeaderEpoch, PartitionEpoch: p.PartitionEpoch,
	}}}
}

// RenewLeadershipsRecord gives every partition that a broker leads a new epoch.
func RenewLeadershipsRecord(broker int32) *Record {
	return &Record{Kind: &metapb.Record_RenewLeaderships{RenewLeaderships: &metapb.RenewLeaderships{Broker: broker}}}
}

// DeletedTopicRecord deletes a topic of the image with version basedOn.
func DeletedTopicRecord(topic ID, name string, basedOn uint64) *Record {
	return &Record{Kind: &metapb.Record_DeletedTopic{DeletedTopic: &metapb.DeletedTopic{Id: topic[:], Name: name, BasedOn: basedOn}}}
}

// ForgetDeletedTopicsRecord drops the tombstones that the image with a version already had.
func ForgetDeletedTopicsRecord(through uint64) *Record {
	return &Record{Kind: &metapb.Record_ForgetDeletedTopics{ForgetDeletedTopics: &metapb.ForgetDeletedTopics{Through: through}}}
}

// TopicConfigsRecord replaces a topic's overrides.
func TopicConfigsRecord(topic ID, configs map[string]string) *Record {
	return configsRecord(&metapb.Configs{Resource: &metapb.Configs_TopicId{TopicId: topic[:]}}, configs)
}

// NodeConfigsRecord replaces the dynamic settings of a node, or of AllNodes.
func NodeConfigsRecord(node int32, configs map[string]string) *Record {
	return configsRecord(&metapb.Configs{Resource: &metapb.Configs_NodeId{NodeId: node}}, configs)
}

// GroupConfigsRecord replaces a group's overrides.
func GroupConfigsRecord(group string, configs map[string]string) *Record {
	return configsRecord(&metapb.Configs{Resource: &metapb.Configs_GroupId{GroupId: []byte(group)}}, configs)
}

func configsRecord(r *metapb.Configs, configs map[string]string) *Record {
	for _, name := range slices.Sorted(maps.Keys(configs)) {
		r.Entries = append(r.Entries, &metapb.Config{Name: name, Value: []byte(configs[name])})
	}
	return &Record{Kind: &metapb.Record_Configs{Configs: r}}
}

// ProducerIDsRecord reserves every producer id below next.
func ProducerIDsRecord(next int64) *Record {
	return &Record{Kind: &metapb.Record_ProducerIds{ProducerIds: &metapb.ProducerIDs{Next: next}}}
}
