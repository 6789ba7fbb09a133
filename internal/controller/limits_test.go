package controller

import (
	"crypto/rand"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/metadata"
)

func stateWith(t *testing.T, records ...*metadata.Record) State {
	t.Helper()
	change, err := metadata.Empty().Apply(1, append(records, metadata.BrokerRecord(metadata.Broker{ID: 1})))
	if err != nil {
		t.Fatal(err)
	}
	return State{Image: change.Image, Settings: settingsWith(t), Random: rand.Reader}
}

func TestAClusterHasALimitOfPartitions(t *testing.T) {
	s := stateWith(t, metadata.TopicRecords(&metadata.Topic{
		ID: metadata.ID{1}, Name: "vast", Partitions: slices.Repeat([]*metadata.Partition{{Replicas: []int32{1}, ISR: []int32{1}, Leader: 1}}, maxPartitions-2),
	})...)
	_, results := CreateTopics{Topics: []NewTopic{
		{Name: "a", Partitions: 1, ReplicationFactor: 1},
		{Name: "b", Partitions: 2, ReplicationFactor: 1},
		{Name: "c", Partitions: 1, ReplicationFactor: 1},
	}}.Decide(s)
	if results[0].Err != nil || !errors.Is(results[1].Err, kerr.PolicyViolation) || results[2].Err != nil {
		t.Errorf("got %v, want only the second refused", results)
	}
}

func TestATopicNameHasALimitOfLength(t *testing.T) {
	longest := strings.Repeat("n", metadata.MaxTopicNameLength)
	_, results := CreateTopics{Topics: []NewTopic{
		{Name: longest, Partitions: 1, ReplicationFactor: 1}, {Name: longest + "n", Partitions: 1, ReplicationFactor: 1},
	}}.Decide(stateWith(t))
	if results[0].Err != nil || !errors.Is(results[1].Err, kerr.InvalidTopicException) {
		t.Errorf("got %v, want only the second refused", results)
	}
}

// uniform returns the records of a topic whose partitions are all alike.
func uniform(count int, p metadata.Partition) []*metadata.Record {
	return metadata.TopicRecords(&metadata.Topic{ID: metadata.ID{1}, Name: "t", Partitions: slices.Repeat([]*metadata.Partition{&p}, count)})
}

func TestALoneBrokerStopsAndStartsWithNoRecordPerPartition(t *testing.T) {
	for _, level := range []metadata.Level{metadata.LevelSingleBroker, metadata.LevelReplicated} {
		s := &script{t: t, State: stateWith(t, append(uniform(100, metadata.Partition{Replicas: []int32{1}, ISR: []int32{1}, Leader: 1}), metadata.LevelRecord(level))...)}
		if records, err := (StopBroker{ID: 1}).Decide(s.State); err != nil || len(records) > 1 {
			t.Errorf("level %d: stopping gave %d records and %v", level, len(records), err)
		}
		_ = decide(s, StopBroker{ID: 1})
		start := RegisterBroker{Broker: metadata.Broker{ID: 1, Incarnation: metadata.ID{1}, MaxLevel: level}, CleanEpoch: noEpoch, OldIsGone: true}
		if records, got := start.Decide(s.State); got.Err != nil || len(records) != 2 {
			t.Errorf("level %d: starting gave %d records and %v", level, len(records), got.Err)
		}
	}
}

func TestARebalanceHasALimitOfElections(t *testing.T) {
	records := uniform(maxElectionsPerRebalance+7, metadata.Partition{Replicas: []int32{1, 2}, ISR: []int32{1, 2}, Leader: 2})
	s := &script{t: t, State: stateWith(t, append(records, metadata.BrokerRecord(metadata.Broker{ID: 2}))...)}
	for _, want := range []int{maxElectionsPerRebalance, 7, 0} {
		if got := len(decide(s, Rebalance{})); got != want {
			t.Errorf("got %d elections, want %d", got, want)
		}
	}
}
