// Package offsets holds the committed offsets of one group, and their records.
//
// Keys and values are Kafka's, in the newest versions that lag monitors read:
// 1 and 3. Version 3 has no place for the topic's id, which tells a commit from
// one for an earlier topic of the same name, so that goes in a header.
package offsets

import (
	"fmt"
	"iter"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/coordinator"
	"github.com/klamm-io/klamm/internal/metadata"
	"github.com/klamm-io/klamm/internal/record"
)

const (
	keyVersion = 1
	// expiringVersion is the only one that holds a time of expiry, which requests up to version 4 may ask for.
	valueVersion, expiringVersion = 3, 1
	topicIDHeader                 = "topic_id"
)

// Owns reports whether keys of a version are those of offsets.
func Owns(version int16) bool { return version == 0 || version == keyVersion }

// Commit is a committed offset. Times are in milliseconds since 1970.
type Commit struct {
	Offset      int64
	LeaderEpoch int32
	Metadata    string
	CommittedAt int64
	// ExpiresAt is zero unless the client chose it.
	ExpiresAt int64
	// TopicID is zero if it is not known.
	TopicID metadata.ID
}

// IsOf reports whether the commit was made for a topic, which may be nil, and not for an earlier one of its name.
func (c *Commit) IsOf(topic *metadata.Topic) bool {
	return topic != nil && (c.TopicID == topic.ID || c.TopicID == metadata.ID{})
}

// Record stores a commit.
func Record(group, topic string, partition int32, c Commit) coordinator.Record {
	value := kmsg.OffsetCommitValue{Version: valueVersion, Offset: c.Offset, LeaderEpoch: c.LeaderEpoch, Metadata: c.Metadata, CommitTimestamp: c.CommittedAt}
	if c.ExpiresAt != 0 {
		value.Version, value.ExpireTimestamp = expiringVersion, c.ExpiresAt
	}
	r := Tombstone(group, topic, partition)
	r.Value, r.Headers = value.AppendTo(make([]byte, 0, 32+len(c.Metadata))), []record.Header{{Key: topicIDHeader, Value: c.TopicID[:]}}
	return r
}

// Tombstone removes a commit.
func Tombstone(group, topic string, partition int32) coordinator.Record {
	key := kmsg.OffsetCommitKey{Version: keyVersion, Group: group, Topic: topic, Partition: partition}
	return coordinator.Record{Key: key.AppendTo(make([]byte, 0, 10+len(group)+len(topic)))}
}

// Table is a group's commits. The zero value is empty.
type Table struct {
	byTopic map[string]map[int32]Commit
}

// Apply folds in a record. rest is what follows the group in its key.
func (t *Table) Apply(rest []byte, r coordinator.Record) error {
	key := kbin.Reader{Src: rest}
	topic, partition := key.Span(int(key.Int16())), key.Int32()
	if err := key.Complete(); err != nil {
		return fmt.Errorf("the key of an offset: %w", err)
	}
	partitions := t.byTopic[string(topic)]
	if r.Value == nil {
		if delete(partitions, partition); len(partitions) == 0 {
			delete(t.byTopic, string(topic))
		}
		return nil
	}
	commit, err := decode(r)
	if err != nil {
		return fmt.Errorf("the offset of %s-%d: %w", topic, partition, err)
	}
	if partitions == nil {
		if partitions = map[int32]Commit{}; t.byTopic == nil {
			t.byTopic = map[string]map[int32]Commit{}
		}
		t.byTopic[string(topic)] = partitions
	}
	partitions[partition] = commit
	return nil
}

func decode(r coordinator.Record) (Commit, error) {
	var value kmsg.OffsetCommitValue
	if err := value.ReadFrom(r.Value); err != nil {
		return Commit{}, err
	}
	c := Commit{
		Offset: value.Offset, LeaderEpoch: value.LeaderEpoch, Metadata: value.Metadata,
		CommittedAt: value.CommitTimestamp, ExpiresAt: max(value.ExpireTimestamp, 0), TopicID: value.TopicID,
	}
	if value.Version < valueVersion {
		c.LeaderEpoch = -1
	}
	for _, h := range r.Headers {
		if h.Key == topicIDHeader && len(h.Value) == len(c.TopicID) {
			c.TopicID = metadata.ID(h.Value)
		}
	}
	return c, nil
}

// Get returns one commit.
func (t *Table) Get(topic string, partition int32) (Commit, bool) {
	c, ok := t.byTopic[topic][partition]
	return c, ok
}

// IsEmpty reports whether there is no commit.
func (t *Table) IsEmpty() bool { return len(t.byTopic) == 0 }

// Len counts the commits.
func (t *Table) Len() (count int) {
	for _, partitions := range t.byTopic {
		count += len(partitions)
	}
	return count
}

// Topics returns the topics that have commits, in order.
func (t *Table) Topics() []string { return slices.Sorted(maps.Keys(t.byTopic)) }

// Any reports whether some commit of a topic meets a condition.
func (t *Table) Any(topic string, meets func(Commit) bool) bool {
	for _, c := range t.byTopic[topic] {
		if meets(c) {
			return true
		}
	}
	return false
}

// Of yields a topic's commits in order of partition. The loop may remove the one that it is given.
func (t *Table) Of(topic string) iter.Seq2[int32, Commit] {
	partitions := t.byTopic[topic]
	return func(yield func(int32, Commit) bool) {
		for _, partition := range slices.Sorted(maps.Keys(partitions)) {
			if !yield(partition, partitions[partition]) {
				return
			}
		}
	}
}
