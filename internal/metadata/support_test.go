package metadata

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"pgregory.net/rapid"
)

// fataler is a testing.T or a rapid.T.
type fataler interface {
	Helper()
	Fatal(...any)
}

func mustApply(t fataler, m *Image, records ...*Record) *Image {
	t.Helper()
	change, err := m.Apply(m.Version+1, records)
	if err != nil {
		t.Fatal(err)
	}
	return change.Image
}

func newTopic(id byte, name string, partitions int) *Topic {
	p := &Partition{Replicas: []int32{1}, ISR: []int32{1}, Leader: 1, LeaderEpoch: 5}
	return &Topic{ID: ID{id}, Name: name, Partitions: slices.Repeat([]*Partition{p}, partitions)}
}

// describe prints all that an image holds, without the help of its own encoding.
func describe(m *Image) string {
	var text strings.Builder
	fmt.Fprintln(&text, m.Version, m.ClusterID, m.NextProducerID, m.TopicCount(), m.PartitionCount(), m.byID.Len(), m.collisions.Len())
	for _, b := range m.Brokers() {
		fmt.Fprintln(&text, "broker", *b)
	}
	for _, id := range slices.Sorted(maps.Keys(m.nodeConfigs)) {
		if configs := m.NodeConfigs(id); len(configs) > 0 {
			fmt.Fprintf(&text, "node %d %q\n", id, configs)
		}
	}
	for id := range m.ConfiguredGroups() {
		fmt.Fprintf(&text, "group %q %q\n", id, m.GroupConfigs(id))
	}
	for t := range m.Topics() {
		holder, _ := m.Colliding(t.Name)
		fmt.Fprintf(&text, "topic %s %s %q %t %s\n", t.Name, t.ID, t.Configs, m.TopicByID(t.ID) == t, holder)
		for _, p := range t.Partitions {
			fmt.Fprintln(&text, "  ", *p)
		}
	}
	m.deleted.Root().Walk(func(id []byte, t tombstone) (stop bool) {
		fmt.Fprintln(&text, "deleted", ID(id), t)
		return false
	})
	return text.String()
}

// names are often prefixes of each other, or collide.
var names = rapid.StringMatching(`[ab][ab._]{0,3}`)

// drawRecords returns records that apply to m.
func drawRecords(t *rapid.T, m *Image) []*Record {
	id := ID(rapid.SliceOfN(rapid.Byte(), 16, 16).Draw(t, "id"))
	nodes := rapid.SliceOfN(rapid.Int32Range(0, 3), 1, 3)
	configs := rapid.MapOfN(names, rapid.SampledFrom([]string{"", "1", "\xff"}), 0, 3)
	partition := func(leastEpoch int32) *Partition {
		return &Partition{
			Replicas: nodes.Draw(t, "replicas"), ISR: nodes.Draw(t, "isr"), Leader: rapid.Int32Range(NoLeader, 3).Draw(t, "leader"),
			LeaderEpoch: leastEpoch + rapid.Int32Range(0, 2).Draw(t, "epoch"), PartitionEpoch: rapid.Int32().Draw(t, "partition epoch"),
		}
	}
	switch rapid.IntRange(0, 10).Draw(t, "kind") {
	case 0:
		return []*Record{BrokerRecord(Broker{
			ID: nodes.Draw(t, "broker")[0], Epoch: int64(m.Version), DirectoryID: id, Rack: names.Draw(t, "rack"),
			Endpoints: []Endpoint{{"PLAINTEXT", names.Draw(t, "host"), 9092}}, CleanedThrough: m.Version,
		})}
	case 1:
		return []*Record{NodeConfigsRecord(rapid.Int32Range(AllNodes, 1).Draw(t, "node"), configs.Draw(t, "configs"))}
	case 2:
		return []*Record{ClusterRecord(names.Draw(t, "cluster")), ProducerIDsRecord(m.NextProducerID + 1000)}
	case 3:
		return []*Record{ForgetDeletedTopicsRecord(rapid.Uint64Range(0, m.Version).Draw(t, "through"))}
	case 4:
		return []*Record{LevelRecord(MaxLevel), GroupConfigsRecord(names.Draw(t, "group"), configs.Draw(t, "configs"))}
	}
	name := names.Draw(t, "name")
	holder, taken := m.Colliding(name)
	if !taken {
		if m.TopicByID(id) != nil || m.WasDeleted(id) {
			return nil
		}
		return TopicRecords(&Topic{ID: id, Name: name, Partitions: []*Partition{partition(0)}, Configs: configs.Draw(t, "configs")})
	}
	switch topic := m.Topic(holder); rapid.IntRange(0, 3).Draw(t, "change") {
	case 0:
		return []*Record{DeletedTopicRecord(topic.ID, topic.Name, m.Version)}
	case 1:
		return []*Record{TopicConfigsRecord(topic.ID, configs.Draw(t, "configs"))}
	case 2:
		return []*Record{PartitionRecord(topic.ID, int32(len(topic.Partitions)), partition(0))}
	default:
		return []*Record{PartitionRecord(topic.ID, 0, partition(topic.Partitions[0].LeaderEpoch))}
	}
}

// drawHistory passes each image of a random history to visit, as soon as it is made.
func drawHistory(t *rapid.T, visit func(*Image)) {
	m := Empty()
	for range rapid.IntRange(1, 30).Draw(t, "batches") {
		var batch []*Record
		scratch := m
		for range rapid.IntRange(1, 4).Draw(t, "decisions") {
			records := drawRecords(t, scratch)
			batch, scratch = append(batch, records...), mustApply(t, scratch, records...)
		}
		m = mustApply(t, m, batch...)
		visit(m)
	}
}
