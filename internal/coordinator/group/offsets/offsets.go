// Package offsets holds the committed offsets of one group, and their records.
//
// Keys and values are Kafka's, in the newest versions that lag monitors read:
// 1 and 3. Version 3 has no place for the topic's id, which tells a commit from
// one for an earlier topic of the same name, so that goes in a header.
//
// A commit in a transaction is pending until its producer's marker. Of the commits
// that take effect, the one whose record is last in the log holds, wherever the markers are.
package offsets

import (
	"fmt"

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

// parse reads a record, whose key goes on with rest after the group. The topic is part of rest.
func parse(rest []byte, r coordinator.Record) (topic []byte, partition int32, c Commit, err error) {
	key := kbin.Reader{Src: rest}
	topic, partition = key.Span(int(key.Int16())), key.Int32()
	if err := key.Complete(); err != nil {
		return nil, 0, c, fmt.Errorf("the key of an offset: %w", err)
	}
	if r.Value != nil {
		if c, err = decode(r); err != nil {
			return nil, 0, c, fmt.Errorf("the offset of %s-%d: %w", topic, partition, err)
		}
	}
	return topic, partition, c, nil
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
