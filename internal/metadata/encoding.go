package metadata

import (
	"fmt"
	"maps"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/klamm-io/klamm/internal/metadata/metapb"
)

// EncodeBatch returns the log entry for records that were decided on m.
func (m *Image) EncodeBatch(records []*Record) ([]byte, error) {
	return proto.Marshal(&metapb.Batch{BasedOn: m.Version, Records: records})
}

// ApplyBatch applies the log entry at an index. If the batch was decided on
// another image, it changes nothing and returns a Change with m itself.
func (m *Image) ApplyBatch(index uint64, data []byte) (Change, error) {
	var batch metapb.Batch
	if err := proto.Unmarshal(data, &batch); err != nil {
		return Change{}, fmt.Errorf("metadata batch %d: %w", index, err)
	}
	if batch.GetBasedOn() != m.Version {
		return Change{Image: m}, nil
	}
	return m.Apply(index, batch.GetRecords())
}

// EncodeSnapshot returns bytes from which DecodeSnapshot rebuilds m. Equal
// images give equal bytes.
func (m *Image) EncodeSnapshot() ([]byte, error) {
	records := []*Record{ClusterRecord(m.ClusterID), ProducerIDsRecord(m.NextProducerID)}
	if m.Level > LevelSingleBroker { // A release that knows no levels can read the first.
		records = append(records, LevelRecord(m.Level))
	}
	records = m.appendUsers(records)
	records = m.appendBalance(records)
	for _, b := range m.Brokers() {
		records = append(records, BrokerRecord(*b))
	}
	for _, node := range slices.Sorted(maps.Keys(m.nodeConfigs)) {
		if configs := m.nodeConfigs[node]; len(configs) > 0 {
			records = append(records, NodeConfigsRecord(node, configs))
		}
	}
	for id, configs := range m.ConfiguredGroups() {
		records = append(records, GroupConfigsRecord(id, configs))
	}
	for a := range m.ACLs.All() {
		records = append(records, ACLRecord(a))
	}
	for entity, values := range m.Quotas.All() {
		records = append(records, QuotasRecord(entity, values))
	}
	for t := range m.Topics() {
		records = append(records, TopicRecords(t)...)
	}
	records = m.appendTier(records)
	m.deleted.Root().Walk(func(id []byte, t tombstone) (stop bool) {
		records = append(records, DeletedTopicRecord(ID(id), t.name, t.basedOn))
		return false
	})
	return proto.Marshal(&metapb.Snapshot{Version: m.Version, Records: records})
}

// DecodeSnapshot is the inverse of EncodeSnapshot.
func DecodeSnapshot(data []byte) (*Image, error) {
	var snapshot metapb.Snapshot
	if err := proto.Unmarshal(data, &snapshot); err != nil {
		return nil, fmt.Errorf("metadata snapshot: %w", err)
	}
	change, err := Empty().Apply(snapshot.GetVersion(), snapshot.GetRecords())
	return change.Image, err
}
