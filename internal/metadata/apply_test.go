package metadata

import (
	"slices"
	"strings"
	"testing"

	"github.com/klamm-io/klamm/internal/metadata/metapb"
)

func TestAStaleBatchIsSkipped(t *testing.T) {
	before := mustApply(t, Empty(), ClusterRecord("c"))
	batch, err := before.EncodeBatch(TopicRecords(newTopic(1, "t", 1)))
	if err != nil {
		t.Fatal(err)
	}
	first, err := before.ApplyBatch(7, batch)
	if err != nil || first.Image.Version != 7 || first.Image.Topic("t") == nil {
		t.Fatalf("the first time: %+v, %v", first, err)
	}
	if again, err := first.Image.ApplyBatch(8, batch); err != nil || again.Image != first.Image || again.Topics != nil {
		t.Errorf("the second time: %+v, %v", again, err)
	}
}

func TestAChangeListsWhatItTouched(t *testing.T) {
	a, b, c, d := newTopic(1, "a", 1), newTopic(2, "b", 1), newTopic(3, "c", 1), newTopic(4, "b", 2)
	before := mustApply(t, Empty(), slices.Concat(TopicRecords(a), TopicRecords(b), TopicRecords(c))...)
	change, err := before.Apply(2, append([]*Record{
		TopicConfigsRecord(c.ID, map[string]string{"k": "v"}), DeletedTopicRecord(b.ID, "b", 1), PartitionRecord(c.ID, 1, c.Partitions[0]),
	}, TopicRecords(d)...))
	if err != nil || !slices.Equal(change.Topics, []ID{c.ID, b.ID, d.ID}) || change.NodeConfigs {
		t.Fatalf("got %+v, %v", change, err)
	}
	if m := change.Image; m.Topic("a") != before.Topic("a") || m.Topic("b").ID != d.ID || m.TopicByID(b.ID) != nil || m.PartitionCount() != 5 {
		t.Errorf("the image is\n%s", describe(m))
	}
	if change, err := before.Apply(2, []*Record{NodeConfigsRecord(AllNodes, nil)}); err != nil || !change.NodeConfigs {
		t.Errorf("after a node's settings changed: %+v, %v", change, err)
	}
}

func TestATombstoneLastsUntilAnImageWithItIsCleaned(t *testing.T) {
	topic := newTopic(1, "t", 1)
	had := mustApply(t, Empty(), TopicRecords(topic)...)
	deleted := mustApply(t, had, DeletedTopicRecord(topic.ID, "t", had.Version))
	for through, want := range map[uint64]bool{had.Version: true, deleted.Version: false} {
		m := mustApply(t, deleted, ForgetDeletedTopicsRecord(through))
		if m.WasDeleted(topic.ID) != want || m.NameWasDeleted("t") != want || m.NameWasDeleted("u") {
			t.Errorf("cleaned through %d, the image is\n%s", through, describe(m))
		}
	}
}

func TestBadRecordsAreErrors(t *testing.T) {
	topic, gone := newTopic(1, "a.b", 1), ID{9}
	m := mustApply(t, Empty(), append(TopicRecords(topic), ProducerIDsRecord(1000), DeletedTopicRecord(gone, "gone", 0))...)
	was := describe(m)
	for _, c := range []struct {
		record *Record
		want   string
	}{
		{nil, "unknown kind of record"},
		{&Record{Kind: &metapb.Record_Configs{Configs: &metapb.Configs{}}}, "unknown kind of configured resource"},
		{&Record{Kind: &metapb.Record_Broker{Broker: &metapb.Broker{}}}, "an id has 16 bytes"},
		{&Record{Kind: &metapb.Record_Topic{Topic: &metapb.Topic{Name: "t"}}}, "an id has 16 bytes"},
		{&Record{Kind: &metapb.Record_Partition{Partition: &metapb.Partition{}}}, "an id has 16 bytes"},
		{&Record{Kind: &metapb.Record_DeletedTopic{DeletedTopic: &metapb.DeletedTopic{}}}, "an id has 16 bytes"},
		{TopicRecords(newTopic(2, "../t", 1))[0], "contains '/'"},
		{TopicRecords(newTopic(2, "a.b", 1))[0], "exists already"},
		{TopicRecords(newTopic(1, "other", 1))[0], "exists already"},
		{TopicRecords(newTopic(2, "a_b", 1))[0], "collides"},
		{TopicRecords(newTopic(9, "other", 1))[0], "id of a deleted topic"},
		{TopicConfigsRecord(gone, nil), "does not exist"},
		{PartitionRecord(gone, 0, topic.Partitions[0]), "does not exist"},
		{PartitionRecord(topic.ID, 3, topic.Partitions[0]), "cannot be 3"},
		{PartitionRecord(topic.ID, -1, topic.Partitions[0]), "cannot be -1"},
		{PartitionRecord(topic.ID, 0, &Partition{LeaderEpoch: 4}), "would fall from 5 to 4"},
		{ProducerIDsRecord(999), "would fall from 1000 to 999"},
	} {
		// The good record before it must not show either.
		_, err := m.Apply(2, []*Record{PartitionRecord(topic.ID, 1, topic.Partitions[0]), c.record})
		if err == nil || !strings.Contains(err.Error(), c.want) || describe(m) != was {
			t.Errorf("%v: got %v, want %q and the image unchanged", c.record, err, c.want)
		}
	}
	if _, err := m.ApplyBatch(2, []byte{0xff}); err == nil {
		t.Error("applied bytes that are no batch")
	}
	if _, err := DecodeSnapshot([]byte{0xff}); err == nil {
		t.Error("decoded bytes that are no snapshot")
	}
}
