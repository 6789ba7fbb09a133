package metadata

import (
	"slices"
	"testing"
)

func TestAFeedSumsUpWhatWasNotTaken(t *testing.T) {
	f := NewFeed()
	commit := func(records ...*Record) {
		t.Helper()
		data, err := f.Image().EncodeBatch(records)
		if err != nil {
			t.Fatal(err)
		}
		if applied, err := f.Apply(f.Image().Version+1, data); !applied || err != nil {
			t.Fatal(applied, err)
		}
	}
	expect := func(nodeConfigs bool, topics ...ID) {
		t.Helper()
		change, more := f.Take()
		if change.Image != f.Image() || change.NodeConfigs != nodeConfigs || !slices.Equal(change.Topics, topics) {
			t.Errorf("took %+v, want the topics %v", change, topics)
		}
		commit()
		<-more
	}
	a, b := &Topic{ID: ID{1}, Name: "a"}, &Topic{ID: ID{2}, Name: "b"}
	commit(TopicRecords(a)...)
	onlyA, err := f.Snapshot()
	if err != nil {
		t.Fatal(err)
	}
	commit(NodeConfigsRecord(AllNodes, map[string]string{"k": "v"}))
	commit(append(TopicRecords(b), DeletedTopicRecord(a.ID, a.Name, 2))...)
	expect(true, a.ID, b.ID)
	expect(false)
	if err := f.Restore(onlyA); err != nil {
		t.Fatal(err)
	}
	expect(true, b.ID, a.ID)
}
