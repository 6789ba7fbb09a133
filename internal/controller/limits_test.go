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
		ID: metadata.ID{1}, Name: "vast", Partitions: slices.Repeat([]*metadata.Partition{newPartition([]int32{1})}, MaxPartitions-2),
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
